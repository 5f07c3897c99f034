"""Keeps checkouts of a large tree between commands, and undoes whatever the last tests did to one before it is used.

What was touched is told by the files' change times, which no process in the sandbox can set.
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
from telos.workspace.git.objects import TREE, Item, Objects, index_rows
from telos.workspace.git.repository import names
from telos.workspace.storage.home import locked, remove

# A tree with fewer files is written afresh sooner than it is checked.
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
        record, mark, state = self.folder / "state", self.folder / "mark", None
        with suppress(OSError, msgspec.MsgspecError):
            state = msgspec.json.decode(record.read_bytes(), type=_State)
        # A slot with no record is written afresh, so a crash from here on leaves nothing to be believed.
        record.unlink(missing_ok=True)
        folders = None
        with suppress(OSError, Unavailable):
            folders = self._repair(state, tree, mark) if state else None
        if folders is None:
            remove(self.tree)
            self.tree.mkdir()
            (self.folder / "index").unlink(missing_ok=True)
            write_files(self.objects, tree, self.tree, self.folder / "index")
            folders = self._folders(".")
        seed, extra = self._borrowed(state.seed if state else "", tree, base)
        _mark(mark)
        record.write_bytes(msgspec.json.encode(_State(tree, seed, folders)))
        write_dot_git(self.objects, tree, self.tree, extra)
        shutil.copy2(self.folder / "index", self.tree / ".git/index")

    def _folders(self, top: str) -> dict[str, int]:
        walked = (parent for parent, _, _ in os.walk(self.tree / top))
        return {os.path.relpath(parent, self.tree): os.lstat(parent).st_ino for parent in walked}

    def _repair(self, state: _State, tree: str, mark: Path) -> dict[str, int] | None:
        """Brings the files to `tree`, and returns the folders. None where starting afresh is safer or quicker."""
        objects = self.objects
        changes = objects.changes(state.tree, tree)
        command = ["find", ".", "-path", "./.git", "-prune", "-o", "-cnewer", str(mark), "-print0"]
        found = subprocess.run(command, cwd=self.tree, capture_output=True)
        touched = {stale for name in names(found.stdout) for stale in self._stale(state, os.path.normpath(name))}
        # Attributes bear on the files around them, which did not change.
        ruled = {os.path.dirname(path) or "." for path in changes if path.endswith(".gitattributes")}
        stale = _outermost({*changes, *touched, *ruled, ".git"})
        wanted = {path: item for top in stale for path, item in objects.below(tree, top).items()}
        # A submodule's files are not in the tree.
        is_special = any(
            item.mode == SUBMODULE
            for top in stale
            for side in (state.tree, tree)
            for item in objects.below(side, top).values()
        )
        if found.returncode or is_special or "." in stale:
            return None
        for path in stale:
            self._clear(path, tree)
        env = {"GIT_WORK_TREE": str(self.tree), "GIT_INDEX_FILE": str(self.folder / "index")}
        if changes:
            rows = index_rows({path: new for path, (_, new) in changes.items()}, len(tree))
            objects.git.run(*PLAIN, "update-index", "--add", "--replace", "-z", "--index-info", stdin=rows, env=env)
        if wanted:
            listed = os.fsencode("".join(f"{path}\0" for path in wanted))
            objects.git.run(*PLAIN, "checkout-index", "--force", "-z", "--stdin", stdin=listed, env=env)
        folders = dict(state.folders)
        for parent in {str(up) for path in wanted for up in Path(path).parents}:
            folders[parent] = (self.tree / parent).lstat().st_ino
        return folders

    def _stale(self, state: _State, path: str) -> Iterator[str]:
        """What has to be written again, given that `path` was touched."""
        item = Item(TREE, state.tree) if path == "." else self.objects.locate(state.tree, path)
        status = (self.tree / path).lstat()
        if (
            item is None
            or item.mode != TREE
            or not stat.S_ISDIR(status.st_mode)
            or status.st_ino != state.folders.get(path)
        ):
            yield self._submodule_of(state.tree, path) or path
            return
        # The same folder, with other names in it or another mode.
        os.chmod(self.tree / path, 0o755)
        differing = set(os.listdir(self.tree / path)) ^ self.objects.folder(item.object).keys()
        yield from (os.path.normpath(f"{path}/{name}") for name in differing)

    def _submodule_of(self, tree: str, path: str) -> str | None:
        above = (folder[:-1] for folder in folders_of(path))
        return next(
            (folder for folder in above if (item := self.objects.find(tree, folder)) and item.mode == SUBMODULE), None
        )

    def _clear(self, path: str, tree: str) -> None:
        """Every folder above `path` is one of ours, since anything else would itself be stale."""
        target = self.tree / path
        remove(target) if target.is_dir() and not target.is_symlink() else target.unlink(missing_ok=True)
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
    """Notes the time. Whatever happens after this is later by the file system's own clock."""
    tick = mark.with_name("tick")
    mark.write_bytes(b".")
    while tick.write_bytes(b".") and tick.stat().st_mtime_ns <= mark.stat().st_mtime_ns:
        time.sleep(0.001)


def is_large(objects: Objects, tree: str) -> bool:
    folders, files = [tree], 0
    while folders and files < FILES_AT_LEAST:
        items = objects.folder(folders.pop()).values()
        folders += [item.object for item in items if item.mode == TREE]
        files += len(items)
    return files >= FILES_AT_LEAST


def _keeps_change_times(folder: Path) -> bool:
    """In memory, a write through a mapped file leaves no trace."""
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
