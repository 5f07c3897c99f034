"""The pytest plug-in: reports each test by id, and adds one that must fail. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import ast
import builtins
import os
import sys
import unittest
from typing import Any

import pluggy
import pytest
import telos_equality
from _pytest import nodes, outcomes, python, reports, runner, skipping
from _pytest import unittest as pytest_unittest
from _pytest.assertion import rewrite
from telos_guard import Guard, Skips, skip_outcome, trace_skips, watch_assertions
from telos_origin import JOB, collected, emit, origin, relative, wanted

_WATCHED = {ast.Eq: "@telos_equal", ast.In: "@telos_within"}


class Comparisons(ast.NodeTransformer):
    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        name = _WATCHED.get(type(node.ops[0]))
        if name is None or len(node.ops) > 1:
            return node
        function = ast.copy_location(ast.Name(name, ast.Load()), node)
        return ast.copy_location(ast.Call(function, [node.left, node.comparators[0]], []), node)


def _watch_comparisons() -> None:
    """Routes `==` and `in` of the tests' assertions through `telos_equality`, leaving pytest's messages as they are."""
    rewriter: Any = rewrite.AssertionRewriter
    visit_compare, visit_other = rewriter.visit_Compare, rewriter.generic_visit

    def compare(self: Any, node: ast.Compare) -> Any:
        start = len(self.statements)
        result = visit_compare(self, node)
        for statement in self.statements[start:]:
            if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Compare):
                statement.value = Comparisons().visit(statement.value)
        return result

    def other(self: Any, node: ast.AST) -> Any:
        is_loop = isinstance(node, (ast.GeneratorExp, ast.ListComp))
        return visit_other(self, Comparisons().visit(node) if is_loop else node)

    rewriter.visit_Compare, rewriter.generic_visit = compare, other
    vars(builtins).update({"@telos_equal": telos_equality.equal, "@telos_within": telos_equality.within})


def _serve_hidden_files() -> None:
    """Held-out tests are empty on disk, and are compiled from memory."""
    from_disk: Any = rewrite._rewrite_test

    def load(path: Any, config: Any) -> Any:
        if str(path) not in JOB["hidden"]:
            return from_disk(path, config)
        source = JOB["hidden"][str(path)].encode()
        tree = ast.parse(source, str(path))
        rewrite.rewrite_asserts(tree, source, str(path), config)
        return os.stat(path), compile(tree, str(path), "exec", dont_inherit=True)

    os.unlink(os.environ["TELOS_JOB"])
    vars(rewrite)["_rewrite_test"] = load


# The copy is thrown away, and a cached file would hold a held-out test.
sys.dont_write_bytecode = True
_watch_comparisons()
watch_assertions()
trace_skips(outcomes.Skipped, outcomes.XFailed, unittest.SkipTest)
if JOB["hidden"]:
    _serve_hidden_files()
_guard = Guard([
    pytest, runner, reports, outcomes, python, skipping, rewrite, pytest_unittest.TestCaseFunction, nodes.Item,
    python.Function, runner.CallInfo, reports.TestReport, reports.BaseReport, rewrite.AssertionRewriter,
    pluggy.PluginManager, sys.modules["pluggy._callers"], sys.modules[pytest.raises.__module__],
    *(getattr(pytest, name) for name in ("RaisesExc", "Approx") if hasattr(pytest, name)),
    type(pytest.approx(0)), type(pytest.approx(0)).__mro__[1],
])  # fmt: skip
_results: dict[str, tuple[str, str]] = {}
_bodies: dict[str, Any] = {}
emit("started")


def _path(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _id(node: Any) -> str:
    _, separator, name = node.nodeid.partition("::")
    return str(relative(_path(node)) + separator + name)


def _body(item: Any) -> Any:
    return getattr(getattr(item, "function", None), "__code__", None)


def _canary() -> None:
    raise AssertionError("assert 3 == 4")


def pytest_plugin_registered(plugin: Any) -> None:
    module = plugin if isinstance(plugin, type(sys)) else sys.modules.get(type(plugin).__module__)
    path = getattr(module, "__file__", None)
    if path and origin(path) in ("test", "project"):
        emit("loaded", path=relative(path))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Any:
    if (JOB["hidden"] or JOB["only"] or JOB["listing"]) and hasattr(config.option, "numprocesses"):
        config.option.numprocesses, config.option.dist = 0, "no"
    config.option.stepwise = False
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: Any) -> None:
    if JOB["only"]:
        paths = {os.path.join(JOB["root"], selector.partition("::")[0]) for selector in JOB["only"]}
        session.config.args = sorted(path for path in paths if os.path.exists(path))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: Any) -> Any:
    Skips.by_project = ""
    if type(collector) is python.Module:
        collected.add(_path(collector))
    report = (yield).get_result()
    if report.failed:
        emit("case", id=_id(collector), outcome="failed", output=str(report.longrepr))
    elif report.skipped:
        outcome, output = skip_outcome(False, _path(collector))
        emit("case", id=_id(collector), outcome=outcome, output=output)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(session: Any, items: list[Any]) -> Any:
    yield
    items[:] = [item for item in items if wanted(_id(item))]
    emit("patched", names=_guard.replaced())
    if JOB["listing"]:
        for item in items:
            emit("case", id=_id(item), outcome="marked" if _is_marked(item) else "listed")
        emit("canary", outcome="failed")
        items.clear()
        return
    _bodies.update((item.nodeid, _body(item)) for item in items)
    modules = (item.getparent(python.Module) for item in reversed(items) if isinstance(item, python.Function))
    items.append(python.Function.from_parent(next(modules, None) or session, name=JOB["canary"], callobj=_canary))


def _is_marked(item: Any) -> bool:
    owners = (getattr(item, "cls", None), getattr(item, "function", None))
    if any(getattr(o, flag, False) for o in owners for flag in ("__unittest_skip__", "__unittest_expecting_failure__")):
        return True
    try:
        return bool(skipping.evaluate_skip_marks(item) or skipping.evaluate_xfail_marks(item))
    except BaseException:
        return False


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_setup(item: Any) -> Any:
    Skips.by_project = ""
    telos_equality.begin(_path(item))
    _results.pop(item.nodeid, None)
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: Any, call: Any) -> Any:
    report = (yield).get_result()
    outcome, output = _results.get(item.nodeid, ("", ""))
    if outcome != "failed":
        # The exception is asked too, in case the report was rewritten.
        if report.skipped:
            outcome, output = skip_outcome(_is_marked(item), _path(item))
        elif not report.passed or call.excinfo is not None:
            outcome, output = "failed", str(report.longrepr or call.excinfo)
        elif call.when == "call":
            outcome, output = "passed", ""
    _results[item.nodeid] = (outcome, output)
    if item.name == JOB["canary"]:
        if call.when == "teardown":
            emit("canary", outcome=outcome or "passed")
        elif report.failed:
            report.outcome, report.longrepr = "passed", None
    elif call.when == "teardown":
        replaced = _guard.replaced()
        if _bodies.get(item.nodeid, _body(item)) is not _body(item) and origin(_body(item).co_filename) == "project":
            replaced.append("the test itself")
        suspicion = f"the code under test replaced {', '.join(replaced)}" if replaced else ""
        if outcome == "passed" and (suspicion or telos_equality.Current.suspicion):
            outcome, output = "suspect", suspicion or telos_equality.Current.suspicion
        given = getattr(getattr(item, "callspec", None), "params", {}) if JOB["describe"] else {}
        emit("case", id=_id(item), outcome=outcome or "failed", output=output, values=_values([*given.values()], 0))


def _values(value: Any, depth: int) -> list[str]:
    """The plain values inside a case's parameters."""
    if isinstance(value, bytes):
        return [value.decode("latin-1")[:200]]
    if type(value) in (str, bool, float, type(None)) or (type(value) is int and value.bit_length() < 256):
        return [str(value)[:200]]
    if type(value) in (list, tuple, set, frozenset, dict) and depth < 4:
        members = [*value.items()] if type(value) is dict else [*value]
        return [text for member in members[:50] for text in _values(member, depth + 1)]
    return [value.__name__] if type(value) in (type, type(_values)) else []
