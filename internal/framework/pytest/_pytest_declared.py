"""Lists the tests that pytest would have run in a file or folder that it could not load.

It reads their source and runs none of it. Where it is in doubt, it leaves a test out.
"""

from __future__ import annotations

import ast
import fnmatch
import os
import re
from pathlib import Path
from typing import Any, Iterator

from _pytest.mark.expression import Expression

# A conftest.py with these words may leave out any test.
OWN_SELECTION = re.compile(rb"deselect|ignore_collect|collect_ignore|items\[:\]|items\.(remove|pop)|del items")
NEVER_RUN = {"fixture", "skip", "skipif", "skipIf", "skipUnless", "xfail", "expectedFailure"}
# These decorators leave a test under its own name. Others, such as
# parameterized.expand, may replace it.
KEEPS_NAME = {"mark", "patch", "given", "settings", "staticmethod", "classmethod"}


def declared_tests(config: Any, failed: Path) -> Iterator[str]:
    options = config.known_args_namespace
    start = Path(config.invocation_params.dir)
    targets = options.file_or_dir or (start == config.rootpath and config.getini("testpaths")) or ["."]
    # The full list of arguments is only known once every conftest.py has loaded.
    for target in getattr(config, "args", None) or targets:
        name, _, inner = str(target).partition("::")
        for file in files_below(config, Path(os.path.abspath(start / name)), failed):
            path = os.path.relpath(file, config.rootpath)
            for test, words in tests_in(config, file):
                node = f"{path}::{test}"
                if (not inner or f"{test}::".startswith(inner + "::")) and is_selected(options, node, words):
                    yield node


def files_below(config: Any, target: Path, failed: Path) -> Iterator[Path]:
    """Yields the test files that lie in both the command's target and what failed to load."""
    if target in failed.parents:
        target = failed
    elif target != failed and failed not in target.parents:
        return
    if target.is_file():
        yield target
    options = config.known_args_namespace
    ignored = [os.path.abspath(p) for p in (options.ignore or []) + (options.ignore_glob or [])]
    for folder, folders, names in os.walk(target):
        if fits(folder, ignored) or "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = sorted(f for f in folders if not fits(f, config.getini("norecursedirs")))
        for name in sorted(names):
            if name.endswith(".py") and fits(name, config.getini("python_files")) and not fits(os.path.join(folder, name), ignored):
                yield Path(folder, name)


def fits(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)


def tests_in(config: Any, file: Path) -> Iterator[tuple[str, set[str]]]:
    """Yields each test of a file, with every word that could be one of its marks."""
    try:
        source = file.read_bytes()
        module = ast.parse(source)
        conftests = b"".join(c.read_bytes() for c in (p / "conftest.py" for p in file.parents) if c.is_file())
    except (OSError, SyntaxError, ValueError):
        return
    options = config.known_args_namespace
    marks_are_added = b"add_marker" in conftests and (options.markexpr or options.keyword)
    if b"__test__" not in source and not OWN_SELECTION.search(conftests) and not marks_are_added:
        yield from tests_among(config, module.body, "", set())


def tests_among(config: Any, body: list[ast.stmt], prefix: str, marks: set[str]) -> Iterator[tuple[str, set[str]]]:
    def is_named(name: str, setting: str) -> bool:
        return fits(name, [p if set(p) & set("*?[") else p + "*" for p in config.getini(setting)])

    for node in body:
        if isinstance(node, ast.Assign) and "pytestmark" in words_in(node.targets):
            marks = marks | words_in([node.value])
    for node in body:
        if not isinstance(node, (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
            continue
        words = marks | words_in(node.decorator_list)
        if words & NEVER_RUN or any(not words_in([d]) & KEEPS_NAME for d in node.decorator_list):
            continue
        if not isinstance(node, ast.ClassDef):
            if is_named(node.name, "python_functions"):
                yield prefix + node.name, words
            continue
        is_case = any(word.endswith("TestCase") for word in words_in(node.bases))
        has_constructor = any(getattr(member, "name", "") in ("__init__", "__new__") for member in node.body)
        is_abstract = words_in(node.bases + node.keywords) & {"ABC", "ABCMeta"}
        if not is_abstract and (is_case or is_named(node.name, "python_classes") and not has_constructor):
            yield from tests_among(config, node.body, f"{prefix}{node.name}::", words)


def words_in(nodes: list[Any]) -> set[str]:
    return {getattr(n, "id", None) or getattr(n, "attr", "") for node in nodes for n in ast.walk(node)}


def is_selected(options: Any, node: str, marks: set[str]) -> bool:
    """Applies --deselect, -m and -k."""
    if any(node.startswith(left_out.partition("[")[0]) for left_out in options.deselect or []):
        return False
    if options.markexpr and not Expression.compile(options.markexpr).evaluate(lambda mark, **_: mark in marks):
        return False
    if not options.keyword:
        return True
    if "parametrize" in marks:  # -k also looks at the ids of its cases
        return False
    text = " ".join([node, *marks]).lower()
    return Expression.compile(options.keyword).evaluate(lambda word, **_: word.lower() in text)
