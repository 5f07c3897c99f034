"""The reading list in words: one sentence, and a row for each stretch of lines."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from telos.gate.verdict import Lines, Unpinned

from .text import count, one_line

_ROWS = 25
_STATES = {"not_run": "not run", "survives": "survives", "not_tried": "not tried"}


def headline(lines: Lines) -> str:
    verb = "are"
    if lines.changed == 1:
        verb = "is"
    pinned = f"{lines.pinned:,} of {count(lines.changed, 'changed statement')} {verb} pinned"
    left = lines.changed - lines.pinned
    if left == 1:
        return f"{pinned}; read this one"
    if left:
        return f"{pinned}; read these {left:,}"
    return pinned


def stretches(unpinned: Sequence[Unpinned]) -> list[Unpinned]:
    """Neighbouring statements with the same witness, each group as one entry. A blank line does not part them."""
    found: list[Unpinned] = []
    for entry in unpinned:
        last = next(reversed(found), None)
        if last and (last.path, last.witness) == (entry.path, entry.witness) and entry.line <= last.last_line + 2:
            found[-1] = replace(last, last_line=max(last.last_line, entry.last_line))
        else:
            found.append(entry)
    return found


def place(entry: Unpinned) -> str:
    if entry.last_line > entry.line:
        return f"{entry.path}:{entry.line}-{entry.last_line}"
    return f"{entry.path}:{entry.line}"


def reason(entry: Unpinned) -> str:
    if entry.state == "not_run":
        return _STATES[entry.state]
    return f"{_STATES[entry.state]}: {entry.witness}"


def reading_lines(lines: Lines | None, most: int = _ROWS) -> Iterator[str]:
    if lines is None or not lines.changed:
        return
    rows = stretches(lines.unpinned)
    if not rows:
        yield f"{headline(lines)}."
        return
    yield f"{headline(lines)}:"
    yield from (f"    {one_line(place(entry))}  {one_line(reason(entry))}" for entry in rows[:most])
    if rows[most:]:
        yield f"    … and {count(len(rows) - most, 'more place')}; `--json` lists them all"
