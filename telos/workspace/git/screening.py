"""Reads a change's blobs once, to hash them and to screen them. For a large change, the results are cached."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from telos.gate import screens
from telos.gate.screens import Mark
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import content_hash, digest, short
from telos.workspace.storage.home import cache_folder, write_whole

from .objects import Changes, Item, Objects

_KEPT_FROM = 500
_KEPT_AT_MOST = 500_000


def screened(objects: Objects, changes: Changes) -> dict[str, list[Mark]]:
    """What the screens find in the lines that each path gains."""
    _screen(objects, {new.object for _, new in changes.values() if new and new.is_blob})
    found = {}
    for path, (old, new) in changes.items():
        if not new or not objects.screened.get(new.object):
            continue
        if marks := screens.added(_earlier_content(objects, old), objects.read(new.object), path):
            found[path] = marks
    return found


def _earlier_content(objects: Objects, old: Item | None) -> bytes:
    if old and old.is_blob and objects.size(old.object) <= limits.SCREENED_BYTES:
        return objects.read(old.object)
    return b""


def _screen(objects: Objects, blobs: set[str]) -> None:
    """Records in `objects` each blob's hash, and whether the screens find anything in it."""
    cache = cache_folder() / "blobs" / short(digest("cache", [str(objects.git.common_dir), screens.VERSION]))
    is_large = len(blobs - objects.screened.keys()) >= _KEPT_FROM
    if is_large:
        _load(objects, cache)
    unread = blobs - objects.screened.keys()
    for name, data in _contents(objects, unread):
        objects.hashes[name] = content_hash(data)
        objects.screened[name] = bool(screens.marks(data))
    if is_large and unread:
        _save(objects, cache)


def _load(objects: Objects, cache: Path) -> None:
    """Each row of the cache has a blob's id, `+` if the screens found anything in it or else `-`, and its hash."""
    with suppress(OSError, ValueError):
        words = cache.read_text().split()
        objects.screened |= dict(zip(words[::3], map("+".__eq__, words[1::3]), strict=True))
        objects.hashes |= dict(zip(words[::3], words[2::3], strict=True))


def _save(objects: Objects, cache: Path) -> None:
    signs = {True: "+", False: "-"}
    latest = list(objects.screened.items())[-_KEPT_AT_MOST:]
    rows = (f"{name} {signs[is_marked]} {objects.hashes[name]}\n" for name, is_marked in latest)
    with suppress(OSError):
        write_whole(cache, "".join(rows).encode())


def _contents(objects: Objects, names: set[str]) -> Iterator[tuple[str, bytes]]:
    """Each blob with its content, except those that are too large to screen."""
    if len(names) < _KEPT_FROM:
        yield from ((name, objects.read(name)) for name in names if objects.size(name) <= limits.SCREENED_BYTES)
        return
    with tempfile.TemporaryFile() as wanted:
        wanted.write("".join(f"{name}\n" for name in names).encode())
        wanted.seek(0)
        with objects.git.stream("cat-file", "--batch", "--buffer", stdin=wanted) as output:
            for header in (row.split() for row in iter(output.readline, b"")):
                if len(header) == 3:
                    size = int(header[2])
                else:
                    # The object is missing, and this raises the error that says so.
                    size = objects.size(header[0].decode())
                if size <= limits.SCREENED_BYTES:
                    yield header[0].decode(), output.read(size)
                else:
                    for start in range(0, size, limits.MIB):
                        output.read(min(limits.MIB, size - start))
                output.read(1)
