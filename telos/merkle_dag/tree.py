"""Files as the evidence names them: by path, content and mode."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta

from .hashing import Shape, digest

Mode = Literal["100644", "100755", "120000", "160000"]
ObjectId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}([0-9a-f]{24})?$")]
FILE: Mode = "100644"
EXECUTABLE: Mode = "100755"
SYMLINK: Mode = "120000"
SUBMODULE: Mode = "160000"


class Entry(Shape, frozen=True, gc=False):
    """A file's content as git stores it. `object` says where git keeps it; `hash` is what binds it."""

    hash: str
    mode: Mode
    object: ObjectId


class Artifact(Shape, frozen=True, gc=False):
    """One path before and after. A side is absent where there is no file."""

    path: str
    before: Entry | None = None
    after: Entry | None = None


def bound(entry: Entry | None) -> tuple[str, str] | None:
    """What a signature binds of an entry: its content's hash and its mode."""
    if entry is None:
        return None
    return entry.hash, entry.mode


def tree_hash(artifacts: Iterable[Artifact]) -> str:
    return digest("tree", [(a.path, bound(a.before), bound(a.after)) for a in sorted(artifacts, key=lambda a: a.path)])


def composed(artifacts: Iterable[Artifact]) -> list[Artifact]:
    """The net effect of changes made one after another: each path's first before and last after."""
    net: dict[str, Artifact] = {}
    for artifact in artifacts:
        if first := net.get(artifact.path):
            net[artifact.path] = Artifact(artifact.path, first.before, artifact.after)
        else:
            net[artifact.path] = artifact
    return list(net.values())
