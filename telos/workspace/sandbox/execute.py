"""Runs a command in the sandbox and holds it to its limits. There is no way to run one outside."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.merkle_dag import limits
from telos.workspace.storage.keys import redacted

from . import bubblewrap, seatbelt
from .confinement import Backend, CannotStart, Confinement

if TYPE_CHECKING:
    import psutil

backend: Backend
SYSTEM: tuple[str, ...]
if sys.platform == "darwin":
    backend = seatbelt
    SYSTEM = seatbelt.SYSTEM
else:
    backend = bubblewrap
    SYSTEM = bubblewrap.SYSTEM

_TAIL = 64 * limits.KIB
_WATCH_SECONDS = 0.2


@dataclass(frozen=True)
class Finished:
    """How a sandboxed command ended. `stopped` names the limit that ended it, if one did."""

    status: int
    output: str
    stopped: str = ""
    timed_out: bool = False


def unavailable(cause: str) -> Unavailable:
    return Unavailable(Code.SANDBOX_UNAVAILABLE, f"the sandbox does not work here: {cause}", backend.REMEDY)


def execute(
    command: list[str], confinement: Confinement, scratch: Path, stdin: bytes, cancelled: threading.Event
) -> Finished:
    """`scratch` is a folder of this call's own, which the command cannot see."""
    (scratch / "input").write_bytes(stdin)
    with open(scratch / "input", "rb") as source, open(scratch / "output", "w+b") as sink:
        ended = threading.Event()
        stopped = list[str]()
        try:
            with backend.start(command, confinement, scratch, source, sink) as process:
                watched = (process.pid, confinement, sink.fileno(), ended, cancelled, stopped)
                threading.Thread(target=_watch, args=watched, daemon=True).start()
                status = process.wait()
        except CannotStart as error:
            raise unavailable(str(error)) from None
        finally:
            ended.set()
        size = os.fstat(sink.fileno()).st_size
        output = os.pread(sink.fileno(), _TAIL, max(0, size - _TAIL)).decode(errors="replace")
    if cancelled.is_set():
        raise KeyboardInterrupt
    cause = next(iter(stopped), "")
    return Finished(status, redacted(output), cause, timed_out=cause == _timed_out(confinement))


def _timed_out(confinement: Confinement) -> str:
    return f"it timed out, and was stopped at its time limit of {confinement.seconds} s"


def _watch(
    pid: int,
    confinement: Confinement,
    output: int,
    ended: threading.Event,
    cancelled: threading.Event,
    stopped: list[str],
) -> None:
    # Resource limits will not do: the one on processes does not bind root, and the one on memory breaks Node.
    deadline = time.monotonic() + confinement.seconds
    while not ended.wait(_WATCH_SECONDS):
        import psutil

        with suppress(psutil.Error, OSError):
            top = psutil.Process(pid)
            family = top.children(recursive=True)
            if confinement.observer:
                confinement.observer(partial(_send, family))
            if cancelled.is_set():
                stopped.append("it was interrupted")
            elif time.monotonic() > deadline:
                stopped.append(_timed_out(confinement))
            elif len(family) > confinement.processes:
                stopped.append(f"it was stopped at its limit of {confinement.processes} processes")
            elif _exceeds_memory([member.pid for member in (top, *family)], confinement.memory_mb * limits.MIB):
                stopped.append(f"it was stopped at its memory limit of {confinement.memory_mb} MB")
            elif os.fstat(output).st_size > limits.OUTPUT_BYTES:
                stopped.append(f"it was stopped at its output limit of {limits.OUTPUT_BYTES // limits.MIB} MB")
            if not stopped:
                continue
            # bubblewrap ends by itself once the processes inside it are gone.
            if not (backend.RELOCATES and family):
                family.append(top)
            _send(family, signal.SIGKILL)


def _send(processes: list["psutil.Process"], number: int) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _exceeds_memory(pids: list[int], limit: int) -> bool:
    """Whether these processes hold more than `limit`. Shared pages count once, which is slower to find out."""
    import psutil

    def total(measure: Callable[[psutil.Process], Any]) -> int:
        used = 0
        for pid in pids:
            with suppress(psutil.Error):
                info = measure(psutil.Process(pid))
                used += getattr(info, "pss", info.rss)
        return used

    return total(psutil.Process.memory_info) > limit and total(psutil.Process.memory_full_info) > limit
