"""Runs unittest, reports each test by id, and adds one that must fail."""

from __future__ import annotations

import os
import runpy
import sys
import unittest
from typing import Any

import telos_equality
import telos_trace
import telos_trials
from telos_guard import (
    Guard,
    Skips,
    has_unittest_marker,
    patched_libraries,
    skip_outcome,
    trace_skips,
    watch_assertions,
)
from telos_origin import JOB, collected, emit, examples_of, file_of, note_running, relative, share, wanted
from telos_reads import Phase, watch_reads
from telos_sources import watch_imports

watch_imports()
watch_reads()
watch_assertions()
trace_skips(unittest.SkipTest)
_guard = Guard([unittest.TestSuite, unittest.TextTestResult, unittest.TestLoader])
_planned: list[Any] = []
# Only a marker that was there before any test ran can be in the test's source.
_marked: set[int] = set()
emit("started")
telos_trials.fork_for_each_collection()


def _id(test: Any) -> str:
    if type(test).__module__ == "unittest.loader":
        # What stands for a module that did not load is named after it.
        tail = test._testMethodName.replace(".", "/") + ".py"
        paths = (os.path.abspath(os.path.join(folder, tail)) for folder in sys.path)
        return str(relative(next(filter(os.path.exists, paths), tail)))
    if type(test).__module__ == "doctest" or not isinstance(test, unittest.TestCase):
        return str(test.id())
    return f"{relative(file_of(type(test)))}::{type(test).__name__}::{test._testMethodName}"


def _is_marked(test: Any) -> bool:
    return bool(has_unittest_marker(test, getattr(test, getattr(test, "_testMethodName", ""), None)))


def _examples(test: Any) -> list[str]:
    return list(examples_of(getattr(test, "_dt_test", None)))


def _flat(suite: Any) -> list[Any]:
    if isinstance(suite, unittest.TestSuite):
        return [test for member in suite for test in _flat(member)]
    return [suite]


class Result(unittest.TextTestResult):
    def startTest(self, test: Any) -> None:
        Skips.by_project = ""
        telos_equality.begin(file_of(type(test)), _id(test))
        telos_trace.begin(_id(test))
        note_running(_id(test))
        self.before = [len(entries) for entries in self._lists()]
        super().startTest(test)

    def addError(self, test: Any, err: Any) -> None:
        super().addError(test, err)
        self._outside_tests(test, "failed", self.errors[-1][1])

    def addSkip(self, test: Any, reason: str) -> None:
        super().addSkip(test, reason)
        self._outside_tests(test, *skip_outcome(False, ""))

    def _outside_tests(self, holder: Any, outcome: str, output: str) -> None:
        """What happens in the fixture of a class or a module happens to each of its tests."""
        if not isinstance(holder, unittest.TestCase):
            owner = holder.description.partition("(")[2].rstrip(")")
            for member in _planned:
                if member.id().startswith(owner + "."):
                    emit("case", id=_id(member), outcome=outcome, output=output)
            Skips.by_project = ""

    def _lists(self) -> list[list[Any]]:
        return [self.failures, self.errors, self.unexpectedSuccesses, self.skipped, self.expectedFailures]

    def stopTest(self, test: Any) -> None:
        super().stopTest(test)
        # What runs between tests is a fixture of some class or module.
        telos_trace.begin("")
        before = self.__dict__.pop("before", None) or [0, 0, 0, len(self.skipped) - 1, 0]
        failures, errors, surprises, skips, expected = (e[n:] for e, n in zip(self._lists(), before))  # noqa: B905
        replaced = _guard.replaced()
        if failures or errors or surprises:
            outcome = "failed"
            output = "\n".join(text for _, text in failures + errors)
        elif expected or any(skipped is test for skipped, _ in skips):
            outcome, output = skip_outcome(id(test) in _marked, file_of(type(test)))
        elif replaced:
            outcome = "suspect"
            output = f"the code under test replaced {', '.join(replaced)}"
        else:
            output = telos_equality.Current.suspicion
            outcome = "passed"
            if output:
                outcome = "suspect"
        if getattr(test, "_testMethodName", "") == JOB["canary"]:
            emit("patched", names=patched_libraries())
            emit("canary", outcome=outcome)
            del self.failures[before[0] :]
        else:
            current = telos_equality.Current
            details = {"examples": _examples(test), "is_loose": current.is_loose, "was_examined": current.trials > 0}
            emit("case", id=_id(test), outcome=outcome, output=output, **details)


class ReportingRunner(unittest.TextTestRunner):
    resultclass: Any

    def __init_subclass__(cls, **options: Any) -> None:
        """A runner that writes its own report, as xmlrunner does, may never hand the tests on to this one."""
        super().__init_subclass__(**options)
        own = getattr(vars(cls).get("run"), "__code__", None)
        if own and "run" not in own.co_names:
            delattr(cls, "run")

    def run(self, test: Any) -> Any:
        self.resultclass = Result
        found = _flat(test)
        for path in {file_of(type(member)) for member in found}:
            emit("collected", path=relative(path))
        collected.update(file_of(type(member)) for member in found)
        tests = share([member for member in found if wanted(_id(member))], _id)
        emit("patched", names=_guard.replaced() + patched_libraries())
        if JOB["listing"]:
            for member in tests:
                outcome = "listed"
                if _is_marked(member):
                    outcome = "marked"
                emit("case", id=_id(member), outcome=outcome, examples=_examples(member))
            tests = []
        _planned.extend(tests)
        _marked.update(id(member) for member in tests if _is_marked(member))
        emit("planned", names=[_id(member) for member in tests])
        telos_trials.try_each(tests, _id, self._run_until_failure)
        last = unittest.TestCase
        if found:
            last = type(found[-1])
        canary = type(last.__name__, (unittest.TestCase,), {JOB["canary"]: lambda self: self.assertEqual(3, 4)})
        self.failfast = False
        return super().run(unittest.TestSuite([*tests, canary(JOB["canary"])]))

    def _run_until_failure(self, tests: list[Any]) -> None:
        self.failfast = True
        super().run(unittest.TestSuite(tests))


def main() -> None:
    Phase.is_configuring = False
    if sys.argv[1:2] == ["--through"]:
        _run_through(sys.argv[2:])
    else:
        unittest.main(module=None, argv=["python -m unittest", *sys.argv[1:]], testRunner=ReportingRunner)


def _run_through(words: list[str]) -> None:
    """Runs a program such as Django's `manage.py`, which finds the tests itself and hands them to unittest's runner."""
    for module in (unittest, unittest.runner):
        setattr(module, "TextTestRunner", ReportingRunner)  # noqa: B010
    if words[0] == "-m":
        sys.argv = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = words
        sys.path.insert(0, os.path.dirname(os.path.abspath(words[0])))
        runpy.run_path(words[0], run_name="__main__")
