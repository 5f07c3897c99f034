"""Keeps what a seat has asked to read and to search for, over the turns of one answer."""

from dataclasses import dataclass, field
from typing import Protocol

from telos.workspace.git.objects import Objects

from .reading import search, shown_files

_SEARCHES = 20


class Looking(Protocol):
    """An answer that may ask to see more."""

    @property
    def read(self) -> tuple[str, ...]: ...

    @property
    def search(self) -> tuple[str, ...]: ...


@dataclass
class Lookups:
    """The seat sees only `tree`. Of a long file it is shown what the text `about` names."""

    objects: Objects
    tree: str
    about: str
    # The latest requests come first, in case there is no room for all.
    read: list[str] = field(default_factory=list)
    searched: list[str] = field(default_factory=list)

    def take(self, answer: Looking) -> bool:
        """Whether the answer asks for anything."""
        self.read[:0] = reversed(answer.read)
        self.searched[:0] = reversed(answer.search)
        return bool(answer.read or answer.search)

    def shown(self, room: int) -> list[str]:
        """The earliest files come first, so that a later prompt starts as the one before did."""
        texts = list(dict.fromkeys(self.searched))[:_SEARCHES]
        results = [search(self.objects, self.tree, text, room // (2 * len(texts))) for text in texts]
        room -= sum(len(result) + 2 for result in results)
        files = list(shown_files(self.objects, self.tree, self.read, room, self.about))
        return [*reversed(files), *reversed(results)]
