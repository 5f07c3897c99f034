"""Reports who opens each watched file: a test, the code under test, or a tool that takes settings from it.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys
from typing import Any

from telos_origin import JOB, emit, origin, relative

_WATCHED = frozenset(JOB["watched"])
_NAMES = frozenset(path.rpartition("/")[2] for path in _WATCHED)
_absolute = os.path.abspath
_reported: set[tuple[str, str]] = set()


class Phase:
    # What an installed package reads before the first test file is collected is its settings.
    is_configuring = True


def watch_reads() -> None:
    if _WATCHED:
        sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or isinstance(arguments[0], int):
        return
    try:
        name = os.fsdecode(arguments[0])
        if name.rpartition("/")[2] in _NAMES and relative(_absolute(name)) in _WATCHED:
            _report(relative(_absolute(name)), sys._getframe(1))
    except Exception:
        # An error here would become the error of the test's own `open`.
        return


def _report(path: str, frame: Any) -> None:
    callers = []
    while frame:
        source = origin(frame.f_code.co_filename)
        if source != "standard":
            callers.append((source, frame.f_globals.get("__name__", "").partition(".")[0]))
        frame = frame.f_back
    sources = [source for source, _ in callers]
    packages = sorted({package for source, package in callers if source == "library"})
    if sources[0] == "test":
        _emit_once("read by tests", path)
    elif "project" in sources:
        _emit_once("read by code", path)
    elif sources[0] == "library" and Phase.is_configuring and "test" not in sources:
        emit("tools", names=packages)
        _emit_once("loaded", path)


def _emit_once(event: str, path: str) -> None:
    if (event, path) not in _reported:
        _reported.add((event, path))
        emit(event, path=path)
