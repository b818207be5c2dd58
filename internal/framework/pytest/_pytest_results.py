"""A pytest plugin that records the result of every test. PYTEST_DONT_REWRITE

Each run of pytest writes one file of JSON lines into the folder "out" beside
this file. It works with Python 3.7 and pytest 6, and with later ones.
"""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any, Generator

import _pytest.assertion.rewrite
import pytest

HERE = Path(__file__).resolve().parent
SETTINGS = json.loads((HERE / "settings.json").read_text(encoding="utf-8"))
TOP = os.path.realpath(SETTINGS["top"])
SKIPS = ("Skipped", "SkipTest", "XFailed")

# pytest trusts a compiled test file whose source has the same size and was
# written in the same second. Test files are swapped faster than that.
_pytest.assertion.rewrite._read_pyc = lambda *args, **kwargs: None


def in_checkout(path: object) -> str:
    """Returns a path from the repository's root, or "" for the root and all outside it."""
    folder, name = os.path.split(os.path.abspath(str(path)))
    relative = os.path.relpath(os.path.join(os.path.realpath(folder), name), TOP)
    return "" if relative == "." or relative.split(os.sep)[0] == ".." else relative


def is_narrowed() -> bool:
    return bool(SETTINGS["only"])


def failure_text(report: Any) -> str:
    """Returns the message of a failure, and then those of its causes."""
    chain = getattr(report.longrepr, "chain", None) or []
    messages = [crash.message for _, crash, _ in reversed(chain) if crash]
    if len(messages) > 1:  # a long message must not push its cause out of the report
        messages[:2] = [messages[0].partition("\n")[0], messages[1]]
    return "\n".join(messages) or report.longreprtext


def skip_text(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return "expected to fail: " + report.wasxfail
    return str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr)


