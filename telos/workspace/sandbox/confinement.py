"""What a sandboxed command may see and use, whichever backend enforces it."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Protocol

# It is called a few times a second while a command runs, with a function that signals all of its processes.
Observer = Callable[[Callable[[int], None]], None]


class Mount(NamedTuple):
    """What is written to a `layered` folder lasts for one command, and never reaches the source."""

    source: Path
    target: str
    writable: bool = False
    layered: bool = False
    # Its layer is kept on disk. Where there can be no layer, the folder starts empty.
    is_cache: bool = False


@dataclass(frozen=True)
class Confinement:
    """The system is always there, read-only. `mounts` are applied in order, and `private` folders are hidden.

    With `network`, the command reaches other machines, and on this one only `host_ports`.
    """

    mounts: tuple[Mount, ...]
    private: tuple[Path, ...]
    cwd: str
    env: Mapping[str, str]
    network: bool
    seconds: int
    memory_mb: int
    processes: int
    host_ports: frozenset[int] = frozenset()
    observer: Observer | None = None


class CannotStart(Exception):
    """Carries the reason why the backend could not start a command."""


def program_path(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise CannotStart(f"`{name}` was not found")
    return found


class Backend(Protocol):
    REMEDY: str
    RELOCATES: bool
    """Whether a mount can appear at another path than its source's."""

    def start(
        self, command: list[str], confinement: Confinement, scratch: Path, stdin: IO[bytes], output: IO[bytes]
    ) -> AbstractContextManager[subprocess.Popen[bytes]]:
        """Runs `command` under the confinement, and stops it when the `with` block ends."""


@contextmanager
def running(
    line: list[str], env: Mapping[str, str], stdin: IO[bytes], output: IO[bytes], descriptors: tuple[int, ...] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a backend's command line, and ends its whole process group with the block."""
    process = subprocess.Popen(
        line, stdin=stdin, stdout=output, stderr=output, env=env, start_new_session=True, pass_fds=descriptors
    )
    try:
        yield process
    finally:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
