"""Reads a test's source to see whether it could ever fail on a wrong answer."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

_CHECKS = re.compile(r"(?i)assert|expect|raises|warns|fail|should|verify|^check|_check|match|snapshot|approx|regress")
_CATCHES = r"\b(Base)?Exception\b|AssertionError"
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Functions = dict[str, list[_Function]]


def asserts_something(source: str, name: str = "") -> bool:
    """Whether the test `name`, or else any test in the file, checks a result."""
    module, functions = _parsed(source)
    if module is None:
        # It may be written for a newer Python than ours. If it is simply broken, it can never pass.
        return "assert" in source
    leaf = name.partition("[")[0].rpartition("::")[2]
    tests = functions.get(leaf) or [f for own in functions.values() for f in own if f.name.lower().startswith("test")]
    if not tests:
        return ">>> " in source or _checks(module, functions, set())
    return any(_checks(test, functions, {id(test)}) for test in tests)


@lru_cache(maxsize=16)
def _parsed(source: str) -> tuple[ast.Module | None, _Functions]:
    functions: _Functions = {}
    try:
        module = ast.parse(source.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return None, functions
    for node in ast.walk(module):
        if isinstance(node, _Function):
            functions.setdefault(node.name, []).append(node)
    return module, functions


def _checks(scope: ast.AST, functions: _Functions, seen: set[int]) -> bool:
    for node in _reachable(scope):
        if isinstance(node, ast.Raise) or (isinstance(node, ast.Assert) and not _is_certain(node.test)):
            return True
        if isinstance(node, ast.Call) and _call_checks(node, functions, seen):
            return True
    return False


def _call_checks(call: ast.Call, functions: _Functions, seen: set[int]) -> bool:
    """A function of the same file is looked into. Any other is known by its name."""
    if any(keyword.arg == "check" for keyword in call.keywords):
        return True
    called = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    if called in functions:
        helper = functions[called][-1]
        return id(helper) not in seen and _checks(helper, functions, seen | {id(helper)})
    is_unittest = ast.unparse(call.func).startswith("self.")
    return bool(_CHECKS.search(called)) and not (is_unittest and _is_certain_call(called, call.args))


def _reachable(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes under `node`, less those after a return, under `if False`, or in a `try` that swallows failures."""
    for name, value in ast.iter_fields(node):
        if name == "body" and (_swallows(node) or _never_enters(node)):
            continue
        if not isinstance(value, list):
            value = [value]
        for child in value:
            if isinstance(child, ast.AST) and not _is_unused(child, node):
                yield child
                yield from _reachable(child)
                if isinstance(child, ast.Return):
                    break


def _is_unused(node: ast.AST, parent: ast.AST) -> bool:
    """Whether it is a function inside another, which nothing there names."""
    return (
        isinstance(node, _Function)
        and isinstance(parent, _Function)
        and not node.decorator_list
        and not any(isinstance(inner, ast.Name) and inner.id == node.name for inner in ast.walk(parent))
    )


def _swallows(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        return any(re.search(rf"suppress\(.*({_CATCHES})", ast.unparse(item)) for item in node.items)
    return isinstance(node, ast.Try) and any(
        handler.type is None or re.search(_CATCHES, ast.unparse(handler.type)) for handler in node.handlers
    )


def _never_enters(node: ast.AST) -> bool:
    if isinstance(node, ast.For):
        return isinstance(node.iter, ast.List | ast.Tuple) and not node.iter.elts
    return isinstance(node, ast.If | ast.While) and _is_false(node.test)


def _is_false(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and not node.value


def _is_certain(node: ast.expr) -> bool:
    """Whether an assertion holds whatever the code does."""
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or):
        return any(map(_is_certain, node.values))
    if isinstance(node, ast.BoolOp):
        return all(map(_is_certain, node.values))
    if isinstance(node, ast.Compare) and isinstance(node.left, ast.Name):
        return all(ast.dump(node.left) == ast.dump(other) for other in node.comparators)
    if isinstance(node, ast.Tuple):
        return bool(node.elts)
    return not _is_false(node) and not any(isinstance(inner, ast.Name) for inner in ast.walk(node))


def _is_certain_call(name: str, arguments: list[ast.expr]) -> bool:
    if not name.startswith("assert") or not arguments:
        return False
    if name == "assertTrue":
        return _is_certain(arguments[0])
    is_itself = len(arguments) > 1 and _is_certain(ast.Compare(arguments[0], [ast.Eq()], [arguments[1]]))
    return (is_itself and name in ("assertEqual", "assertIs")) or all(isinstance(a, ast.Constant) for a in arguments)