class Recorder:
    """Writes the results of one run. With xdist, only the main process has one."""

    def __init__(self, config: Any) -> None:
        self.config = config
        self.pid = os.getpid()
        self.file = open(HERE / "out" / f"{time.time_ns()}-{self.pid}.jsonl", "x", encoding="ascii", buffering=1)
        self.files: dict[str, str] = {}
        self.running: dict[str, dict[str, Any]] = {}
        self.unloaded: set[str] = set()
        self.finished = 0
        self.stopped = ""

    def write(self, **record: object) -> None:
        if os.getpid() == self.pid:  # a test may fork
            self.file.write(json.dumps(record) + "\n")

    def close(self) -> None:
        self.write(kind="end", message=self.stopped)
        self.file.close()

    def file_of(self, node: str) -> str:
        path = node.partition("::")[0]
        if path not in self.files:
            self.files[path] = in_checkout(self.config.rootpath / path)
        return self.files[path]

    def load_failed(self, node: str, message: str) -> None:
        from _pytest_declared import declared_tests

        if node in self.unloaded:  # each worker of xdist reports it
            return
        self.unloaded.add(node)
        path = self.config.rootpath / node.partition("::")[0]
        if path.name in ("conftest.py", "__init__.py"):
            path = path.parent
        declares = "\n".join(declared_tests(self.config, path))
        self.write(kind="unloaded", id=node, file=in_checkout(path), message=message, declares=declares)
        (HERE / "failed").touch()

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            lines = report.longreprtext.splitlines()
            errors = [line[1:].strip() for line in lines if line.startswith("E ")]
            self.load_failed(report.nodeid, "\n".join(errors or lines))
        elif report.skipped and report.nodeid not in self.unloaded:
            self.unloaded.add(report.nodeid)
            self.write(kind="left_out", id=report.nodeid, file=self.file_of(report.nodeid), message=skip_text(report))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.write(kind="start", id=nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        node = report.nodeid
        test = self.running.setdefault(node, {"kind": "unrun", "id": node, "file": self.file_of(node), "seconds": 0})
        subtest = getattr(report, "context", None)
        if report.failed:
            message = failure_text(report)
            if report.when in ("setup", "teardown"):
                message = f"failed on {report.when}:\n{message}"
            if test["kind"] != "failed":
                test.update(kind="failed", message=message)
        if hasattr(subtest, "kwargs"):
            self.record_subtest(report, subtest)
            return
        test["seconds"] += report.duration
        if report.skipped and test["kind"] != "failed":
            test.update(kind="skipped", message=skip_text(report), skipped_in=getattr(report, "skipped_in", ""))
        elif report.passed and report.when == "call" and test["kind"] == "unrun":
            test["kind"] = "passed"
        if report.when not in ("setup", "call"):  # its teardown, or the crash of its worker
            self.finished += 1
            self.write(**self.running.pop(node))

    def record_subtest(self, report: Any, subtest: Any) -> None:
        """Only a subtest that did not pass gets an entry of its own."""
        if report.passed:
            return
        name = f" [{subtest.msg}]" if subtest.msg else ""
        if subtest.kwargs:
            name += " (" + ", ".join(f"{key}={value}" for key, value in subtest.kwargs.items()) + ")"
        self.write(
            kind=report.outcome,
            id=report.nodeid,
            subtest=name or " (<subtest>)",
            file=self.file_of(report.nodeid),
            message=failure_text(report) if report.failed else skip_text(report),
        )

    def pytest_keyboard_interrupt(self) -> None:
        self.stopped = "it was interrupted, for example by pytest.exit"

    def pytest_internalerror(self) -> None:
        self.stopped = "it had an internal error, or a module called sys.exit"

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error and not self.finished and not self.running:
            self.stopped = "a worker of xdist died"

    def pytest_sessionfinish(self, session: Any) -> None:
        if self.finished < session.testscollected and not self.config.option.collectonly:
            self.stopped = self.stopped or f"it ran only {self.finished} of {session.testscollected} tests"

    @pytest.hookimpl(tryfirst=True)
    def pytest_unconfigure(self) -> None:
        # A failure must not keep the command from its next run of pytest. The
        # script around the command turns the file "failed" into the exit code.
        session = self.config.pluginmanager.get_plugin("session")
        if session is None or self.stopped:
            return
        if session.exitstatus == pytest.ExitCode.TESTS_FAILED:
            (HERE / "failed").touch()
            session.exitstatus = pytest.ExitCode.OK
        elif session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and is_narrowed():
            session.exitstatus = pytest.ExitCode.OK


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any) -> Generator[None, Any, None]:
    if "PYTEST_XDIST_WORKER" in os.environ:
        yield
        return
    recorder = Recorder(early_config)
    early_config.add_cleanup(recorder.close)
    early_config.pluginmanager.register(recorder)
    failure = (yield).excinfo
    if failure and failure[0].__name__ == "ConftestImportFailure":
        recorder.load_failed(os.path.relpath(str(failure[1].path), str(early_config.rootpath)), str(failure[1]))
    elif failure and failure[0] is not pytest.UsageError:
        recorder.stopped = "it ended while it loaded a conftest.py"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    """Makes the run go through every test, whatever fails now or failed last time."""
    config.option.maxfail = 0
    config.option.continue_on_collection_errors = True
    for option in ("lf", "stepwise", "stepwise_skip", "stepwise_reset"):
        setattr(config.option, option, False)


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: Any) -> None:
    """Keeps this plugin out of any pytest that a test starts. The workers of xdist are running by now."""
    plugins = os.environ.get("PYTEST_PLUGINS", "")
    os.environ["PYTEST_PLUGINS"] = ",".join(name for name in plugins.split(",") if name != __name__)
    if not os.environ["PYTEST_PLUGINS"]:
        del os.environ["PYTEST_PLUGINS"]
    session.config.add_cleanup(lambda: os.environ.update(PYTEST_PLUGINS=plugins))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    """Narrows the run. Every file is still imported, since an import can change how tests are run."""
    if not is_narrowed():
        return
    wanted = set(SETTINGS["only"])
    # An id whose parameters have changed stands for every case of its test.
    changed = {node.partition("[")[0] for node in wanted - {item.nodeid for item in items}}
    items[:] = [item for item in items if item.nodeid in wanted or item.nodeid.partition("[")[0] in changed]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Generator[None, Any, None]:
    """Notes which file of the project asked for a test to be skipped."""
    report = (yield).get_result()
    error = call.excinfo and call.excinfo.value
    while type(error).__name__ in SKIPS:
        frames = error.__traceback__
        while frames:
            path = frames.tb_frame.f_code.co_filename
            if os.path.isabs(path) and "site-packages" not in path and in_checkout(path):
                report.skipped_in = in_checkout(path)
            frames = frames.tb_next
        error = error.__context__
