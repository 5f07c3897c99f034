"""Keeps the cache below its size, by dropping what was used longest ago. What a command is using is never dropped."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from telos.merkle_dag import limits
from telos.merkle_dag.hashing import digest

from .home import cache_folder, locked, remove

# The folders that are dropped one by one.
_ENTRIES = ("setups/*/*/", "kept/*/", "results/*/", "checkouts/*/*/")
# An entry that has this file is whole.
RECORD = "installed.json"
_TRIMMED = "trimmed"
_BETWEEN_TRIMS_SECONDS = 3600


def entry_name(*inputs: object) -> str:
    """It is long enough that nobody can make up other inputs with the same name."""
    return digest("cache", inputs).partition(":")[2][:40]


@contextmanager
def in_use(entry: Path, *, may_grow: bool = False) -> Iterator[Path]:
    """Makes the entry's folder if need be, and keeps it from being dropped."""
    while True:
        entry.mkdir(parents=True, exist_ok=True, mode=0o700)
        with locked(entry, shared=True):
            # It may have been dropped while this waited for the lock.
            if entry.is_dir():
                os.utime(entry)
                yield entry
                break
            entry.unlink(missing_ok=True)
    if may_grow:
        _size_note(entry).unlink(missing_ok=True)


def note_growth() -> None:
    """Has the next `trim` look, however lately one did."""
    (cache_folder() / _TRIMMED).unlink(missing_ok=True)


def trim() -> None:
    stamp = cache_folder() / _TRIMMED
    with suppress(OSError):
        if stamp.exists() and time.time() - stamp.stat().st_mtime < _BETWEEN_TRIMS_SECONDS:
            return
        stamp.touch()
        entries = [entry for pattern in _ENTRIES for entry in cache_folder().glob(pattern) if entry.is_dir()]
        entries.sort(key=lambda entry: entry.stat().st_mtime)
        sizes = _kilobytes(entries)
        excess = sum(sizes.values()) - _cap_megabytes() * limits.KIB
        for entry in entries:
            if excess > 0 and drop(entry):
                excess -= sizes[entry]
                # A result may rest on the environment that is gone.
                remove(cache_folder() / "results")


def _cap_megabytes() -> int:
    chosen = os.environ.get("TELOS_CACHE_MB", "")
    if chosen.isdecimal():
        return int(chosen)
    return limits.CACHE_MEGABYTES


def _size_note(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.size")


def _kilobytes(entries: list[Path]) -> dict[Path, int]:
    """An entry is measured again only after it may have grown."""
    sizes = {}
    for entry in entries:
        note = _size_note(entry)
        if not note.exists():
            measured = subprocess.run(["du", "-sk", entry], capture_output=True).stdout
            note.write_bytes(measured.partition(b"\t")[0])
        sizes[entry] = int(note.read_bytes() or 0)
    return sizes


def drop(entry: Path) -> bool:
    with suppress(OSError), locked(entry, wait=False):
        # The record goes first, so that a crash leaves nothing that looks whole.
        (entry / RECORD).unlink(missing_ok=True)
        remove(entry)
        _size_note(entry).unlink(missing_ok=True)
        return True
    return False
