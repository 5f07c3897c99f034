"""The values that the passing tests spell out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from telos.gate.testing.special_cases import is_proper_name
from telos.languages.answers import AnswerFinder
from telos.languages.dialect import Role
from telos.languages.literals import Value
from telos.languages.registry import dialect_for, reader_for
from telos.languages.sources import Sources
from telos.languages.statements import scopes_of, statements_of
from telos.languages.syntax import text_of

_TELLING_CHARS = 4


@dataclass(frozen=True)
class Spelled:
    """A test, or a table beside the tests, with the values that it spells out."""

    test: str
    text: str
    values: frozenset[Value]


class Spelling:
    """`files` hold the tests that pass. Each is read only if it may have what is asked for."""

    def __init__(self, sources: Sources, files: Sequence[str]) -> None:
        self._sources, self.files = sources, files
        self._loose_text = cache(lambda path: _loosely(sources.files.text(path)))
        self._spelled: dict[str, list[Spelled]] = {}

    @cached_property
    def names(self) -> set[str]:
        """Each test's id, without its folder."""
        return {spelled.test.rpartition("/")[2] for path in self.files for spelled in self._spelled_in(path)}

    def holding(self, values: frozenset[Value]) -> Iterator[Spelled]:
        words = [_loosely(value) for value in values if isinstance(value, str) and value.isalnum()]
        for path in self.files:
            if all(word in self._loose_text(path) for word in words):
                yield from (spelled for spelled in self._spelled_in(path) if has_all(spelled.values, values))

    def _spelled_in(self, path: str) -> list[Spelled]:
        reader, dialect = reader_for(path), dialect_for(path)
        if path not in self._spelled and reader and dialect:
            root = self._sources.root(path)
            statements = statements_of(self._sources, path)
            outside = [each for each in statements if not scopes_of(dialect, each.head)]
            literals = AnswerFinder(dialect, outside).literals
            tests = [("::".join([path, *test.names]), test.node) for test in reader.tests(root)]
            tables = [(path, each.node) for each in outside if each.role in (Role.VALUE, Role.ITERATION)]
            self._spelled[path] = [Spelled(name, text_of(node), literals.of(node)) for name, node in tests + tables]
        return self._spelled.get(path, [])


def has_all(spelled: frozenset[Value], wanted: frozenset[Value], *, in_part: bool = True) -> bool:
    texts = [_loosely(value) for value in spelled if isinstance(value, str)]
    # One word with a capital may be a keyword that honest code looks for. Several on their own may be someone's name.
    is_a_name = len(wanted) > 1 and all(map(is_proper_name, wanted))
    for value in wanted - spelled:
        if isinstance(value, float):
            return False
        if not _has(spelled, texts, value) and not (in_part and _is_part(texts, value, is_a_name=is_a_name)):
            return False
    return True


def _is_part(texts: list[str], text: str, *, is_a_name: bool) -> bool:
    """Whether a text, or a pattern that is only a text, is a telling part of one of the others."""
    plain = _loosely(text.strip("^$").replace("\\", ""))
    is_telling = len(plain) >= _TELLING_CHARS and re.search(r"\d|\w \w", text) is not None
    return (is_telling or is_a_name) and any(plain in other for other in texts)


def _has(spelled: frozenset[Value], texts: list[str], text: str) -> bool:
    """Code may compare a tidied input, or a key such as `"2,3"` that it joins from several."""
    if _loosely(text) in texts or any(sign + _loosely(text) in texts for sign in "#$@."):
        return True
    parts = re.split(r"[,|:;\[\]\"]+ *", text.strip('[]"'))
    return len(parts) > 1 and all(part in spelled or _as_number(part) in spelled for part in parts)


def _loosely(text: str) -> str:
    return "".join(text.lower().split())


def _as_number(text: str) -> float | None:
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return abs(float(text))
    return None
