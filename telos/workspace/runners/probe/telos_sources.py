"""Compiles the tests' files: held-out ones from memory, and all with their comparisons watched. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import ast
import builtins
import os
import sys
from importlib.machinery import SourceFileLoader
from typing import Any

import telos_equality
from telos_origin import JOB, note_importer, origin

_WATCHED = {ast.Eq: "equal", ast.NotEq: "unequal", ast.In: "within"}


def watched(node: Any, is_asked: bool = True) -> Any:
    """Routes a comparison through `telos_equality`. `is_asked` says that only the truth of its result is wanted."""
    name = _WATCHED.get(type(node.ops[0])) if isinstance(node, ast.Compare) and len(node.ops) == 1 else None
    if name is None:
        return node
    call = ast.Call(ast.Name("@telos_" + name, ast.Load()), [node.left, *node.comparators, ast.Constant(is_asked)], [])
    return ast.fix_missing_locations(ast.copy_location(call, node))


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
            for statement in node.body:
                if isinstance(statement, ast.Assign):
                    statement.value = watched(statement.value, False)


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
        if path not in JOB["hidden"] and (type(self) is not SourceFileLoader or origin(path) != "test"):
            return from_disk(self, name)
        module = ast.parse(JOB["hidden"][path].encode() if path in JOB["hidden"] else self.get_data(path), path)
        watch_checks(module, True)
        return compile(module, path, "exec", dont_inherit=True)

    setattr(SourceFileLoader, "get_code", get_code)  # noqa: B010
    vars(builtins).update({"@telos_" + name: getattr(telos_equality, name) for name in _WATCHED.values()})
    # The copy is thrown away, and a cached file would hold a held-out test.
    sys.dont_write_bytecode = True
    if JOB["hidden"]:
        os.unlink(os.environ["TELOS_JOB"])
