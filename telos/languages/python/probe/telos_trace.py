"""Credits each marked statement to the test that runs it, and loads marked files from memory. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys
import time
import warnings
from typing import Any

import telos_marks
from telos_origin import JOB, emit, origin, relative

_UNSEEN = -1
_STARTS_A_PROCESS = frozenset({"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"})
_QUICK_SECONDS = 0.01
# Tests replace the clock.
_now = time.monotonic
_TRACED: dict[str, str] = JOB["traced"]

MARKS = None
if _TRACED or JOB["marked"]:
    MARKS = telos_marks.install(os.path.dirname(JOB["report"]))


class _Compiling:
    """The probe itself is compiling a file."""

    is_on = False


class _Timing:
    who = ""
    start = 0.0


def begin(who: str) -> None:
    if MARKS and not JOB["trials"]:
        seconds = _now() - _Timing.start
        if _Timing.who and seconds > _QUICK_SECONDS:
            emit("slow", id=_Timing.who, seconds=seconds)
        _Timing.who, _Timing.start = who, _now()
        MARKS.begin(who)
        if JOB["marked"]:
            MARKS.share()


def traced_code(path: str) -> Any:
    """The code of a file with its marks, or None if it has none or cannot be compiled with them."""
    if path not in _TRACED:
        return None
    _Compiling.is_on = True
    try:
        with open(path, "rb") as file:
            # The file's own form is compiled too, so that it gives its own errors and warnings.
            compile(file.read(), path, "exec", dont_inherit=True)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile(_TRACED[path].encode(), path, "exec", dont_inherit=True)
    except (SyntaxError, RecursionError, MemoryError):
        _note_unseen()
        return None
    finally:
        _Compiling.is_on = False


def _note_unseen() -> None:
    """A process that the runner or a plug-in starts for itself runs none of the project's code."""
    assert MARKS
    frame: Any = sys._getframe(1)
    while frame and not _is_the_projects(frame.f_code.co_filename):
        frame = frame.f_back
    if frame:
        MARKS.hit(_UNSEEN)


def _is_the_projects(path: str) -> bool:
    return relative(path) != path and origin(path) in ("test", "project")


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _STARTS_A_PROCESS:
        _note_unseen()
    elif event == "compile" and not _Compiling.is_on and isinstance(arguments[1], str):
        if os.path.abspath(arguments[1]) in _TRACED:
            _note_unseen()


def _watch_processes() -> None:
    """`multiprocessing` starts its processes through a function that raises no audit event."""
    import _posixsubprocess

    original = _posixsubprocess.fork_exec

    def fork_exec(*arguments: Any) -> int:
        _note_unseen()
        return original(*arguments)

    setattr(_posixsubprocess, "fork_exec", fork_exec)  # noqa: B010
    sys.addaudithook(_on_event)


if _TRACED:
    _watch_processes()
