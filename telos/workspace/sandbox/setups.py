"""Keeps what a suite's `setup` made, for every tree in which the files that it depends on are the same."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from telos.merkle_dag.hashing import Shape, digest, short
from telos.merkle_dag.paths import folders_of
from telos.workspace.git.objects import TREE, Objects
from telos.workspace.storage.cache import RECORD, in_use, note_growth
from telos.workspace.storage.home import locked, remove, write_whole

from .reads import ReadWatch

# What an install leaves in a tree without copying or compiling any of the tree's code.
_BY_PRODUCT = re.compile(
    r"(^|/)([^/]*\.(egg|dist)-info|_?_?version_?_?\.py|[^/]*[.-]lock(\.[a-z]+)?|\.eggs|\.pdm-build)$"
)


class Installed(Shape, frozen=True):
    """`read` maps each path that the result depends on to what was there."""

    environments: tuple[str, ...]
    extras: tuple[str, ...]
    read: dict[str, str]
    # The project's own versions in the tree on which the setup ran.
    versions: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)


@contextmanager
def cached(
    folder: Path, objects: Objects, tree: str, make: Callable[[Path], Installed]
) -> Iterator[tuple[Path, Installed]]:
    """The result under `folder` that fits the tree. If none does, `make` fills a new folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with locked(folder):
            result = stack.enter_context(in_use(_fitting(folder, objects, tree) or folder / tree))
            if not (result / RECORD).exists():
                _fill(result, make)
        yield result, msgspec.json.decode((result / RECORD).read_bytes(), type=Installed)


def _fitting(folder: Path, objects: Objects, tree: str) -> Path | None:
    for record in folder.glob(f"*/{RECORD}"):
        with suppress(OSError):
            installed = msgspec.json.decode(record.read_bytes(), type=Installed)
            if all(_state(objects, tree, path) == state for path, state in installed.read.items()):
                return record.parent
    return None


def _fill(result: Path, make: Callable[[Path], Installed]) -> None:
    for leftover in list(result.iterdir()):
        remove(leftover)
    try:
        installed = make(result)
    except BaseException:
        remove(result)
        raise
    write_whole(result / RECORD, msgspec.json.encode(installed))
    note_growth()


def _state(objects: Objects, tree: str, path: str) -> str:
    """A file's content, a folder's names, or for `*` the whole tree."""
    if path == "*":
        return tree
    if path:
        item = objects.locate(tree, path)
        if item is None:
            return ""
        if item.mode != TREE:
            return item.object
        tree = item.object
    return short(digest("cache", sorted(objects.folder(tree))))


def watch_reads(objects: Objects, tree: str, copy: Path) -> ReadWatch:
    """Watches the tracked files and folders of a checkout."""
    tracked = objects.listing(tree)
    folders = {"", *(folder[:-1] for path in tracked for folder in folders_of(path))}
    return ReadWatch(copy, (*tracked, *folders))


def collect(
    objects: Objects, tree: str, copy: Path, home: Path, result: Path, watch: ReadWatch, *, is_trusted: bool = False
) -> Installed:
    """Moves what `setup` made to `result`."""
    read: tuple[str, ...] = ("*",)
    if watch.shows_reads:
        read = watch.read()
    made = list(_untracked(objects, tree, copy, ""))
    environments = [path for path in made if is_environment(copy / path, Path(path).name)]
    extras = [path for path in made if path not in environments]
    # Code that was copied or compiled goes stale with its source, so such a result depends on all that was read.
    # So does one made from a change, whose code may have run and planted something in it.
    is_shared = is_trusted and environments and not _holds_code(copy, environments, extras)
    depends = {}
    if not is_shared:
        depends = {path: _state(objects, tree, path) for path in read}
    _move(made, copy, home, result)
    return Installed(tuple(environments), tuple(extras), depends)


def _holds_code(copy: Path, environments: list[str], extras: list[str]) -> bool:
    """Whether `setup` may have copied or compiled any of the tree's code."""
    if not all(_BY_PRODUCT.search(path) for path in extras):
        return True
    return any(_holds_a_copy(copy / path) for path in environments)


def _move(made: list[str], copy: Path, home: Path, result: Path) -> None:
    """Moves the paths that were `made`, and the home folder."""
    for path in made:
        (result / "tree" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(copy / path, result / "tree" / path)
    shutil.move(home, result / "home")


def _untracked(objects: Objects, tree: str, copy: Path, prefix: str) -> Iterator[str]:
    items = objects.folder(tree)
    for entry in list(os.scandir(copy / prefix)):
        item = items.get(entry.name)
        if item is None:
            is_ordinary = entry.is_symlink() or entry.is_dir() or entry.is_file()
            if is_ordinary and entry.name not in (".git", "__pycache__"):
                yield prefix + entry.name
        elif item.mode == TREE and entry.is_dir(follow_symlinks=False):
            yield from _untracked(objects, item.object, copy, f"{prefix}{entry.name}/")


def is_environment(path: Path, name: str) -> bool:
    """Whether the folder, which has that name in the tree, holds installed packages."""
    return not path.is_symlink() and path.is_dir() and (name == "node_modules" or (path / "pyvenv.cfg").exists())


def _holds_a_copy(environment: Path) -> bool:
    origins = (path.read_bytes() for path in environment.glob("lib/*/*/*.dist-info/direct_url.json") if path.is_file())
    return any(b'"dir_info"' in origin and not re.search(rb'"editable":\s*true', origin) for origin in origins)
