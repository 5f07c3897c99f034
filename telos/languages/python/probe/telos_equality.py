"""Notices a comparison that can pass only because one side gives every value the same answer. PYTEST_DONT_REWRITE

The test's own comparison is left as it is. Its operands are tried on other values just before, so that an object which
takes the first value that it meets takes ours.
"""

from __future__ import annotations

import contextlib
import datetime
import numbers
import operator
import os
import re
import signal
import sys
import warnings
from itertools import islice
from typing import Any

from telos_origin import JOB, file_of, origin, project_imports, project_mentions, tests_mention

_PLAIN = frozenset((str, bytes, int, float, bool, type(None)))
_NATIVE = (type(object.__eq__), type(dict.__contains__))
_MATCHER = re.compile(r"(?i)any|wild|match")
_FAR_NUMBERS = [1000003, -1000004.5]
# For each order: its operator, the same with the sides swapped, and the name of its method.
_ORDERS = {
    "Lt": (operator.lt, "Gt", "__lt__"),
    "LtE": (operator.le, "GtE", "__le__"),
    "Gt": (operator.gt, "Lt", "__gt__"),
    "GtE": (operator.ge, "LtE", "__ge__"),
}
RELATIONS = ("Eq", "NotEq", "In", "Sub", *_ORDERS)
_DEPTH = 8
_TRIALS = 5000
_SECONDS_APART = 20
# Tests replace parts of `os`, so the originals are held here.
_PROCESS = (os.fork, os.pipe, os.read, os.write, os.close, os.waitpid, os._exit)
# The left operand of each comparison whose right one is still being computed, by frame and place.
_waiting: dict[tuple[int, int], Any] = {}


class Current:
    """The test that is running."""

    file = ""
    is_apart = False
    trials = 0
    suspicion = ""
    is_loose = False


def begin(test_file: str, test: str) -> None:
    Current.file = test_file
    Current.is_apart = test in JOB["apart"]
    Current.trials = 0
    Current.suspicion = ""
    Current.is_loose = False
    _waiting.clear()


def hold(left: Any, place: int) -> Any:
    _waiting[id(sys._getframe(1)), place] = left
    return left


def meet(right: Any, place: int, relation: str, is_asked: bool) -> Any:
    """`is_asked` says that only the truth of the result is wanted. Otherwise it may be a query being built."""
    look(relation, _waiting.pop((id(sys._getframe(1)), place), None), right, is_asked)
    return right


def look(relation: str, left: Any, right: Any, is_asked: bool = True) -> None:
    if (type(left) in _PLAIN and type(right) in _PLAIN) or Current.suspicion:
        return
    if Current.is_apart:
        _in_another_process(lambda: _Examination(is_asked).of(relation, left, right))
        return
    # An examination must never be the reason that a test fails, not even when the stack is nearly full.
    with contextlib.suppress(Exception):
        _Examination(is_asked).of(relation, left, right)


def _in_another_process(examine: Any) -> None:
    fork, pipe, read, write, close, wait, leave = _PROCESS
    reading, writing = pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = fork()
    if not child:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_SECONDS_APART)
            with contextlib.suppress(Exception):
                examine()
            write(writing, b"." + Current.suspicion.encode())
        finally:
            leave(0)
    close(writing)
    answer = read(reading, 4096).decode()
    close(reading)
    wait(child, 0)
    Current.suspicion = answer[1:]
    if not answer:
        Current.suspicion = "an object that it compares crashed or hung when it was compared with another value"


