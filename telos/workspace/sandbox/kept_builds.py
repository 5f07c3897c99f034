"""Keeps what the base compiled, for a tool that judges by file times whether its output is still good.

A kept build never changes, and is offered only once the run that made it has ended. A file gets the time that it had in
that build only if its content is the same. Every other file is made newer than all that the build holds.
"""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from telos.merkle_dag.hashing import Shape
from telos.workspace.storage.cache import RECORD, drop, entry_name, in_use, note_growth
from telos.workspace.storage.home import cache_folder, copy_whole, write_whole

from .confinement import Mount
from .execute import backend
from .sandbox import Sandbox


class SourceGroup(NamedTuple):
    """Files that are compiled again together, with a hash of all that their output may depend on."""

    content: str
    paths: Sequence[str]


class Inputs(NamedTuple):
    # A hash of the files whose changes the tool would not notice. No build is used across such a change.
    unwatched: str
    parts: Sequence[SourceGroup]


class _Record(Shape, frozen=True):
    seed: str
    # The time of each part's files, by its content. Output that the run did not get to renew is older than that.
    times: dict[str, int]


@contextmanager
def kept_build(sandbox: Sandbox, folder: str, user: object, inputs: Inputs, *, is_trusted: bool) -> Iterator[None]:
    """Fills a folder of the home with the latest build of a base. If this run `is_trusted`, its own is kept next."""
    if not backend.RELOCATES:
        yield
        return
    family = entry_name(str(sandbox.repository), folder, user, inputs.unwatched)
    own = sandbox.folder / "home" / folder
    with ExitStack() as stack:
        latest = _latest(family, stack)
        now = _disk_time(sandbox.tree)
        known = _Record(sandbox.seed, {})
        # A clock that is coarse, or was set back, cannot make a file newer than the build.
        if latest and (latest / RECORD).stat().st_mtime_ns >= now:
            latest = None
        if latest:
            known = msgspec.json.decode((latest / RECORD).read_bytes(), type=_Record)
        record = _Record(known.seed, {part.content: known.times.get(part.content, now) for part in inputs.parts})
        sandbox.seed = record.seed
        _set_times(sandbox.tree, inputs, record, now)
        is_next = is_trusted and record != known and not os.path.lexists(own)
        if latest and is_next:
            copy_whole(latest / "files", own)
        elif latest:
            sandbox.inside.append(Mount(latest / "files", f"{sandbox.home}/{folder}", is_cache=True))
        yield
    if is_next and own.is_dir() and not own.is_symlink():
        _keep(own, family, record)


def _builds(family: str) -> list[Path]:
    return sorted(record.parent for record in (cache_folder() / "kept").glob(f"{family}-*/{RECORD}"))


def _latest(family: str, stack: ExitStack) -> Path | None:
    for entry in reversed(_builds(family)):
        stack.enter_context(in_use(entry))
        if (entry / RECORD).exists():
            return entry
    return None


def _disk_time(folder: Path) -> int:
    os.utime(folder)
    return folder.stat().st_mtime_ns


def _set_times(tree: Path, inputs: Inputs, record: _Record, otherwise: int) -> None:
    times = {path: record.times[part.content] for part in inputs.parts for path in part.paths}
    for parent, folders, files in os.walk(tree):
        folders[:] = [name for name in folders if name != ".git"]
        for name in files:
            path = os.path.join(parent, name)
            time = times.get(path[len(str(tree)) + 1 :], otherwise)
            os.utime(path, ns=(time, time), follow_symlinks=False)


def _keep(built: Path, family: str, record: _Record) -> None:
    earlier = _builds(family)
    entry = cache_folder() / "kept" / f"{family}-{_disk_time(built)}-{os.getpid()}"
    with suppress(OSError, subprocess.CalledProcessError), in_use(entry, may_grow=True):
        subprocess.run(["mv", built, entry / "files"], capture_output=True, check=True)
        write_whole(entry / RECORD, msgspec.json.encode(record))
        note_growth()
        for other in earlier:
            drop(other)
