"""What a sandboxed command may see and use, whichever backend enforces it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol


class Mount(NamedTuple):
    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class Jail:
    """The system is always there, read-only. `mounts` are applied in order, and `private` folders are hidden."""

    mounts: tuple[Mount, ...]
    private: tuple[Path, ...]
    cwd: str
    env: Mapping[str, str]
    network: bool
    seconds: int
    memory_mb: int
    processes: int


class Backend(Protocol):
    REMEDY: str
    RELOCATES: bool
    """Whether a mount can appear at another path than its source's."""

    def wrap(self, command: list[str], jail: Jail, scratch: Path) -> list[str]:
        """The command line that runs `command` in the jail."""
