"""Takes a task's declared paths from a worker's checkout. The checkout's own `.git` is never consulted."""

import os
import re
import stat
from collections.abc import Container, Iterator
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
    known, declared = objects.listing(tree), set(writes)
    found = dict(_walk(checkout, "", known, {*declared, *(f for path in (*known, *writes) for f in folders_of(path))}))
    for folder in {folder[:-1] for path in writes for folder in folders_of(path + "x")}:
        if folder in found and stat.S_ISLNK(found[folder].st_mode):
            raise Refused(
                Code.PATH_ESCAPE, f"{folder} is a symbolic link, and declared paths lie below it", "make it a folder"
            )

    def is_taken(path: str) -> bool:
        return covers(declared, path) and path not in frozen

    candidates = [
        p for p in found if is_taken(p) and (p in known or p in declared or not (_LITTER.search(p) or _odd(p)))
    ]
    env = {"GIT_WORK_TREE": str(checkout), "GIT_INDEX_FILE": str(checkout.parent / "no-index")}
    ignored = _ignored(objects, [path for path in candidates if path not in known and path not in declared], env)
    changes: dict[str, Item | None] = {
        path: None for path, item in known.items() if is_taken(path) and path not in found and item.mode != SUBMODULE
    }
    changes |= _stored(objects, checkout, {path: found[path] for path in candidates if path not in ignored}, known, env)
    touched = [
        p for p, status in found.items() if not is_taken(p) and status.st_ctime_ns > since and not _LITTER.search(p)
    ]
    missing = [p for p, item in known.items() if not is_taken(p) and p not in found and item.mode != SUBMODULE]
    return WorkerChanges(
        changes, sorted(os.fsencode(p).decode(errors="replace") for p in (*touched, *missing, *ignored))
    )


def _odd(path: str) -> bool:
    return not path.isprintable() or path_problem(path) is not None


def _walk(root: Path, prefix: str, known: dict[str, Item], wanted: set[str]) -> Iterator[tuple[str, os.stat_result]]:
    with os.scandir(root / prefix) as entries:
        for entry in list(entries):
            path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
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
    def hashes(paths: list[str], *options: str) -> dict[str, str]:
        listed = os.fsencode("".join(f"./{path}\n" for path in paths))
        command = ("-c", "core.autocrlf=false", "hash-object", *options, "--stdin-paths")
        return dict(zip(paths, objects.git.line(*command, stdin=listed, env=env).split(), strict=True)) if paths else {}

    files = [path for path, status in found.items() if stat.S_ISREG(status.st_mode)]
    for path in files:
        if found[path].st_size > limits.ARTIFACT_BYTES:
            raise Refused(
                Code.UNDECLARED_CHANGE, f"{path} passes the limit of {limits.ARTIFACT_BYTES:,} bytes", "shrink it"
            )
        os.chmod(checkout / path, found[path].st_mode | stat.S_IRUSR)
    # A file whose bytes are the stored ones is unchanged, even where git would now convert its line ends.
    same = {p: i for p, i in hashes([p for p in files if p in known], "--no-filters").items() if i == known[p].object}
    ids = same | hashes([path for path in files if path not in same], "-w")
    items = {path: Item(EXECUTABLE if found[path].st_mode & stat.S_IXUSR else FILE, ids[path]) for path in files}
    for path in found.keys() - ids.keys():
        items[path] = objects.write(os.fsencode(os.readlink(checkout / path)), mode=SYMLINK)
    return {path: item for path, item in items.items() if known.get(path) != item}
