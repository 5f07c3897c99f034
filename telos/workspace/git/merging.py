"""The trees that are judged: the user's tracked files, a merge into the base, and a file carried to a moved base."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.errors import Refused, Unavailable
from telos.gate.ledger.evidence import PLAN, RUN_FILE
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import content_hash
from telos.merkle_dag.tree import EXECUTABLE, FILE, Artifact, Entry, bound
from telos.workspace.storage.archive import too_large
from telos.workspace.threads import Background

from .objects import Objects
from .repository import Git, names


def uncommitted(git: Git) -> tuple[list[str], list[str]]:
    """The tracked files that differ from HEAD, and the untracked files and folders that git does not ignore."""
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules")
    rows = names(git.run("status", *options))
    return [row[3:] for row in rows if row[0] != "?"], [row[3:] for row in rows if row[0] == "?"]


def tree_on_disk(objects: Objects, folder: Path, head: str | None = None, *, with_untracked: bool = False) -> str:
    """The tracked files as they are now, or all that `git add -A` would take.

    It works on a copy of the index, and ignores the flags that hide an edit from git.
    """
    git = objects.git
    index = folder / "index"
    listing = Background(partial(git.run, "ls-files", "-v", "-z"))
    edited = []
    if head:
        edited = names(git.run("diff-index", "--name-only", "-z", "--ignore-submodules=dirty", head, "--"))
    flagged = re.findall(rb"\0([a-zS]) ([^\0]*)", b"\0" + listing.result())
    if head and not (edited or flagged or with_untracked):
        return objects.tree_of(head)
    for path in filter(RUN_FILE.fullmatch, edited):
        _require_small(git, path)
    if (git.git_dir / "index").exists():
        shutil.copy2(git.git_dir / "index", index)
    env = {"GIT_INDEX_FILE": str(index)}
    if flagged:
        _clear_flags(git, flagged, env)
    scope = "--update"
    if with_untracked:
        scope = "--all"
    git.run("add", scope, "--sparse", env=env)
    return git.line("write-tree", env=env)


def _require_small(git: Git, run_file: str) -> None:
    """Git would spend minutes storing a file of gigabytes before the gate could refuse it."""
    limit = limits.LEDGER_BYTES
    code = Code.LEDGER_BROKEN
    if run_file.endswith(PLAN):
        limit = limits.PLAN_BYTES
        code = Code.PLAN_TAMPERED
    if (git.root / run_file).is_file() and (git.root / run_file).lstat().st_size > limit:
        raise too_large(run_file, limit, code)


def _clear_flags(git: Git, flagged: list[tuple[bytes, bytes]], env: dict[str, str]) -> None:
    """Clears the index flags that hide an edit. A file that a sparse checkout leaves out keeps its flag."""
    is_sparse = git.maybe("config", "--bool", "core.sparseCheckout") == "true"
    hidden = []
    for flag, path in flagged:
        is_left_out = is_sparse and flag in b"Ss" and not os.path.lexists(git.root / os.fsdecode(path))
        if not is_left_out:
            hidden.append(path)
    if not hidden:
        return
    for option in ("--no-assume-unchanged", "--no-skip-worktree"):
        git.run("update-index", option, "-z", "--stdin", stdin=b"\0".join([*hidden, b""]), env=env)


def merged(objects: Objects, base: str, head: str) -> tuple[str, list[str]]:
    """The tree of the merge of two commits, and the paths that conflict."""
    result = objects.git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, head)
    if result.returncode > 1 or not result.stdout:
        cause = result.stderr.decode(errors="replace").strip()[:300]
        raise Unavailable(Code.HISTORY_UNAVAILABLE, f"git could not merge: {cause}", "telos needs git 2.38 or later")
    tree, *conflicts = names(result.stdout)
    paths = list(dict.fromkeys(filter(None, conflicts)))
    if result.returncode == 1 and not paths:
        # Git can report a conflict without naming a file.
        paths = ["."]
    return tree, paths


def carried(objects: Objects, folder: Path, steps: Sequence[Artifact], found: Artifact) -> Entry | None:
    """Applies the signed `steps` to the base's present version of a file. Raises `Refused` if one conflicts."""
    current = found.before
    for step, following in zip(steps, [*(later.before for later in steps[1:]), found.after], strict=True):
        if bound(current) in (bound(step.before), bound(step.after)):
            current = step.after
        elif bound(step.before) != bound(step.after):
            current = _three_way(objects, folder, step, current, following)
    return current


def _three_way(objects: Objects, folder: Path, step: Artifact, onto: Entry | None, now: Entry | None) -> Entry:
    unclean = Refused(Code.ARTIFACT_MISMATCH, "it does not merge cleanly", "run `telos certify`")
    if not (step.before and step.after and onto and now):
        raise unclean
    if not {step.before.mode, step.after.mode, onto.mode} <= {FILE, EXECUTABLE}:
        raise unclean

    def merge(ours: bytes | None, base: bytes | None, theirs: bytes | None) -> bytes:
        if ours is None or base is None or theirs is None:
            raise unclean
        if base == ours:
            return theirs
        if base == theirs:
            return ours
        files = [folder / name for name in ("ours", "base", "theirs")]
        for file, data in zip(files, (ours, base, theirs), strict=True):
            file.write_bytes(data)
        result = objects.git.attempt("merge-file", "--stdout", "--quiet", *map(str, files))
        if result.returncode:
            raise unclean
        return result.stdout

    before = objects.content(step.before)
    base_now = objects.content(onto)
    after = objects.content(step.after)
    if after is None:
        # A squash or a rebase lost the signed version, so it is rebuilt by undoing the base's edits.
        after = merge(objects.content(now), base_now, before)
        if content_hash(after) != step.after.hash:
            raise unclean
    mode = onto.mode
    if step.after.mode != step.before.mode:
        mode = step.after.mode
    return objects.hashed(objects.write(merge(base_now, before, after), mode=mode))
