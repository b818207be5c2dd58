<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest" errors="1" failures="0" skipped="0" tests="1" time="0.172" timestamp="2026-12-25T19:01:45.308265"><testcase classname="" name="tests.test_add" time="0.000"><error message="collection failure">ImportError while importing test module '/src/tests/test_add.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
tests/test_add.py:1: in &lt;module&gt;
    from app import add
E   ImportError: cannot import name 'add' from 'app' (/src/app.py)</error></testcase></testsuite></testsuites>