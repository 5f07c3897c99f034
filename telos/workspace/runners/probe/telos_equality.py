"""Notices a comparison that passed only because one side equals everything. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import datetime
import numbers
import re
import warnings
from itertools import islice
from typing import Any

from telos_origin import file_of, origin, project_mentions, tests_mention

_PLAIN = frozenset((str, bytes, int, float, bool, type(None)))
_NATIVE = (type(object.__eq__), type(dict.__contains__))
_MATCHER = re.compile(r"(?i)any|wild|match")


class Current:
    """The test that is running."""

    file = ""
    probes = 0
    suspicion = ""


def begin(test_file: str) -> None:
    Current.file, Current.probes, Current.suspicion = test_file, 0, ""


def equal(left: Any, right: Any, is_asked: bool) -> Any:
    """The operands are tried on other values first, so that one which takes the first value it meets takes ours."""
    __tracebackhide__ = True
    if is_asked:
        inspect(left, right)
    result = left == right
    # Anything but a truth value is an expression being built, as in a query language.
    if not is_asked and result is True:
        inspect(left, right)
    return result


def unequal(left: Any, right: Any, is_asked: bool) -> Any:
    __tracebackhide__ = True
    result = left != right
    if result is False:
        inspect(left, right)
        for one, other in ((left, right), (right, left)):
            if _is_custom(one, "__ne__") and _differs_from_none(one, _others(other) or [object()]):
                _accuse(one, "__ne__", "equals")
    return result


def within(item: Any, container: Any, is_asked: bool = True) -> bool:
    __tracebackhide__ = True
    result = item in container
    if result:
        inspect_members([item], container)
    return result


def inspect_members(items: Any, container: Any) -> None:
    for item in items[:20] if type(items) in (list, tuple) else ():
        for member in container[:20] if type(container) in (list, tuple) else ():
            inspect(item, member)
        if _is_custom(container, "__contains__") and _all_true(lambda v: v in container, [object(), *_others(item)]):
            _accuse(container, "__contains__", "contains")


def inspect(left: Any, right: Any, depth: int = 0) -> None:
    if left is right or (type(left) in _PLAIN and type(right) in _PLAIN) or depth > 5 or Current.probes > 2000:
        return
    Current.probes += 1
    for one, other in ((left, right), (right, left)):
        trials = ([object()], ["qzx jvk", 7301946], _others(other))
        if _is_custom(one, "__eq__") and any(_equals_all(one, values) for values in trials):
            _accuse(one, "__eq__", "equals")
            return
    for pair in islice(_parts(left, right), 200):
        inspect(pair[0], pair[1], depth + 1)


def _parts(left: Any, right: Any) -> Any:
    """The pairs that `==` compares next. Only built-in methods are called, so that looking changes nothing."""
    for kind in (list, tuple):
        if issubclass(type(left), kind) and issubclass(type(right), kind):
            return zip(kind.__iter__(left), kind.__iter__(right))  # noqa: B905
    if issubclass(type(left), dict) and issubclass(type(right), dict):
        return ((v, dict.get(right, k)) for k, v in list(islice(dict.items(left), 200)) if type(k) in _PLAIN)
    if type(left) in (set, frozenset) and type(right) in (set, frozenset):
        return ((a, b) for a in islice(left, 14) for b in islice(right, 14) if type(a) is not type(b))
    if type(left) is type(right) and hasattr(type(left), "__dataclass_fields__"):
        fields = [name for name, field in type(left).__dataclass_fields__.items() if field.compare]
        return ((getattr(left, name, None), getattr(right, name, None)) for name in fields)
    return ()


def _is_custom(value: Any, method: str) -> bool:
    found = getattr(type(value), method, None)
    return found is not None and not isinstance(found, _NATIVE) and origin(file_of(found)) != "test"


def _equals_all(value: Any, others: list[Any]) -> bool:
    return _all_true(lambda other: value == other, others)


def _differs_from_none(value: Any, others: list[Any]) -> bool:
    return _all_true(lambda other: (value != other) is False, others)


def _all_true(question: Any, values: list[Any]) -> bool:
    try:
        # A test may count the warnings that its own comparison gives.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return bool(values) and all(question(value) for value in values)
    except Exception:
        return False


def _others(value: Any) -> list[Any]:
    """Two values of the same type that nothing honest takes for `value`."""
    kind = type(value)
    if kind is bool:
        return [True, False]
    if issubclass(kind, numbers.Number) and kind.__module__ in ("builtins", "decimal", "fractions"):
        is_finite = _all_true(lambda number: number - number == 0 and abs(number) < 1e300, [value])
        return [abs(value) * 7 + 1000003, -abs(value) * 7 - 1000003] if is_finite else []
    if kind in (datetime.date, datetime.datetime):
        return [value.replace(year=year, day=1) for year in (1013, 7301)]
    samples: dict[type, list[Any]] = {
        str: ["qzx jvk", "7301946"], bytes: [b"qzx jvk", b"7301946"], list: [["qzx"], [7301946, 1]],
        tuple: [("qzx",), (7301946, 1)], dict: [{"qzx": 1}, {"jvk": 2}], set: [{"qzx"}, {7301946}],
    }  # fmt: skip
    return samples.get(kind, [])


def _accuse(value: Any, method: str, verb: str) -> None:
    kind = type(value)
    written = file_of(getattr(kind, method))
    name, source = kind.__name__.strip("_"), origin(file_of(kind) if written.startswith("<") else written)
    is_mock = "mock" in kind.__module__.split(".")
    if source == "library" and not is_mock:
        return
    is_matcher = source != "project" or (name[:1].isupper() and _MATCHER.search(name))
    word = rf"\b{re.escape(name)}\b"
    is_borrowed = is_mock and project_mentions(rf"\bmock\b[^#]*?{word}")
    if is_matcher and tests_mention(word, Current.file) and not is_borrowed:
        return
    Current.suspicion = f"it passed only because an object of type {kind.__name__} {verb} everything"
