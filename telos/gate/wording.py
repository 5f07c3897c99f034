"""Wording that several messages share."""

from collections.abc import Iterable

_NAMED = 5


def some_of(names: Iterable[str]) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    shown = ", ".join(listed[:_NAMED])
    if len(listed) > _NAMED:
        shown += f" and {len(listed) - _NAMED:,} more"
    return shown
