"""Starters are files prepared with a plan. They do a task when no seat and no command is available for it."""

import msgspec

from telos.merkle_dag.hashing import Shape, canonical
from telos.workspace.storage.home import write_whole
from telos.workspace.storage.store import Journal

STARTER = "starter"


class Starter(Shape, frozen=True):
    """The files of one task, and a command that makes the rest of them in the sandbox."""

    files: dict[str, str]
    finish: tuple[str, ...] = ()


def keep_starter(journal: Journal, by_task: dict[str, Starter]) -> None:
    write_whole(journal.folder / STARTER, canonical(by_task))


def starter_of(journal: Journal) -> dict[str, Starter]:
    path = journal.folder / STARTER
    if not path.exists():
        return {}
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Starter])
