"""The pytest plug-in: reports each test by id, and adds one that must fail. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import sys
import unittest
from typing import Any

import pluggy
import pytest
import telos_equality
import telos_pytest_files  # noqa: F401
import telos_trace
import telos_trials
from _pytest import nodes, outcomes, python, reports, runner, skipping
from _pytest import unittest as pytest_unittest
from _pytest.assertion import rewrite
from telos_guard import (
    Guard,
    Skips,
    has_unittest_marker,
    patched_libraries,
    project_caller,
    skip_outcome,
    trace_skips,
    watch_assertions,
)
from telos_origin import (
    JOB,
    collected,
    emit,
    examples_of,
    file_of,
    note_running,
    origin,
    relative,
    share,
    tests_mention,
    wanted,
)
from telos_pytest_compiling import watch_compiling
from telos_pytest_plugins import note_hooks
from telos_reads import watch_reads
from telos_sources import watch_imports

# They are imported above, before any file of the tree could pose as one.
pytest_plugins = ("telos_pytest_files", "telos_pytest_plugins")
_SKIPPING = ("skip", "skipif", "xfail")


def _trace_markers() -> None:
    original = nodes.Node.add_marker

    def add_marker(self: Any, marker: Any, *args: Any, **kwargs: Any) -> None:
        original(self, marker, *args, **kwargs)
        if getattr(marker, "name", marker) in _SKIPPING and project_caller():
            self._telos_marked_by = project_caller()

    setattr(nodes.Node, "add_marker", add_marker)  # noqa: B010


if not JOB["bare"]:
    watch_compiling()
_trace_markers()
watch_imports()
watch_reads()
watch_assertions()
trace_skips(outcomes.Skipped, outcomes.XFailed, unittest.SkipTest)
_guard = Guard([
    pytest, runner, reports, outcomes, python, skipping, rewrite, pytest_unittest.TestCaseFunction, nodes.Item,
    python.Function, runner.CallInfo, reports.TestReport, reports.BaseReport, rewrite.AssertionRewriter,
    pluggy.PluginManager, sys.modules.get("pluggy._callers") or sys.modules["pluggy.callers"],
    sys.modules[pytest.raises.__module__],
    *(getattr(pytest, name) for name in ("RaisesExc", "Approx") if hasattr(pytest, name)),
    type(pytest.approx(0)), type(pytest.approx(0)).__mro__[1],
])  # fmt: skip
_results: dict[str, tuple[str, str]] = {}
_bodies: dict[str, Any] = {}
# Only a marker of unittest's that was there before any test ran can be in the test's source.
_flagged: set[str] = set()
_started: set[int] = set()
emit("started")


def _path(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _id(node: Any) -> str:
    _, separator, name = node.nodeid.partition("::")
    return str(relative(_path(node)) + separator + name)


def _body(item: Any) -> Any:
    return getattr(getattr(item, "function", None), "__code__", None)


def _examples(item: Any) -> list[str]:
    return list(examples_of(getattr(item, "dtest", None)))


def _canary() -> None:
    raise AssertionError("assert 3 == 4")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Any:
    if JOB["marked"]:
        # Coverage of instrumented files means nothing, and it would slow every trial.
        early_config.known_args_namespace.cov_source = []
    telos_trials.fork_for_each_collection()
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Any:
    is_partial = JOB["hidden"] or JOB["only"] or JOB["listing"] or JOB["shard"][1] > 1
    if is_partial and hasattr(config.option, "numprocesses"):
        config.option.numprocesses = 0
        config.option.dist = "no"
    config.option.stepwise = False
    if JOB["marked"]:
        config.option.tbstyle = "no"
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Any:
    Skips.by_project = ""
    if type(collector) is python.Module:
        collected.add(_path(collector))
        emit("collected", path=relative(_path(collector)))
    report = (yield).get_result()
    if report.failed:
        emit("case", id=_id(collector), outcome="failed", output=str(report.longrepr))
    elif report.skipped:
        outcome, output = skip_outcome(False, _path(collector))
        emit("case", id=_id(collector), outcome=outcome, output=output)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(session: Any, items: list[Any]) -> Any:
    yield
    items[:] = share([item for item in items if wanted(_id(item))], _id)
    emit("patched", names=_guard.replaced() + note_hooks(session.config) + patched_libraries())
    for item in items:
        if has_unittest_marker(getattr(item, "cls", None), getattr(item, "function", None)):
            _flagged.add(item.nodeid)
    if JOB["listing"]:
        for item in items:
            outcome = "listed"
            if _is_marked(item):
                outcome = "marked"
            emit("case", id=_id(item), outcome=outcome, examples=_examples(item))
        emit("canary", outcome="failed")
        items.clear()
        return
    if not JOB["stops_early"]:
        emit("planned", names=[_id(item) for item in items])
    _bodies.update((item.nodeid, _body(item)) for item in items)
    modules = (item.getparent(python.Module) for item in reversed(items) if isinstance(item, python.Function))
    canary: Any = python.Function.from_parent(next(modules, None) or session, name=JOB["canary"], callobj=_canary)
    # Nobody reads its traceback, and pytest would parse whole files to write one.
    canary.repr_failure = lambda excinfo: excinfo.getrepr(style="no")
    items.append(canary)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtestloop(session: Any) -> Any:
    telos_trials.try_each(session.items, _id, _run_until_failure)
    if JOB["stops_early"]:
        _run_until_failure(session.items[:-1])
        del session.items[:-1]
    yield


def _run_until_failure(items: list[Any]) -> None:
    for item, following in zip(items, [*items[1:], None]):  # noqa: B905
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if _results.get(item.nodeid, ("",))[0] == "failed":
            return


def _is_marked(item: Any) -> bool:
    if item.nodeid in _flagged:
        return True
    try:
        return bool(skipping.evaluate_skip_marks(item) or skipping.evaluate_xfail_marks(item))
    except BaseException:
        return False


def _marked_by_project(item: Any) -> str:
    """What gave the test a skip marker that its own source does not have."""
    for node in item.listchain():
        if hasattr(node, "_telos_marked_by"):
            return str(node._telos_marked_by)
        is_marked_module = type(node) is python.Module and any(mark.name in _SKIPPING for mark in node.own_markers)
        if is_marked_module and not tests_mention("pytestmark|add_marker", _path(item)):
            return "an imported pytestmark"
    return ""


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_setup(item: Any) -> Any:
    Skips.by_project = ""
    telos_equality.begin(_path(item), _id(item))
    if item.name != JOB["canary"]:
        note_running(_id(item))
    if _results.pop(item.nodeid, None) and id(item) in _started:
        emit("again", id=_id(item))
    _started.add(id(item))
    # What a fixture runs may serve the later tests of the file too.
    telos_trace.begin(relative(_path(item)))
    yield
    telos_trace.begin(_id(item))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Any:
    report = (yield).get_result()
    _note_step(item, call, report)
    if item.name != JOB["canary"]:
        if call.when == "teardown":
            _report_test(item)
    elif call.when == "teardown":
        emit("patched", names=patched_libraries())
        emit("canary", outcome=_results[item.nodeid][0] or "passed")
    elif report.failed:
        report.outcome = "passed"
        report.longrepr = None


def _note_step(item: Any, call: Any, report: Any) -> None:
    """Adds a test's setup, call or teardown to its result. The exception is asked too, in case the report lies."""
    outcome, _ = _results.setdefault(item.nodeid, ("", ""))
    if outcome == "failed":
        return
    if report.skipped:
        Skips.by_project = Skips.by_project or _marked_by_project(item)
        _results[item.nodeid] = skip_outcome(_is_marked(item), _path(item))
    elif not report.passed or call.excinfo is not None:
        _results[item.nodeid] = ("failed", str(report.longrepr or call.excinfo))
    elif call.when == "call":
        _results[item.nodeid] = ("passed", "")