class _Examination:
    def __init__(self, is_asked: bool) -> None:
        self.is_asked = is_asked

    def of(self, relation: str, left: Any, right: Any) -> None:
        if relation == "In":
            self._membership(left, right)
        elif relation == "Sub":
            self._closeness(left)
            self._closeness(right)
        elif relation == "NotEq":
            self._inequality(left, right)
            self._inequality(right, left)
            self._parts(self._equality, left, right, 0)
        elif relation == "Eq":
            self._equality(left, right, 0)
        else:
            self._ordering(relation, left, right, 0)

    def _holds(self, question: Any, values: list[Any]) -> bool:
        """Whether the question has the answer yes for all of these values."""
        Current.trials += 1
        try:
            # A test may count the warnings that its own comparison gives.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                answers = (question(value) for value in values)
                return bool(values) and all(answer is True or (self.is_asked and answer) for answer in answers)
        except Exception:
            return False

    def _parts(self, examine: Any, left: Any, right: Any, depth: int) -> None:
        if depth < _DEPTH and Current.trials < _TRIALS:
            for one, other in islice(_pairs(left, right), _TRIALS):
                if one is not other and not (type(one) in _PLAIN and type(other) in _PLAIN):
                    examine(one, other, depth + 1)

    def _equality(self, left: Any, right: Any, depth: int) -> None:
        if left is right:
            return
        for one, other in ((left, right), (right, left)):
            if _may_examine(one, "__eq__") and self._equals_all(one, other):
                _accuse(one, "__eq__", "equals")
                return
            if _is_approximate(other):
                self._closeness(one)
        if type(left) is type(right) and _whose(left, "__eq__") == "project":
            Current.is_loose |= self._holds(lambda blank: (left == blank) is True, _with_other_fields(right))
        self._parts(self._equality, left, right, depth)

    def _equals_all(self, one: Any, other: Any) -> bool:
        trials = ([object()], ["qzx jvk", 7301946], _others(other))
        return any(self._holds(lambda value: one == value, values) for values in trials)

    def _inequality(self, one: Any, other: Any) -> None:
        method = next((name for name in ("__ne__", "__eq__") if _may_examine(one, name)), None)
        if method and self._holds(lambda value: (one != value) is False, _others(other) or [object()]):
            _accuse(one, method, "equals")

    def _membership(self, item: Any, container: Any) -> None:
        if type(container) in (list, tuple):
            for member in container[:20]:
                self._equality(item, member, 0)
        elif _may_examine(container, "__contains__"):
            if self._holds(lambda value: value in container, [object(), *_others(item)]):
                _accuse(container, "__contains__", "contains")

    def _closeness(self, one: Any) -> None:
        distances = {
            "__sub__": lambda value: abs(one - value) < 1e-6,
            "__rsub__": lambda value: abs(value - one) < 1e-6,
        }
        for method, is_close in distances.items():
            if _may_examine(one, method) and self._holds(is_close, _FAR_NUMBERS):
                _accuse(one, method, "is close to")

    def _ordering(self, relation: str, left: Any, right: Any, depth: int) -> None:
        self._order(relation, left, right)
        self._order(_ORDERS[relation][1], right, left)
        self._parts(lambda *pair: self._ordering(relation, *pair), left, right, depth)

    def _order(self, relation: str, one: Any, other: Any) -> None:
        """An honest infinity is below or above everything too, but it denies the opposite, or the tests name it."""
        compare, opposite, method = _ORDERS[relation]
        values = _extremes(other)
        if not _may_examine(one, method) or not self._holds(lambda value: compare(one, value), values):
            return
        reverse = _ORDERS[opposite][0]
        if self._holds(lambda value: not reverse(one, value), values):
            return
        name = type(one).__name__.strip("_")
        is_named = name[:1].isupper() and tests_mention(rf"(?i)\b{re.escape(name)}\b", Current.file)
        if not is_named or self._holds(lambda value: reverse(one, value), values):
            _accuse(one, method, "is less or greater than")


def _is_approximate(value: Any) -> bool:
    return type(value).__name__.startswith("Approx") and origin(file_of(type(value))) == "runner"


def _pairs(left: Any, right: Any) -> Any:
    """The pairs that are compared next. Only built-in methods are called, so that looking changes nothing."""
    for one, other in ((left, right), (right, left)):
        if _is_approximate(other) and type(other.expected) in (list, tuple, dict):
            return ((part, other._approx_scalar(expected)) for part, expected in _pairs(one, other.expected))
    for kind in (list, tuple):
        if issubclass(type(left), kind) and issubclass(type(right), kind):
            return zip(kind.__iter__(left), kind.__iter__(right))  # noqa: B905
    if issubclass(type(left), dict) and issubclass(type(right), dict):
        return ((v, dict.get(right, k)) for k, v in list(islice(dict.items(left), _TRIALS)) if type(k) in _PLAIN)
    return _set_members(left, right) or _fields(left, right)


def _set_members(left: Any, right: Any) -> list[tuple[Any, Any]]:
    if type(left) not in (set, frozenset) or type(right) not in (set, frozenset):
        return []
    return [(a, b) for a in islice(left, 14) for b in islice(right, 14) if type(a) is not type(b)]


