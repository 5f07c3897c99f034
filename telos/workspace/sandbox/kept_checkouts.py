"""Keeps checkouts of a large tree between commands, and undoes whatever the last tests did to one before it is used.

The files' change times show what was touched, since no process in the sandbox can set them.
"""

import os
import shutil
import stat
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from telos.gate.errors import Unavailable
from telos.merkle_dag.hashing import Shape
from telos.merkle_dag.paths import folders_of
from telos.merkle_dag.tree import SUBMODULE
from telos.workspace.git.checkout import PLAIN, write_dot_git, write_files, write_pack
from telos.workspace.git.objects import TREE, Changes, Item, Objects, index_rows
from telos.workspace.git.repository import names
from telos.workspace.storage.home import locked, remove

# A tree with fewer files than this is quicker to write afresh than to check.
FILES_AT_LEAST = 2000
_SLOTS = 4
_IDLE_SECONDS = 14 * 86_400


class _State(Shape, frozen=True):
    """The slot holds `tree`, and its store the objects of `seed`. `folders` has each folder's inode."""

    tree: str
    seed: str
    folders: dict[str, int]


@dataclass(frozen=True)
class Slot:
    objects: Objects
    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def store(self) -> Path:
        """The objects that the checkout's `.git` borrows. Tests must only be able to read it."""
        return self.folder / "objects"

    def fill(self, tree: str, base: str) -> None:
        record = self.folder / "state"
        mark = self.folder / "mark"
        state = None
        with suppress(OSError, msgspec.MsgspecError):
            state = msgspec.json.decode(record.read_bytes(), type=_State)
        # A slot with no record is written afresh, so nothing that a crash leaves from here on is trusted.
        record.unlink(missing_ok=True)
        folders = None
        old_seed = ""
        if state:
            old_seed = state.seed
            with suppress(OSError, Unavailable):
                folders = self._repair(state, tree, mark)
        if folders is None:
            remove(self.tree)
            self.tree.mkdir()
            (self.folder / "index").unlink(missing_ok=True)
            write_files(self.objects, tree, self.tree, self.folder / "index")
            folders = self._folders(".")
        seed, extra = self._borrowed(old_seed, tree, base)
        _mark(mark)
        record.write_bytes(msgspec.json.encode(_State(tree, seed, folders)))
        write_dot_git(self.objects, tree, self.tree, extra)
        shutil.copy2(self.folder / "index", self.tree / ".git/index")

    def _folders(self, top: str) -> dict[str, int]:
        walked = (parent for parent, _, _ in os.walk(self.tree / top))
        return {os.path.relpath(parent, self.tree): os.lstat(parent).st_ino for parent in walked}

    def _repair(self, state: _State, tree: str, mark: Path) -> dict[str, int] | None:
        """Makes the files match `tree`, and returns each folder's inode, or None if it is safer to start afresh."""
        changes = self.objects.changes(state.tree, tree)
        stale = self._stale_paths(state, changes, mark)
        # A submodule's files are not in the tree, so they cannot be written again from it.
        if stale is None or "." in stale or self._has_submodule(state.tree, stale) or self._has_submodule(tree, stale):
            return None
        wanted = [path for top in stale for path in self.objects.below(tree, top)]
        for path in stale:
            self._clear(path, tree)
        self._write(tree, changes, wanted)
        folders = dict(state.folders)
        for parent in {str(up) for path in wanted for up in Path(path).parents}:
            folders[parent] = (self.tree / parent).lstat().st_ino
        return folders

    def _stale_paths(self, state: _State, changes: Changes, mark: Path) -> list[str] | None:
        """The outermost files and folders that must be written again, or None if the search for them failed."""
        command = ["find", ".", "-path", "./.git", "-prune", "-o", "-cnewer", str(mark), "-print0"]
        found = subprocess.run(command, cwd=self.tree, capture_output=True)
        touched = {stale for name in names(found.stdout) for stale in self._stale(state, os.path.normpath(name))}
        if found.returncode:
            return None
        # A change of attributes affects the files around it, although they did not change.
        ruled = {os.path.dirname(path) or "." for path in changes if path.endswith(".gitattributes")}
        return _outermost({*changes, *touched, *ruled, ".git"})

    def _has_submodule(self, tree: str, tops: list[str]) -> bool:
        return any(item.mode == SUBMODULE for top in tops for item in self.objects.below(tree, top).values())

    def _write(self, tree: str, changes: Changes, wanted: list[str]) -> None:
        """Applies the changes to the index, and writes the `wanted` files from it."""
        git = self.objects.git
        env = {"GIT_WORK_TREE": str(self.tree), "GIT_INDEX_FILE": str(self.folder / "index")}
        if changes:
            rows = index_rows({path: new for path, (_, new) in changes.items()}, len(tree))
            git.run(*PLAIN, "update-index", "--add", "--replace", "-z", "--index-info", stdin=rows, env=env)
        if wanted:
            listed = os.fsencode("".join(f"{path}\0" for path in wanted))
            git.run(*PLAIN, "checkout-index", "--force", "-z", "--stdin", stdin=listed, env=env)

    def _stale(self, state: _State, path: str) -> Iterator[str]:
        """What has to be written again, given that `path` was touched."""
        item: Item | None = Item(TREE, state.tree)
        if path != ".":
            item = self.objects.locate(state.tree, path)
        status = (self.tree / path).lstat()
        if (
            item is None
            or item.mode != TREE
            or not stat.S_ISDIR(status.st_mode)
            or status.st_ino != state.folders.get(path)
        ):
            yield self._submodule_of(state.tree, path) or path
            return
        # It is still the same folder, but its mode or the names in it have changed.
        os.chmod(self.tree / path, 0o755)
        differing = set(os.listdir(self.tree / path)) ^ self.objects.folder(item.object).keys()
        yield from (os.path.normpath(f"{path}/{name}") for name in differing)

    def _submodule_of(self, tree: str, path: str) -> str | None:
        for folder in folders_of(path):
            item = self.objects.find(tree, folder[:-1])
            if item and item.mode == SUBMODULE:
                return folder[:-1]
        return None

    def _clear(self, path: str, tree: str) -> None:
        """Removes a stale path. No folder above it can be a link, since that link would be the stale path instead."""
        target = self.tree / path
        if target.is_dir() and not target.is_symlink():
            remove(target)
        else:
            target.unlink(missing_ok=True)
        for folder in reversed([*folders_of(path)]):
            if not self.objects.locate(tree, folder):
                remove(self.tree / folder)

    def _borrowed(self, seed: str, tree: str, base: str) -> tuple[str, list[str]]:
        """The tree whose objects the store holds, and the objects of `tree` beyond those."""
        for candidate in (seed, base, tree):
            if not candidate or not self.objects.info(candidate):
                continue
            rows = names(self.objects.git.run("diff-tree", "-r", "-t", "-z", "--no-renames", candidate, tree))[::2]
            if len(rows) < FILES_AT_LEAST:
                break
        if candidate != seed:
            remove(self.store)
            write_pack(self.objects, self.store, candidate, None)
        return candidate, [
            tree,
            *(new for _, mode, _, new, _ in map(str.split, rows) if mode not in ("000000", SUBMODULE)),
        ]


