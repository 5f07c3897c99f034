"""Learns which files of a checkout a command read, from their access times. It works for any language."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path


class ReadWatch:
    """Starts watching at once. Where the disk keeps no access times, every watched file counts as read."""

    def __init__(self, tree: Path, paths: Iterable[str]) -> None:
        self._tree = tree
        self._changed_at: dict[str, int] = {}
        root, resolved = os.path.realpath(tree), cache(os.path.realpath)
        for path in paths:
            file = os.path.normpath(f"{root}/{path}")
            folder = os.path.dirname(file)
            # This process is not sandboxed, so it follows no link of the tree's.
            if resolved(folder) == folder:
                with suppress(OSError):
                    self._changed_at[path] = _forget_reads(file)
        self.shows_reads = bool(self._changed_at) and _shows_reads(tree / ".git/HEAD")

    def read(self) -> tuple[str, ...]:
        return tuple(path for path in self._changed_at if not self.shows_reads or self._was_touched(path))

    def _was_touched(self, path: str) -> bool:
        """A command can set an access time back, but that moves the change time, which it cannot set."""
        try:
            status = (self._tree / path).lstat()
        except OSError:
            return True
        return status.st_atime > 0 or status.st_ctime_ns != self._changed_at[path]


def _forget_reads(path: Path | str) -> int:
    os.utime(path, ns=(0, os.lstat(path).st_mtime_ns), follow_symlinks=False)
    return os.lstat(path).st_ctime_ns


def _shows_reads(witness: Path) -> bool:
    _forget_reads(witness)
    witness.read_bytes()
    return witness.stat().st_atime > 0