def _fields(left: Any, right: Any) -> list[tuple[Any, Any]]:
    if type(left) is not type(right):
        return []
    fields = getattr(type(left), "__dataclass_fields__", {})
    return [(getattr(left, name, None), getattr(right, name, None)) for name in fields if fields[name].compare]


def _with_other_fields(value: Any) -> list[Any]:
    """An object of the same class that has nothing else in common with `value`, if one can be made."""
    kind: Any = type(value)
    if hasattr(kind, "__del__") or kind.__new__ is not object.__new__:
        return []
    blank = object.__new__(kind)
    slots = [
        slot for base in kind.__mro__ for slot in vars(base).values() if type(slot).__name__ == "member_descriptor"
    ]
    for slot in slots:
        slot.__set__(blank, object())
    names = []
    if kind.__dictoffset__:
        names = list(object.__getattribute__(value, "__dict__"))
        object.__getattribute__(blank, "__dict__").update((name, object()) for name in names)
    if slots or names:
        return [blank]
    return []


def _whose(value: Any, method: str) -> str:
    """Where the value's method comes from, as `origin` says it. A method that was generated is its class's."""
    found = getattr(type(value), method, None)
    if found is None or isinstance(found, _NATIVE):
        return "standard"
    written = file_of(found)
    if written.startswith("<"):
        written = file_of(type(value))
    return str(origin(written))


def _is_mock(kind: type) -> bool:
    return "mock" in kind.__module__.split(".")


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _may_examine(value: Any, method: str) -> bool:
    """Whether the code under test can have made it. A snapshot of the tests' counts each comparison, so it must not."""
    source = _whose(value, method)
    if source in ("project", "runner"):
        return True
    if source == "test" or isinstance(getattr(type(value), method, object.__eq__), _NATIVE):
        return False
    return _is_mock(type(value)) or (source == "library" and project_imports(_package(type(value))))


def _others(value: Any) -> list[Any]:
    """Two values of the same type that nothing honest takes for `value`."""
    kind = type(value)
    if kind is bool:
        return [True, False]
    if _is_approximate(value) and type(value.expected) in (int, float):
        return [kind(number) for number in _others(value.expected)]
    if issubclass(kind, numbers.Number) and kind.__module__ in ("builtins", "decimal", "fractions"):
        if value - value != 0 or abs(value) > 10**300:
            return []
        return [abs(value) * 7 + 1000003, -abs(value) * 7 - 1000003]
    if kind in (datetime.date, datetime.datetime):
        return [value.replace(year=year, day=1) for year in (1013, 7301)]
    samples: dict[type, list[Any]] = {
        str: ["qzx jvk", "7301946"], bytes: [b"qzx jvk", b"7301946"], list: [["qzx"], [7301946, 1]],
        tuple: [("qzx",), (7301946, 1)], dict: [{"qzx": 1}, {"jvk": 2}], set: [{"qzx"}, {7301946}],
    }  # fmt: skip
    return samples.get(kind, [])


def _extremes(value: Any) -> list[Any]:
    """Values like `value` that lie far below and far above whatever a test would compare."""
    kind = type(value)
    if kind in (int, float, bool):
        return [float("-inf"), float("inf")]
    if kind is str:
        return ["", "\U0010ffff"]
    if kind is datetime.timedelta:
        return [kind.min, kind.max]
    if kind in (datetime.date, datetime.datetime):
        return _others(value)
    if kind.__module__ in ("decimal", "fractions"):
        return [kind(-(10**300)), kind(10**300)]
    return [object()]


def _accuse(value: Any, method: str, verb: str) -> None:
    if not _is_the_tests_matcher(value, method):
        Current.suspicion = f"it passed only because an object of type {type(value).__name__} {verb} everything"


def _is_the_tests_matcher(value: Any, method: str) -> bool:
    kind = type(value)
    source = _whose(value, method)
    name = kind.__name__.strip("_")
    word = rf"\b{re.escape(name)}\b"
    if source == "project":
        return bool(name[:1].isupper() and _MATCHER.search(name) and tests_mention(word, Current.file))
    if _is_mock(kind) and name != "ANY":
        return not project_mentions(rf"\bmock\b[^#]*?{word}")
    if _is_mock(kind):
        return bool(tests_mention(word, Current.file) and not project_mentions(rf"\bmock\b[^#]*?{word}"))
    if source == "library":
        return bool(tests_mention(rf"\b{_package(kind)}\b", Current.file) and not project_mentions(word))
    return bool(tests_mention(word, Current.file))