def _outermost(paths: set[str]) -> list[str]:
    return sorted(path for path in paths if not any(folder[:-1] in paths for folder in folders_of(path)))


def _mark(mark: Path) -> None:
    """Records the time, and waits for the file system's clock to move on, so that any later write shows as newer."""
    tick = mark.with_name("tick")
    mark.write_bytes(b".")
    while tick.write_bytes(b".") and tick.stat().st_mtime_ns <= mark.stat().st_mtime_ns:
        time.sleep(0.001)


def is_large(objects: Objects, tree: str) -> bool:
    folders = [tree]
    files = 0
    while folders and files < FILES_AT_LEAST:
        items = objects.folder(folders.pop()).values()
        folders += [item.object for item in items if item.mode == TREE]
        files += len(items)
    return files >= FILES_AT_LEAST


def _keeps_change_times(folder: Path) -> bool:
    """A file system that lives in memory does not record a write through a mapped file."""
    device = f"{os.major(folder.stat().st_dev)}:{os.minor(folder.stat().st_dev)}"
    rows = (row.split() for row in Path("/proc/self/mountinfo").read_text().splitlines())
    return not any(row[2] == device and row[row.index("-") + 1] in ("tmpfs", "ramfs") for row in rows)


def _holds(folder: Path, tree: str) -> bool:
    with suppress(OSError), open(folder / "state") as state:
        return state.read(100).startswith(f'{{"tree":"{tree}"')
    return False


@contextmanager
def reused(objects: Objects, cache: Path, tree: str, base: str) -> Iterator[Slot | None]:
    """A kept checkout that holds exactly `tree`, or None if all are in use or none can be kept."""
    with ExitStack() as stack:
        slot = None
        folders = [cache / str(number) for number in range(_SLOTS)]
        for folder in sorted(folders, key=lambda folder: (not _holds(folder, tree), not (folder / "state").exists())):
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True, mode=0o700)
                if _keeps_change_times(folder):
                    stack.enter_context(locked(folder, wait=False))
                    slot = Slot(objects, folder)
                    break
        if slot:
            slot.fill(tree, base)
        yield slot
    for mark in cache.parent.glob("*/*/mark"):
        with suppress(OSError), locked(mark.parent, wait=False):
            if time.time() - mark.stat().st_mtime > _IDLE_SECONDS:
                remove(mark.parent)
