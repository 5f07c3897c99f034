"""The reading list, as a seat is shown it."""

from telos.council.prompts import data
from telos.gate.verdict import Lines

_SHOWN = 60


def reading_list(lines: Lines | None) -> str:
    """The statements that are known not to be pinned, or nothing if there are none."""
    gaps = [each for each in (lines or Lines()).unpinned if each.state != "not_tried"]
    rows = [f"{each.path}:{each.line} {each.state}: {each.witness}" for each in gaps[:_SHOWN]]
    if not rows:
        return ""
    return data("reading list", "\n".join(rows))
