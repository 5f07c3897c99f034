"""Takes a task's declared paths from a worker's checkout. The checkout's own `.git` is never consulted."""

import os
import re
import stat
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.merkle_dag import limits
from telos.merkle_dag.paths import covers, folders_of, path_problem
from telos.merkle_dag.tree import EXECUTABLE, FILE, SUBMODULE, SYMLINK

from .objects import Item, Objects
from .repository import names

_LITTER = re.compile(
    r"(^|/)(\.git|__pycache__|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.tox|\.venv|node_modules|[^/]*\.egg-info)(/|$)"
    r"|(\.py[co]|\.orig|\.rej|\.sw[op]|~|(^|/)\.coverage|(^|/)\.DS_Store)$"
)


@dataclass(frozen=True)
class WorkerChanges:
    """`changes` are the declared paths that differ from the tree. `dropped` are other paths that the worker changed."""

    changes: dict[str, Item | None]
    dropped: list[str]


def worker_changes(
    objects: Objects, tree: str, checkout: Path, writes: tuple[str, ...], frozen: Container[str], since: int
) -> WorkerChanges:
    """`tree` is what was checked out, at the time `since` in nanoseconds."""
    known = objects.listing(tree)
    declared = set(writes)
    folders = {folder for path in (*known, *writes) for folder in folders_of(path)}
    found = dict(_walk(checkout, "", known, declared | folders))
    _refuse_linked_folders(found, writes)

    def is_taken(path: str) -> bool:
        return covers(declared, path) and path not in frozen

    taken: dict[str, os.stat_result] = {}
    unnamed = []
    dropped = []
    for path, status in found.items():
        if not is_taken(path):
            if status.st_ctime_ns > since and not _LITTER.search(path):
                dropped.append(path)
        elif path in known or path in declared:
            taken[path] = status
        elif _is_worth_taking(path):
            taken[path] = status
            unnamed.append(path)
    env = {"GIT_WORK_TREE": str(checkout), "GIT_INDEX_FILE": str(checkout.parent / "no-index")}
    for path in _ignored(objects, unnamed, env):
        taken.pop(path, None)
        dropped.append(path)
    changes: dict[str, Item | None] = {}
    for path in _removed(known, found):
        if is_taken(path):
            changes[path] = None
        else:
            dropped.append(path)
    changes |= _stored(objects, checkout, taken, known, env)
    return WorkerChanges(changes, _printable(dropped))


def _refuse_linked_folders(found: dict[str, os.stat_result], writes: tuple[str, ...]) -> None:
    for folder in {folder[:-1] for path in writes for folder in folders_of(path + "x")}:
        if folder in found and stat.S_ISLNK(found[folder].st_mode):
            cause = f"{folder} is a symbolic link, and declared paths lie below it"
            raise Refused(Code.PATH_ESCAPE, cause, "make it a folder")


def _is_worth_taking(path: str) -> bool:
    """Whether a new file in a declared folder is work, and not a tool's litter or a file with an unusable name."""
    return not _LITTER.search(path) and path.isprintable() and path_problem(path) is None


def _removed(known: dict[str, Item], found: Container[str]) -> list[str]:
    return [path for path, item in known.items() if path not in found and item.mode != SUBMODULE]


def _printable(paths: Iterable[str]) -> list[str]:
    return sorted(os.fsencode(path).decode(errors="replace") for path in paths)


def _walk(root: Path, prefix: str, known: dict[str, Item], wanted: set[str]) -> Iterator[tuple[str, os.stat_result]]:
    with os.scandir(root / prefix) as entries:
        for entry in list(entries):
            path = prefix + entry.name
            status = entry.stat(follow_symlinks=False)
            if stat.S_ISDIR(status.st_mode):
                is_submodule = path in known and known[path].mode == SUBMODULE
                if not is_submodule and (path + "/" in wanted or not _LITTER.search(path)) and path.count("/") < 200:
                    os.chmod(entry.path, 0o700)
                    yield from _walk(root, path + "/", known, wanted)
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                yield path, status
            else:
                # Git would wait for ever on a pipe that is named like one of its settings files.
                os.unlink(entry.path)


def _ignored(objects: Objects, paths: list[str], env: dict[str, str]) -> set[str]:
    if not paths:
        return set()
    listed = "".join(f"./{path}\0" for path in paths).encode()
    result = objects.git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=listed, env=env)
    return {path.removeprefix("./") for path in names(result.stdout)}


def _stored(
    objects: Objects, checkout: Path, found: dict[str, os.stat_result], known: dict[str, Item], env: dict[str, str]
) -> dict[str, Item]:
    """Stores these files as blobs, and returns those that differ from the `known` ones."""

    def hashes(paths: list[str], *options: str) -> dict[str, str]:
        if not paths:
            return {}
        listed = os.fsencode("".join(f"./{path}\n" for path in paths))
        command = ("-c", "core.autocrlf=false", "hash-object", *options, "--stdin-paths")
        return dict(zip(paths, objects.git.line(*command, stdin=listed, env=env).split(), strict=True))

    files = [path for path, status in found.items() if stat.S_ISREG(status.st_mode)]
    for path in files:
        _make_readable(checkout, path, found[path])
    # A file whose bytes are the stored ones is unchanged, even where git would now convert its line ends.
    unconverted = hashes([path for path in files if path in known], "--no-filters")
    same = {path: name for path, name in unconverted.items() if name == known[path].object}
    ids = same | hashes([path for path in files if path not in same], "-w")
    items = {path: Item(_mode(found[path]), ids[path]) for path in files}
    for path in found.keys() - ids.keys():
        items[path] = objects.write(os.fsencode(os.readlink(checkout / path)), mode=SYMLINK)
    return {path: item for path, item in items.items() if known.get(path) != item}


def _make_readable(checkout: Path, path: str, status: os.stat_result) -> None:
    """Refuses a file that is too large to store."""
    if status.st_size > limits.ARTIFACT_BYTES:
        cause = f"{path} passes the limit of {limits.ARTIFACT_BYTES:,} bytes"
        raise Refused(Code.UNDECLARED_CHANGE, cause, "shrink it")
    os.chmod(checkout / path, status.st_mode | stat.S_IRUSR)


def _mode(status: os.stat_result) -> str:
    if status.st_mode & stat.S_IXUSR:
        return EXECUTABLE
    return FILE
