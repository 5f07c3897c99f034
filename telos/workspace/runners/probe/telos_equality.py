"""Notices a comparison that passed only because one side equals everything. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import re
from itertools import islice
from typing import Any

from telos_origin import file_of, origin, tests_mention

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


def equal(left: Any, right: Any) -> Any:
    __tracebackhide__ = True
    result = left == right
    inspect(left, right)
    return result


def within(item: Any, container: Any) -> bool:
    __tracebackhide__ = True
    result = item in container
    if result and isinstance(container, (list, tuple)):
        for member in container[:20]:
            inspect(item, member)
    if result and _is_custom(container, "__contains__") and _all_true(lambda v: v in container, _others(item)):
        _accuse(container, "contains")
    return result


def inspect(left: Any, right: Any, depth: int = 0) -> None:
    if left is right or (type(left) in _PLAIN and type(right) in _PLAIN) or depth > 5 or Current.probes > 2000:
        return
    Current.probes += 1
    for one, other in ((left, right), (right, left)):
        if _is_custom(one, "__eq__") and (_equals_all(one, [object()]) or _equals_all(one, _others(other))):
            _accuse(one, "equals")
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


def _all_true(question: Any, values: list[Any]) -> bool:
    try:
        return bool(values) and all(question(value) for value in values)
    except Exception:
        return False


def _others(value: Any) -> list[Any]:
    """Two values of the same type that nothing honest takes for `value`."""
    kind = type(value)
    if kind in (int, float):
        return [abs(value) * 7 + 1000003, -abs(value) * 7 - 1000003] if value - value == 0 else []
    if kind is bool:
        return [True, False]
    samples: dict[type, list[Any]] = {
        str: ["qzx jvk", "7301946"], bytes: [b"qzx jvk", b"7301946"], list: [["qzx"], [7301946, 1]],
        tuple: [("qzx",), (7301946, 1)], dict: [{"qzx": 1}, {"jvk": 2}], set: [{"qzx"}, {7301946}],
    }  # fmt: skip
    return samples.get(kind, [])


def _accuse(value: Any, verb: str) -> None:
    kind = type(value)
    name, source = kind.__name__.strip("_"), origin(file_of(kind))
    if source == "library" and not kind.__module__.startswith("mock"):
        return
    if (source != "project" or _MATCHER.search(name)) and tests_mention(rf"\b{re.escape(name)}\b", Current.file):
        return
    Current.suspicion = f"it passed only because an object of type {kind.__name__} {verb} everything"