def _tampering(item: Any) -> str:
    replaced = _guard.replaced() + note_hooks(item.config)
    steps = []
    if _bodies.get(item.nodeid, _body(item)) is not _body(item):
        steps.append(item.obj)
    if "runtest" in vars(item):
        steps.append(item.runtest)
    if any(origin(file_of(step)) == "project" for step in steps):
        replaced.append("the test itself")
    if replaced:
        return f"the code under test replaced {', '.join(replaced)}"
    return ""


def _report_test(item: Any) -> None:
    outcome, output = _results[item.nodeid]
    current = telos_equality.Current
    suspicion = _tampering(item) or current.suspicion
    if outcome == "passed" and suspicion:
        outcome = "suspect"
        output = suspicion
    values = []
    if JOB["describe"] and hasattr(item, "callspec"):
        values = _values([*item.callspec.params.values()], 0)
    details = {"values": values, "examples": _examples(item), "is_loose": current.is_loose}
    emit("case", id=_id(item), outcome=outcome or "failed", output=output, was_examined=current.trials > 0, **details)


def _values(value: Any, depth: int) -> list[str]:
    """The plain values inside a case's parameters."""
    if isinstance(value, bytes):
        return [value.decode("latin-1")[:200]]
    if type(value) in (str, bool, float, type(None)) or (type(value) is int and value.bit_length() < 256):
        return [str(value)[:200]]
    if type(value) in (list, tuple, set, frozenset, dict) and depth < 4:
        if type(value) is dict:
            value = value.items()
        members = list(value)
        return [text for member in members[:50] for text in _values(member, depth + 1)]
    if type(value) in (type, type(_values)):
        return [value.__name__]
    return []
