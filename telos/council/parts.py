"""Packs what a reviewer must see into as many prompts as it takes. Nothing is cut off."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from telos.gate.review.judgment import Sent

from .prompts import data

# Room for the instructions, and for the goal that heads every part.
_INSTRUCTIONS = 5_500


@dataclass(frozen=True)
class Part:
    manifest: tuple[Sent, ...]
    text: str


def _pieces(text: str, size: int) -> Iterator[str]:
    """Each ends with a whole line, unless one line is longer than a piece."""
    start = 0
    while len(text) - start > size:
        end = text.rfind("\n", start, start + size) + 1 or start + size
        yield text[start:end]
        start = end
    yield text[start:]


def packed(items: Iterable[tuple[Sent, str]], prompt_chars: int) -> list[Part]:
    room = prompt_chars - _INSTRUCTIONS
    parts: list[list[tuple[Sent, str]]] = [[]]
    used = 0
    for sent, text in items:
        size = max(500, room - len(sent.name) - 100)
        pieces = list(_pieces(text, size))
        for number, piece in enumerate(pieces):
            title = f"{sent.kind} {sent.name}"
            if len(pieces) > 1:
                title += f" (piece {number + 1} of {len(pieces)})"
            block = data(title, piece)
            if parts[-1] and used + len(block) > room:
                parts.append([])
                used = 0
            parts[-1].append((replace(sent, piece=number, pieces=len(pieces)), block))
            used += len(block) + 2
    return [Part(tuple(sent for sent, _ in part), "\n\n".join(block for _, block in part)) for part in parts]
