"""Reads and writes git's blobs and trees without a checkout."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from sys import intern
from typing import NamedTuple, cast

from blake3 import blake3

from telos.gate.codes import Code
from telos.gate.errors import Refused, Unavailable
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import content_hash
from telos.merkle_dag.paths import EVIDENCE
from telos.merkle_dag.tree import FILE, SUBMODULE, Entry, Mode

from .repository import Git, names

TREE = "40000"
_ABSENT = "000000"


class Item(NamedTuple):
    """An entry of a git tree."""

    mode: str
    object: str

    @property
    def is_blob(self) -> bool:
        return self.mode not in (TREE, SUBMODULE)


def item_of(entry: Entry | None) -> Item | None:
    if entry is None:
        return None
    return Item(entry.mode, entry.object)


def index_rows(changes: Mapping[str, Item | None], width: int) -> bytes:
    """The input of `update-index -z --index-info`, removals first. `width` is the length of an object's id."""
    removed = (f"0 {'0' * width}\t{path}\0" for path, item in changes.items() if item is None)
    return os.fsencode("".join([*removed, *(f"{i.mode} {i.object}\t{path}\0" for path, i in changes.items() if i)]))


Changes = dict[str, tuple[Item | None, Item | None]]


class Objects:
    def __init__(self, git: Git) -> None:
        self.git = git
        self._reader = git.dialogue("cat-file", "--batch-command")
        self._writer = git.dialogue("mktree", "-z", "--batch", "--missing")
        self._folders: dict[str, dict[str, Item]] = {}
        self._listings: dict[str, dict[str, Item]] = {}
        self._last_diff: tuple[tuple[str, str], Changes] = (("", ""), {})
        # For each blob that has been read: its hash, and whether the screens found anything in it.
        self.hashes: dict[str, str] = {}
        self.screened: dict[str, bool] = {}

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def info(self, name: str) -> tuple[str, int] | None:
        """The id and size of the object with that name, if it is here."""
        with self._reader.ask(f"info {name}\n".encode()) as answer:
            fields = answer.readline().split()
        if len(fields) == 3 and fields[2].isdigit():
            return fields[0].decode(), int(fields[2])
        return None

    def size(self, name: str) -> int:
        return self._present(name)[1]

    def tree_of(self, commit: str) -> str:
        return self._present(commit + "^{tree}")[0]

    def _present(self, name: str) -> tuple[str, int]:
        if found := self.info(name):
            return found
        raise Unavailable(Code.HISTORY_UNAVAILABLE, f"git has no object {name}", "run `git fetch`, then try again")

    def read(self, name: str) -> bytes:
        with self._reader.ask(f"contents {name}\n".encode()) as answer:
            fields = answer.readline().split()
            if len(fields) == 3:
                data = answer.read(int(fields[2]))
                answer.read(1)
                return data
        raise Unavailable(Code.HISTORY_UNAVAILABLE, f"git has no object {name}", "run `git fetch`, then try again")

    def entry(self, item: Item | None) -> Entry | None:
        if item is None:
            return None
        return self.hashed(item)

    def hashed(self, item: Item) -> Entry:
        """The item with the hash of its content. A submodule's content is its commit's id."""
        if item.mode == SUBMODULE:
            return Entry(content_hash(item.object.encode()), SUBMODULE, item.object)
        if item.object not in self.hashes:
            left = self.size(item.object)
            hasher = blake3()
            with self._reader.ask(f"contents {item.object}\n".encode()) as answer:
                answer.readline()
                while left and (block := answer.read(min(left, limits.MIB))):
                    hasher.update(block)
                    left -= len(block)
                answer.read(1)
            self.hashes[item.object] = "blake3:" + hasher.hexdigest()
        return Entry(self.hashes[item.object], cast(Mode, item.mode), item.object)

    def content(self, entry: Entry) -> bytes | None:
        """The bytes with the entry's hash, if git still has them."""
        if entry.mode == SUBMODULE or not self.info(entry.object):
            return None
        data = self.read(entry.object)
        if content_hash(data) != entry.hash:
            return None
        return data

    def text(self, item: Item) -> str:
        """A file as people and models are shown it. Different content never gives the same text."""
        data = None
        if item.is_blob and self.size(item.object) <= limits.TEXT_BYTES:
            data = self.read(item.object)
        if data is None or b"\0" in data[:8000]:
            return f"[not text: {self.hashed(item).hash}]\n"
        text = data.decode(errors="backslashreplace")
        if text.encode() != data:
            return f"{text}\n[not UTF-8: {content_hash(data)}]\n"
        return text

    def write(self, data: bytes, *, as_path: str = "", mode: str = FILE) -> Item:
        """Stores a blob. With `as_path`, git converts its line ends as it would for that file."""
        conversion = "--no-filters"
        if as_path:
            conversion = f"--path={as_path}"
        return Item(mode, self.git.line("hash-object", "-w", "--stdin", conversion, stdin=data))

    def folder(self, tree: str) -> dict[str, Item]:
        if tree not in self._folders:
            data = self.read(tree)
            width = len(tree) // 2
            at = 0
            items = {}
            while at < len(data):
                end = data.index(0, at)
                mode, name = os.fsdecode(data[at:end]).split(" ", 1)
                at = end + 1 + width
                # Early versions of git wrote this mode for a plain file.
                if mode == "100664":
                    mode = FILE
                items[name] = Item(mode.lstrip("0"), data[end + 1 : at].hex())
            self._folders[tree] = items
        return self._folders[tree]

    def locate(self, tree: str, path: str) -> Item | None:
        """The file or folder at `path`."""
        item: Item | None = Item(TREE, tree)
        for part in path.removesuffix("/").split("/"):
            if item is None or item.mode != TREE:
                return None
            item = self.folder(item.object).get(part)
        return item

    def find(self, tree: str, path: str) -> Item | None:
        """The file at `path`."""
        item = self.locate(tree, path)
        if item is None or item.mode == TREE:
            return None
        return item

    def listing(self, tree: str) -> dict[str, Item]:
        """Every file under a tree."""
        listing = self._listings.get(tree)
        if listing is None:
            rows = (row.split("\t", 1) for row in names(self.git.run("ls-tree", "-r", "-z", "--full-tree", tree)))
            if len(self._listings) > 3:
                self._listings = {}
            listing = self._listings[tree] = {path: Item(meta[:6], meta.rpartition(" ")[2]) for meta, path in rows}
        return listing

    def below(self, tree: str, path: str) -> dict[str, Item]:
        """The file at `path`, or every file under the folder there."""
        item = self.locate(tree, path)
        path = path.removesuffix("/")
        if item is None:
            return {}
        if item.mode == TREE:
            return {f"{path}/{name}": inner for name, inner in self.listing(item.object).items()}
        return {path: item}

    def files(self, tree: str) -> "Files":
        return Files(self, tree)

    def changes(self, old: str, new: str) -> Changes:
        """Each differing file, before and after. The result is shared, and must not be altered."""
        if old == new:
            return {}
        pair, found = self._last_diff
        if pair == (old, new):
            return found
        output = self.git.run("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
        try:
            fields = output.decode().split("\0")
        except UnicodeDecodeError as error:
            name = output[output.rfind(0, 0, error.start) + 1 : output.find(0, error.start)]
            raise Refused(Code.PATH_ESCAPE, f"the name {name!r} is not UTF-8", "rename the file") from None
        found = {}
        for meta, path in zip(fields[:-1:2], fields[1::2], strict=True):
            old_mode, new_mode, old_id, new_id, _ = meta[1:].split()
            before = after = None
            if old_mode != _ABSENT:
                before = Item(intern(old_mode), old_id)
            if new_mode != _ABSENT:
                after = Item(intern(new_mode), new_id)
            found[path] = (before, after)
        self._last_diff = ((old, new), found)
        return found

    def links(self, tree: str) -> dict[str, str]:
        """The target of each symbolic link in a tree."""
        rows = re.findall(
            rb"\x00120000 blob (\w+)\t([^\0]*)", b"\0" + self.git.run("ls-tree", "-r", "-z", "--full-tree", tree)
        )
        return {os.fsdecode(path): self.read(name.decode()).decode(errors="replace") for name, path in rows}

    def edited(self, tree: str | None, changes: Mapping[str, Item | None]) -> str:
        """A tree like `tree`, with these paths set or removed."""
        if tree and not changes:
            return tree
        items = {}
        if tree:
            items = dict(self.folder(tree))
        inner: dict[str, dict[str, Item | None]] = {}
        for path, item in changes.items():
            name, slash, rest = path.partition("/")
            if slash:
                inner.setdefault(name, {})[rest] = item
            elif item:
                items[name] = item
            else:
                items.pop(name, None)
        for name, below in inner.items():
            old = items.get(name)
            subtree = None
            if old and old.mode == TREE:
                subtree = old.object
            if subtree or any(below.values()):
                items[name] = Item(TREE, self.edited(subtree, below))
                if not self.folder(items[name].object):
                    del items[name]
        return self._write_tree(items)

    def _write_tree(self, items: dict[str, Item]) -> str:
        kinds = {TREE: "tree", SUBMODULE: "commit"}
        rows = "".join(f"{i.mode} {kinds.get(i.mode, 'blob')} {i.object}\t{name}\0" for name, i in items.items())
        with self._writer.ask(os.fsencode(rows) + b"\0") as answer:
            written = answer.readline().decode().strip()
        if not written:
            raise Unavailable(
                Code.STORAGE_UNAVAILABLE, "git could not write a tree", "free some disk space, then retry"
            )
        self._folders[written] = items
        return written

    def without_evidence(self, tree: str) -> str:
        if EVIDENCE in self.folder(tree):
            return self.edited(tree, {EVIDENCE: None})
        return tree

    def commit(self, tree: str, parents: list[str], message: str, author: Mapping[str, str] | None = None) -> str:
        flags = [word for parent in parents for word in ("-p", parent)]
        return self.git.line("commit-tree", tree, *flags, stdin=message.replace("\0", "").encode(), env=author)


@dataclass(frozen=True)
class Files:
    """A tree's files, for reading."""

    objects: Objects
    tree: str

    @property
    def paths(self) -> list[str]:
        return list(self.objects.listing(self.tree))

    def data(self, path: str) -> bytes | None:
        item = self.objects.find(self.tree, path)
        if item is None or not item.is_blob:
            return None
        return self.objects.read(item.object)

    def text(self, path: str) -> str:
        return (self.data(path) or b"").decode("utf-8-sig", errors="replace")

    def search(self, words: Iterable[str]) -> set[tuple[str, str]]:
        """Each text file that holds one of these words, with the word."""
        patterns = "".join(f"{word}\n" for word in sorted(set(words)) if word and "\n" not in word)
        if not patterns:
            return set()
        options = ("-z", "-o", "-w", "-F", "-I", "--no-line-number", "--no-column", "--no-color", "-f", "-")
        output = self.objects.git.run("grep", *options, self.tree, "--", stdin=patterns.encode(), allowed=(0, 1))
        rows = re.findall(r"([^\0]*)\0(.*)\n", os.fsdecode(output))
        return {(path.removeprefix(self.tree + ":"), word) for path, word in rows}
