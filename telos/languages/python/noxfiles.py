"""Reads what a noxfile's sessions spell out. The file is never run for this."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from telos.languages.shell_lines import ShellLine

_FOR_TESTS = re.compile(r"(run_|unit_?|py)?tests?|unit")


def nox_sessions(source: str) -> dict[str, ast.FunctionDef]:
    with suppress(SyntaxError, ValueError, RecursionError):
        return {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    return {}


def nox_calls(source: str, method: str, names: re.Pattern[str] = _FOR_TESTS) -> Iterator[ShellLine]:
    """The arguments of each call of that method, in the sessions with such names."""
    sessions = [session for name, session in nox_sessions(source).items() if names.fullmatch(name)]
    for node in (node for session in sessions for node in ast.walk(session)):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == method:
            words = [str(argument.value) for argument in node.args if isinstance(argument, ast.Constant)]
            yield ShellLine(words, _variables(node))


def _variables(call: ast.Call) -> dict[str, str]:
    for keyword in call.keywords:
        if keyword.arg == "env":
            with suppress(ValueError, AttributeError):
                return {str(name): str(value) for name, value in ast.literal_eval(keyword.value).items()}
    return {}
