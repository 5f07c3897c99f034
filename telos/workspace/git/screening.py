"""Reads a change's blobs once, to hash them and to screen them. For a large change, what was learnt is kept."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress

from telos.gate import screens
from telos.gate.screens import Mark
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import content_hash, digest, short
from telos.workspace.storage.home import cache_folder, write_whole

from .objects import Changes, Objects

_KEPT_FROM = 500
_KEPT_AT_MOST = 500_000


def screened(objects: Objects, changes: Changes) -> dict[str, list[Mark]]:
    """What the screens find in the lines that each path gains."""
    blobs = {new.object for _, new in changes.values() if new and new.is_blob}
    kept = cache_folder() / "blobs" / short(digest("cache", [str(objects.git.common_dir), screens.VERSION]))
    is_large = len(blobs - objects.screened.keys()) >= _KEPT_FROM
    if is_large:
        with suppress(OSError, ValueError):
            words = kept.read_text().split()
            objects.screened |= dict(zip(words[::3], map("+".__eq__, words[1::3]), strict=True))
            objects.hashes |= dict(zip(words[::3], words[2::3], strict=True))
    if unread := blobs - objects.screened.keys():
        for name, data in _contents(objects, unread):
            objects.hashes[name], objects.screened[name] = content_hash(data), bool(screens.marks(data))
        with suppress(OSError):
            rows = (
                f"{n} {'-+'[is_marked]} {objects.hashes[n]}\n"
                for n, is_marked in [*objects.screened.items()][-_KEPT_AT_MOST:]
            )
            write_whole(kept, "".join(rows).encode()) if is_large else None
    found = {}
    for path, (old, new) in changes.items():
        if new and objects.screened.get(new.object):
            before = (
                objects.read(old.object)
                if old and old.is_blob and objects.size(old.object) <= limits.SCREENED_BYTES
                else b""
            )
            found[path] = screens.added(before, objects.read(new.object), path)
    return {path: marks for path, marks in found.items() if marks}


def _contents(objects: Objects, names: set[str]) -> Iterator[tuple[str, bytes]]:
    """Leaves out any blob past the limit."""
    if len(names) < _KEPT_FROM:
        yield from ((name, objects.read(name)) for name in names if objects.size(name) <= limits.SCREENED_BYTES)
        return
    with tempfile.TemporaryFile() as wanted:
        wanted.write("".join(f"{name}\n" for name in names).encode())
        wanted.seek(0)
        with objects.git.stream("cat-file", "--batch", "--buffer", stdin=wanted) as output:
            for header in (row.split() for row in iter(output.readline, b"")):
                size = int(header[2]) if len(header) == 3 else objects.size(header[0].decode())
                if size <= limits.SCREENED_BYTES:
                    yield header[0].decode(), output.read(size)
                else:
                    for start in range(0, size, limits.MIB):
                        output.read(min(limits.MIB, size - start))
                output.read(1)
