"""Shows a long file in brief: its outline, its head, and the definitions that matter."""

import re
from collections.abc import Iterable, Sequence

from telos.languages.symbols import Symbol, symbols_of
from telos.merkle_dag import limits

_OUTLINE_CHARS = 2_000
_HEAD_LINES = 40
_HEAD_CHARS = 1_500
_DEFINITIONS_CHARS = 6_000


def in_brief(path: str, text: str, about: str) -> str:
    """A short file whole. Of a long one, the definitions that the text `about` names."""
    if len(text) <= limits.WHOLE_FILE_CHARS:
        return text
    lines = text.split("\n")
    symbols = symbols_of(path, text)
    note = f"[Excerpts of {len(lines):,} lines. Read `{path}::NAME` or `{path}:FROM-TO` for more.]"
    head = range(1, _head_length(lines) + 1)
    return "\n".join([note, *_outline(symbols), excerpts(lines, [head, *_named_in(about, symbols, lines)])])


def _head_length(lines: Sequence[str]) -> int:
    return "\n".join(lines[:_HEAD_LINES])[:_HEAD_CHARS].count("\n")


def _outline(symbols: Sequence[Symbol]) -> list[str]:
    """All the definitions if they fit, and else those at the top level."""
    for depth in (2, 1):
        rows = [f"{'.'.join(each.names)} {each.line}" for each in symbols if len(each.names) <= depth]
        outline = ", ".join(rows)
        if len(outline) <= _OUTLINE_CHARS:
            break
    if len(outline) > _OUTLINE_CHARS:
        outline = f"{outline[:_OUTLINE_CHARS].rpartition(', ')[0]}, and more"
    return [f"[Defined at these lines: {outline}]"] * bool(rows)


def _named_in(about: str, symbols: Sequence[Symbol], lines: Sequence[str]) -> list[range]:
    """The lines of the definitions named, the most exactly named first, for as long as there is room."""
    words = set(re.findall(r"[\w$]+", about))
    as_code = set(re.findall(r"[\w$]+", " ".join(re.findall(r"`[^`\n]+`|[\w$]+\(|[.:][\w$]+", about))))

    def exactness(symbol: Symbol) -> tuple[bool, bool, bool]:
        return words.issuperset(symbol.names), ".".join(symbol.names[-2:]) in about, symbol.names[-1] in as_code

    room = _DEFINITIONS_CHARS
    chosen: list[range] = []
    for symbol in sorted((each for each in symbols if each.names[-1] in words), key=exactness, reverse=True):
        size = sum(len(line) + 1 for line in lines[symbol.line - 1 : symbol.last_line])
        # A method that is named with its class is one to change, so the others cannot crowd it out.
        named_in_full = len(symbol.names) > 1 and ".".join(symbol.names[-2:]) in about
        fits = size <= room or (named_in_full and size <= _DEFINITIONS_CHARS)
        if fits and not any(symbol.line in span and symbol.last_line in span for span in chosen):
            chosen.append(span_of(symbol))
            room -= size
    return chosen


def span_of(symbol: Symbol) -> range:
    return range(symbol.line, symbol.last_line + 1)


def excerpts(lines: Sequence[str], spans: Iterable[range]) -> str:
    """The lines with those numbers, exactly as they are. Each stretch comes after a note of where it starts."""
    numbers = {number for span in spans for number in span if number <= len(lines)}
    rows = []
    for number in sorted(numbers):
        if number - 1 not in numbers:
            rows.append(f"[from line {number}]")
        rows.append(lines[number - 1])
    return "\n".join(rows)
