"""A run packed for others to replay: one zip file, or a folder with the same members. A reader trusts nothing in it."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.ledger.evidence import LEDGER
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed, checked, parse
from telos.merkle_dag.hashing import Shape, canonical
from telos.workspace.git.objects import TREE, Objects

from .home import write_whole

INDEX = "bundle.json"
PACK = "objects.pack"
_MEMBER = re.compile(
    r"bundle\.json|ledger\.jsonl|plan\.json|objects\.pack|kept/[0-9a-f]{64}|answers/[0-9a-f]{32}\.json"
)


class Index(Shape, frozen=True):
    """`head` is the hash of the ledger's last line. `withheld` are the texts that it names and the bundle lacks."""

    format: Literal[1]
    run: str
    head: str
    withheld: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bundle:
    index: Index
    members: Mapping[str, bytes]

    def under(self, folder: str) -> dict[str, bytes]:
        return {name.removeprefix(folder): data for name, data in self.members.items() if name.startswith(folder)}


def write_bundle(bundle: Bundle, out: Path) -> None:
    """Writes the members into `out` if that is an existing folder, and otherwise writes a zip file."""
    members = {INDEX: canonical(bundle.index) + b"\n", **bundle.members}
    if out.is_dir():
        for name, data in members.items():
            write_whole(out / name, data)
        return
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    write_whole(out, buffer.getvalue())


def read_bundle(path: Path) -> Bundle:
    """Members are read into memory by name, so no name in a bundle ever becomes a path."""
    try:
        if path.is_dir():
            members = dict(_from_folder(path))
        else:
            members = dict(_from_zip(path))
        if missing := {INDEX, LEDGER, PACK} - members.keys():
            raise Malformed(f"it lacks {', '.join(sorted(missing))}")
        return Bundle(checked(parse(members.pop(INDEX), toml=False, limit=limits.PLAN_BYTES), Index), members)
    except (ValueError, OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise invalid(path, str(error)) from None


def invalid(path: Path, cause: str) -> Invalid:
    return Invalid(Code.BUNDLE_INVALID, str(path), [cause], "give a file or a folder that `telos export` wrote")


def _within_limit(sizes: Iterable[int]) -> None:
    if sum(sizes) > limits.BUNDLE_BYTES:
        raise Malformed(f"it holds more than the limit of {limits.BUNDLE_BYTES:,} bytes")


def _from_folder(folder: Path) -> Iterator[tuple[str, bytes]]:
    found = {
        str(path.relative_to(folder)): path for pattern in ("*", "kept/*", "answers/*") for path in folder.glob(pattern)
    }
    files = {name: path for name, path in found.items() if _MEMBER.fullmatch(name)}
    for name, path in files.items():
        if path.resolve() != folder.resolve() / name or not path.is_file():
            raise Malformed(f"{name} is not a plain file")
    _within_limit(path.stat().st_size for path in files.values())
    return ((name, path.read_bytes()) for name, path in files.items())


def _from_zip(path: Path) -> Iterator[tuple[str, bytes]]:
    _within_limit([path.stat().st_size])
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        _within_limit(member.file_size for member in members)
        for member in members:
            if not _MEMBER.fullmatch(member.filename) or member.compress_type not in (
                zipfile.ZIP_STORED,
                zipfile.ZIP_DEFLATED,
            ):
                raise Malformed(f"it holds {member.filename[:100]!r}, which no bundle has")
            with archive.open(member) as file:
                yield member.filename, file.read(member.file_size)


def packed(objects: Objects, commits: Iterable[str], blobs: Iterable[str]) -> bytes:
    """These commits with their trees and none of their history, and these blobs."""
    commits = sorted(set(commits))
    listed = objects.git.run("rev-list", "--objects", *map(objects.tree_of, commits), "--")
    wanted = "".join(f"{name}\n" for name in (*commits, *sorted(set(blobs))) if objects.info(name)).encode() + listed
    return objects.git.run("pack-objects", "--quiet", "--stdout", "--threads=1", stdin=wanted)


def unpack(objects: Objects, pack: bytes, commits: Iterable[str]) -> None:
    """Git checks each object, which refuses a tree with `..` or `.git` in it. Raises `Malformed`."""
    result = objects.git.attempt("index-pack", "--stdin", "--fsck-objects", stdin=pack)
    if result.returncode:
        raise Malformed(f"git refuses its objects: {result.stderr.decode(errors='replace').strip()[:300]}")

    @cache
    def weight(tree: str, depth: int) -> int:
        """A small pack can name one folder many times over, so what counts is the size of a checkout."""
        if depth > 200:
            return limits.CHECKOUT_BYTES + 1
        total = 0
        for item in objects.folder(tree).values():
            total += 4096
            if item.mode == TREE:
                total += weight(item.object, depth + 1)
            elif item.is_blob:
                total += objects.size(item.object)
        return total

    for commit in commits:
        if not objects.info(commit):
            raise Malformed(f"it lacks the commit {commit}")
        if weight(objects.tree_of(commit), 0) > limits.CHECKOUT_BYTES:
            raise Malformed(f"a checkout of it would pass the limit of {limits.CHECKOUT_BYTES:,} bytes")
