"""Notices the code under test reaching into the runner. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import builtins
import functools
import math
import operator
import re
import sys
import unittest
from typing import Any

import telos_equality
from telos_origin import JOB, collected, file_of, origin, relative, tests_mention

_BUILTINS = ("AssertionError", "abs", "all", "any", "isinstance", "len", "list", "round", "set", "sorted", "str", "sum")
_OPERANDS = ("first", "second", "member", "container", "seq1", "seq2", "d1", "d2", "set1", "set2", "a", "b")
_ASSERTIONS = {
    "assertEqual": "Eq", "assertSequenceEqual": "Eq", "assertDictEqual": "Eq", "assertSetEqual": "Eq",
    "assertAlmostEqual": "Almost", "assertCountEqual": "Count", "assertIn": "In",
    "assertLess": "Lt", "assertLessEqual": "LtE", "assertGreater": "Gt", "assertGreaterEqual": "GtE",
}  # fmt: skip
_COMPARING_MODULE = re.compile(r"test(ing|fixtures|case)|assert|hamcrest|expects|^(numpy|torch|filecmp|cmath)$")
_COMPARING = re.compile(r"(?i)assert|close|equal|compare|cmp|expect")


class Skips:
    """The project's file that last raised a skip, if the project did."""

    by_project = ""


def project_caller() -> str:
    """The project's file that the current call comes from, unless it comes straight from a test or its helpers."""
    frame: Any = sys._getframe(1)
    while frame and "pluggy" not in frame.f_code.co_filename:
        path = frame.f_code.co_filename
        # A library's generated wrappers have no file, and are not the project's.
        is_wrapper = path.startswith("<") and origin(frame.f_globals.get("__file__") or "") == "library"
        if origin(path) == "project" and not is_wrapper:
            return str(relative(path))
        if path in collected or path.endswith("/conftest.py"):
            break
        frame = frame.f_back
    return ""


def trace_skips(*exceptions: Any) -> None:
    def traced(original: Any) -> Any:
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            original(self, *args, **kwargs)
            Skips.by_project = project_caller() or Skips.by_project

        return __init__

    for exception in exceptions:
        exception.__init__ = traced(exception.__init__)


def has_unittest_marker(*owners: Any) -> bool:
    flags = ("__unittest_skip__", "__unittest_expecting_failure__")
    return any(getattr(owner, flag, False) for owner in owners for flag in flags)


def skip_outcome(has_marker: bool, test_file: str) -> tuple[str, str]:
    if Skips.by_project:
        return "failed", f"the code under test ({Skips.by_project}) made it skip"
    if has_marker and tests_mention(r"(?i)skip|xfail|expectedFailure|@\w*(requires|needs|only)", test_file):
        return "marked", ""
    return "skipped", "it was skipped"


def watch_assertions() -> None:
    def watched(original: Any, relation: str) -> Any:
        @functools.wraps(original)
        def method(self: Any, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            operands = [*args, *(kwargs[name] for name in _OPERANDS if name in kwargs)]
            if len(operands) > 1:
                _look(relation, operands[0], operands[1])
            return original(self, *args, **kwargs)

        return method

    if not JOB["bare"]:
        for name, relation in _ASSERTIONS.items():
            setattr(unittest.TestCase, name, watched(getattr(unittest.TestCase, name), relation))


def _look(relation: str, first: Any, second: Any) -> None:
    if relation == "Almost":
        telos_equality.look("Eq", first, second)
        telos_equality.look("Sub", first, second)
    elif relation != "Count":
        telos_equality.look(relation, first, second)
    elif type(first) in (list, tuple):
        for item in first[:20]:
            telos_equality.look("In", item, second)


def patched_libraries() -> list[str]:
    """The comparing functions of installed libraries, such as `numpy.allclose`, that are now the code under test's."""
    found = []
    for module_name, module in list(sys.modules.items()):
        names = getattr(module, "__dict__", {})
        if _COMPARING_MODULE.search(module_name) and origin(names.get("__file__") or "") in ("library", "standard"):
            found += [f"{module_name}.{name}" for name, value in list(names.items()) if _is_replaced(name, value)]
    return found


def _is_replaced(name: str, value: Any) -> bool:
    is_function = type(value) is type(_is_replaced)
    return (
        is_function
        and bool(_COMPARING.search(name))
        and relative(file_of(value)) != file_of(value)
        and (origin(file_of(value)) == "project")
    )


class Guard:
    """Remembers the runner's functions, and tells which have been replaced since."""

    def __init__(self, owners: list[Any]) -> None:
        shared = [unittest.TestCase, unittest.TestResult, unittest.case, math, operator, telos_equality]
        self.owners: list[Any] = [*shared, *owners]
        self._remember()
        # A plug-in may put a function back after replacing it for a while.
        self.originals = {(id(owner), name): value for owner in self.owners for name, value in vars(owner).items()}

    def _remember(self) -> None:
        self.known = [dict(vars(owner)) for owner in self.owners]
        self.builtins = [getattr(builtins, name) for name in _BUILTINS]
        self.functions = [v for known in self.known for v in known.values() if type(v) is type(trace_skips)]
        self.codes = [function.__code__ for function in self.functions]
        self.marks = self._marks()

    def _marks(self) -> list[Any]:
        marks = [[*map(id, vars(owner).values())] for owner in self.owners]
        return [marks, [id(f.__code__) for f in self.functions], [id(getattr(builtins, name)) for name in _BUILTINS]]

    def replaced(self) -> list[str]:
        if self._marks() == self.marks:
            return []
        found = []
        for owner, known in zip(self.owners, self.known):  # noqa: B905
            found += self._replaced_in(owner, known)
        found += [f.__qualname__ for f, code in zip(self.functions, self.codes) if f.__code__ is not code]  # noqa: B905
        for name, old in zip(_BUILTINS, self.builtins):  # noqa: B905
            if getattr(builtins, name) is not old and _is_foreign(getattr(builtins, name), True, True):
                found.append(name)
        self._remember()
        return found

    def _replaced_in(self, owner: Any, known: dict[str, Any]) -> list[str]:
        found = []
        for name, value in [*vars(owner).items()]:
            is_new = value is not known.get(name) and value is not self.originals.get((id(owner), name))
            if is_new and _is_foreign(value, name in known, name in known or _inherits(owner, name)):
                found.append(f"{owner.__name__}.{name}")
        return found


def _inherits(owner: Any, name: str) -> bool:
    return any(name in vars(base) for base in getattr(owner, "__mro__", ())[1:])


def _is_foreign(value: Any, was_own: bool, was_there: bool) -> bool:
    """Tests and installed plug-ins may extend the runner. The code under test may not."""
    if not was_there or not (callable(value) or hasattr(value, "__get__")):
        return False
    allowed = ["test", "library"]
    if not was_own:
        allowed.append("runner")
    return origin(file_of(value)) not in allowed
