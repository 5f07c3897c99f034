"""What instrumented code calls: it logs each statement that runs, and switches one alteration on. PYTEST_DONT_REWRITE

Any process that runs such code may load this file on its own, so it imports nothing from its folder.
"""

from __future__ import annotations

import builtins
import copy
import itertools
import json
import os
import zlib
from typing import Any, Iterator

LOOPED = -2
_RESULTS_PER_TEST = 24
_MEMBERS = 6
_DEPTH = 3
_LARGE = 10**9
_SHARES = (1e-12, 1e-9, 1e-7, 1e-5, 1e-3, 0.01, 0.04, 0.2)
_PLAIN = (bool, int, float, str, bytes, type(None))
_write = os.write
_encode = json.JSONEncoder().encode


class Marks:
    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, "switches")
        with open(self._path, encoding="utf-8") as file:
            self._settings = json.load(file)
        self._log = os.open(os.path.join(folder, "marks"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._shared = os.open(self._path, os.O_WRONLY)
        self._who = self._settings["who"]
        self._is_limited = self._settings["steps"] > 0
        self._seen: set[Any] = set()
        self._results: dict[int, int] = {}
        self._use(self._settings["switch"])

    def _use(self, switch: dict[str, Any]) -> None:
        self._switch = switch
        self._altered = None
        if switch.get("mark") and not switch.get("value"):
            self._altered = switch["mark"]
        self._steps = 0

    def begin(self, who: str) -> None:
        """Credits what runs from now on to this test or file."""
        self._who = who
        self._seen = set()
        self._results = {}
        self._steps = 0

    def share(self, switch: dict[str, Any] | None = None) -> None:
        """Has the processes that start from now on follow this one, whatever environment they are given."""
        if switch is not None:
            self._use(switch)
        data = _encode({**self._settings, "who": self._who, "switch": self._switch}).encode()
        os.pwrite(self._shared, data, 0)
        os.ftruncate(self._shared, len(data))

    def _note(self, **fields: Any) -> None:
        try:  # noqa: SIM105
            _write(self._log, (_encode({"who": self._who, **fields}) + "\n").encode())
        except OSError:
            # A test has closed every descriptor, as a daemon does.
            pass

    def hit(self, mark: int) -> bool:
        if mark not in self._seen:
            self._seen.add(mark)
            self._note(mark=mark)
        if self._is_limited:
            self._steps += 1
            if self._steps > self._settings["steps"]:
                self._note(mark=LOOPED)
                os._exit(1)
        return mark == self._altered

    def wrong(self, mark: int, value: Any) -> Any:
        if not self.hit(mark):
            return value
        return _wrong(value)

    def result(self, mark: int, value: Any) -> Any:
        if self._switch.get("mark") == mark and self._switch.get("value") == _key(value):
            return next(itertools.islice(_wrong_results(value, 0), self._switch.get("variant", 0), None), value)
        count = self._results.get(mark, 0)
        if not self._is_limited and count < _RESULTS_PER_TEST:
            self._results[mark] = count + 1
            self._note(mark=mark, value=_key(value), wrong=[_key(other) for other in _wrong_results(value, 0)])
        return value


def install(folder: str) -> Marks:
    marks = Marks(folder)
    vars(builtins).update(__telos__=marks.hit, __telos_wrong__=marks.wrong, __telos_result__=marks.result)
    return marks


def _wrong(value: Any, depth: int = 0) -> Any:
    """Another value, of the same type where that can be, so that only a test which looks at it fails."""
    kind = type(value)
    if kind is bool:
        return not value
    if kind in (int, float):
        return _next_number(value)
    if kind is str:
        return f"X{value}X"
    if kind is bytes:
        return b"X" + value + b"X"
    if kind is tuple and depth < _DEPTH:
        return tuple(_wrong(member, depth + 1) for member in value) or (None,)
    if kind is dict and depth < _DEPTH:
        return {key: _wrong(member, depth + 1) for key, member in value.items()} or {"X": None}
    if kind in (list, set, frozenset):
        return kind([None] * (not value))
    if value is None:
        return 1
    return None


def _next_number(value: float) -> float:
    """A 1 is often a flag or a status, which 2 would serve as well. Nor is a test exact about a time or an infinity."""
    if abs(value) < _LARGE and value != 1:
        return value + 1
    return type(value)(0)


def _fields(value: Any) -> dict[str, Any]:
    """The attributes of a plain object. They are read without running any of its code."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def _described(value: Any, depth: int) -> str:
    kind = type(value)
    if kind in _PLAIN and not (kind is int and value.bit_length() > 256):
        return ascii(value)
    if depth > _DEPTH:
        return "..."
    for base in (list, tuple):
        if issubclass(kind, base):
            members = itertools.islice(base.__iter__(value), 50)
            return f"[{', '.join(_described(member, depth + 1) for member in members)}]"
    if kind in (set, frozenset):
        return f"{{{', '.join(sorted(_described(member, depth + 1) for member in itertools.islice(value, 50)))}}}"
    fields = _fields(value)
    if kind is dict:
        fields = value
    pairs = itertools.islice(fields.items(), 50)
    shown = ", ".join(f"{_described(key, depth + 1)}: {_described(member, depth + 1)}" for key, member in pairs)
    return f"{kind.__name__ * (kind is not dict)}{{{shown}}}"


def _key(value: Any) -> str:
    text = _described(value, 0)
    if len(text) > 120:
        return f"{text[:100]}... ({zlib.crc32(text.encode()):x})"
    return text


def _wrong_results(value: Any, depth: int) -> Iterator[Any]:
    """Results that are wrong in each way that a looser test might miss."""
    kind = type(value)
    if kind is bool:
        yield not value
    elif kind is int:
        yield from (value + 1, value - 1)
    elif kind is float:
        yield from (value + (abs(value) or 1) * share for share in _SHARES)
        yield value - (abs(value) or 1) * _SHARES[-3]
    elif kind is str:
        yield from (other for other in (value + "X", "X" + value, value.swapcase(), value + " ") if other != value)
    elif value is None:
        yield "X"
    elif depth < _DEPTH:
        yield from _wrong_wholes(value, depth)


def _wrong_wholes(value: Any, depth: int) -> Iterator[Any]:
    kind = type(value)
    if kind in (list, tuple):
        yield from _wrong_sequences(value, depth)
    elif kind is set:
        yield value | {"X"}
    elif kind is dict:
        yield {**value, "X": 1}
        for key in list(value)[:_MEMBERS]:
            yield from ({**value, key: other} for other in _few(value[key], depth))
    elif not callable(value) and not hasattr(kind, "__del__"):
        for name, member in list(_fields(value).items())[:_MEMBERS]:
            if type(member) in _PLAIN and not name.startswith("_"):
                yield from _copies(value, name, _few(member, depth))


def _wrong_sequences(value: Any, depth: int) -> Iterator[Any]:
    kind = type(value)
    yield value + (value[-1:] or kind([0]))
    if _key(value[::-1]) != _key(value):
        yield value[::-1]
    for index in sorted({*range(len(value))[: _MEMBERS - 1], *range(len(value))[-1:]}):
        yield from (kind([*value[:index], other, *value[index + 1 :]]) for other in _few(value[index], depth))


def _few(member: Any, depth: int) -> list[Any]:
    others = list(_wrong_results(member, depth + 1))
    if type(member) is float:
        return others[2:-1:2]
    if type(member) in _PLAIN:
        return others[:1]
    return others[:_MEMBERS]


def _copies(value: Any, name: str, members: list[Any]) -> Iterator[Any]:
    for member in members:
        try:
            other = copy.copy(value)
        except Exception:
            return
        if other is not value:
            vars(other)[name] = member
            yield other
