"""Reads a test's source to see whether it could ever fail on a wrong answer."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

_CHECKS = re.compile(r"(?i)assert|expect|raises|warns|fail|should|verify|^check|_check|match|snapshot|approx|regress")
_OTHER_LANGUAGES = re.compile(
    r"(?i)assert|expect|should|\b[tb]\.(error|fatal|fail|is|deepEqual)|require\.|throw |exit|\[ |grep|diff|cmp"
)
_CATCHES = r"\b(Base)?Exception\b|AssertionError"
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def asserts_something(path: str, source: str, name: str = "") -> bool:
    """Whether the test `name`, or else any test in the file, checks a result."""
    if not path.endswith(".py"):
        code = re.sub(r"(?m)^\s*(//|#|import\b|.*\brequire\().*$", "", source)
        return ">>> " in source or _OTHER_LANGUAGES.search(code) is not None
    module, functions = _parsed(source)
    if module is None:
        # It may be written for a newer Python than ours. If it is simply broken, it can never pass.
        return "assert" in source
    helpers = {function.name: function for function in functions}
    leaf = name.partition("[")[0].rpartition("::")[2]
    tests = [f for f in functions if f.name == leaf] or [f for f in functions if f.name.lower().startswith("test")]
    scopes: list[ast.AST] = [*tests] or [module]
    has_doctest = not tests and ">>> " in source
    return has_doctest or any(_checks(scope, helpers, {id(scope)}) for scope in scopes)


@lru_cache(maxsize=16)
def _parsed(source: str) -> tuple[ast.Module | None, list[_Function]]:
    try:
        module = ast.parse(source.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return None, []
    return module, [node for node in ast.walk(module) if isinstance(node, _Function)]


def _checks(scope: ast.AST, helpers: dict[str, _Function], seen: set[int]) -> bool:
    for node in _reachable(scope):
        if isinstance(node, ast.Raise) or (isinstance(node, ast.Assert) and not _is_certain(node.test)):
            return True
        if isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            helper = helpers.get(called)
            if helper is not None and id(helper) not in seen and _checks(helper, helpers, seen | {id(helper)}):
                return True
            is_unittest = ast.unparse(node.func).startswith("self.")
            if helper is None and _CHECKS.search(called) and not (is_unittest and _is_certain_call(called, node.args)):
                return True
            if any(keyword.arg == "check" for keyword in node.keywords):
                return True
    return False


def _reachable(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes under `node`, less those after a return, under `if False`, or in a `try` that swallows failures."""
    for name, value in ast.iter_fields(node):
        if name == "body" and (_swallows(node) or _never_enters(node)):
            continue
        for child in value if isinstance(value, list) else [value]:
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
    if isinstance(node, ast.BoolOp):
        return (any if isinstance(node.op, ast.Or) else all)(map(_is_certain, node.values))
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
