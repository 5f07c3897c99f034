"""Compiles the tests' files: held-out ones from memory, and all with their comparisons watched. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import ast
import builtins
import itertools
import os
import sys
from importlib.machinery import SourceFileLoader
from typing import Any

import telos_equality
from telos_origin import JOB, note_importer, origin
from telos_trace import traced_code

_places = itertools.count()


def watched(node: Any, is_asked: bool = True) -> Any:
    """Has `telos_equality` shown the operands of a comparison, which still takes place in the test's own frame."""
    if isinstance(node, ast.Compare):
        operands = [_differences(operand) for operand in (node.left, *node.comparators)]
        for index, relation in enumerate(node.ops):
            operands[index : index + 2] = _shown(operands[index], relation, operands[index + 1], is_asked)
        node.left, *node.comparators = operands
    return node


def _shown(left: Any, relation: ast.AST, right: Any, is_asked: bool) -> list[Any]:
    name = type(relation).__name__
    if name not in telos_equality.RELATIONS:
        return [left, right]
    place = next(_places)
    return [_call("hold", left, place), _call("meet", right, place, name, is_asked)]


def _call(function: str, operand: Any, *constants: Any) -> Any:
    call = ast.Call(ast.Name("@telos_" + function, ast.Load()), [operand, *map(ast.Constant, constants)], [])
    if not hasattr(operand, "lineno"):
        # pytest made it, and will say where it stands. Before version 7 it does not say where it ends.
        return call
    return ast.fix_missing_locations(ast.copy_location(call, operand))


def _differences(node: Any) -> Any:
    """Watches the subtraction in a distance such as `abs(a - b)` or `round(a - b, 7)`."""
    if isinstance(node, ast.Call) and _name(node) in ("abs", "fabs", "round") and node.args:
        node.args[0] = _differences(node.args[0])
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
        node.left, node.right = _shown(node.left, node.op, node.right, True)
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        node.left = _differences(node.left)
    return node


def question(node: Any) -> Any:
    """Watches the comparisons whose truth decides that of `node`."""
    if isinstance(node, ast.BoolOp):
        node.values = [question(value) for value in node.values]
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        node.operand = question(node.operand)
    elif isinstance(node, (ast.GeneratorExp, ast.ListComp)):
        node.elt = question(node.elt)
    elif isinstance(node, ast.Call) and _name(node) in ("all", "any"):
        node.args = [question(argument) for argument in node.args]
    return watched(node)


def watch_step(value: Any, is_asked: bool) -> Any:
    """Watches a value that is kept in a variable: a comparison, or a distance."""
    return watched(_differences(value), is_asked)


def _name(node: Any) -> str:
    function = getattr(node, "func", None)
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def watch_checks(module: ast.AST, asserts: bool) -> None:
    """Other comparisons are left alone, since code that is compiled or translated further could not call ours."""
    for node in list(ast.walk(module)):
        if (asserts and isinstance(node, ast.Assert)) or (isinstance(node, ast.If) and _fails(node)):
            node.test = question(node.test)
        elif isinstance(node, ast.Call) and _name(node) in ("assertTrue", "assertFalse") and node.args:
            node.args[0] = question(node.args[0])
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and node.name.startswith("test"):
            _watch_assignments(node.body)


def _watch_assignments(statements: list[ast.stmt]) -> None:
    for statement in statements:
        if isinstance(statement, ast.Assign):
            statement.value = watch_step(statement.value, False)


def _fails(node: ast.If) -> bool:
    steps = (*node.body, *node.orelse)
    return any(
        _name(getattr(step, "value", None)) == "fail" or _name(getattr(step, "exc", None)) == "AssertionError"
        for step in steps
    )


def watch_imports() -> None:
    from_disk: Any = SourceFileLoader.get_code

    def get_code(self: Any, name: str) -> Any:
        path = os.path.abspath(self.path)
        note_importer(path, sys._getframe(1))
        is_watched = type(self) is SourceFileLoader and origin(path) == "test" and not JOB["bare"]
        if path not in JOB["hidden"] and not is_watched:
            return (type(self) is SourceFileLoader and traced_code(path)) or from_disk(self, name)
        if path in JOB["hidden"]:
            source = JOB["hidden"][path].encode()
        else:
            source = self.get_data(path)
        module = ast.parse(source, path)
        watch_checks(module, True)
        return compile(module, path, "exec", dont_inherit=True)

    setattr(SourceFileLoader, "get_code", get_code)  # noqa: B010
    vars(builtins).update({"@telos_hold": telos_equality.hold, "@telos_meet": telos_equality.meet})
    # The copy is thrown away, and a cached file would hold a held-out test.
    sys.dont_write_bytecode = True
    if JOB["hidden"]:
        os.unlink(os.environ["TELOS_JOB"])
