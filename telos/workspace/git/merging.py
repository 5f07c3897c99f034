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

    It works on a copy of the index, and believes no flag that hides an edit.
    """
    git, index = objects.git, folder / "index"
    listing = Background(partial(git.run, "ls-files", "-v", "-z"))
    edited = names(git.run("diff-index", "--name-only", "-z", "--ignore-submodules=dirty", head, "--")) if head else []
    flagged = re.findall(rb"\0([a-zS]) ([^\0]*)", b"\0" + listing.result())
    if head and not (edited or flagged or with_untracked):
        return objects.tree_of(head)
    for path in filter(RUN_FILE.fullmatch, edited):
        # Git would spend minutes storing a file of gigabytes before the gate could refuse it.
        limit, code = (
            (limits.PLAN_BYTES, Code.PLAN_TAMPERED)
            if path.endswith(PLAN)
            else (limits.LEDGER_BYTES, Code.LEDGER_BROKEN)
        )
        if (git.root / path).is_file() and (git.root / path).lstat().st_size > limit:
            raise too_large(path, limit, code)
    if (git.git_dir / "index").exists():
        shutil.copy2(git.git_dir / "index", index)
    env = {"GIT_INDEX_FILE": str(index)}
    is_sparse = bool(flagged) and git.maybe("config", "--bool", "core.sparseCheckout") == "true"
    hidden = [
        path
        for flag, path in flagged
        if not (is_sparse and flag in b"Ss") or os.path.lexists(git.root / os.fsdecode(path))
    ]
    for option in ("--no-assume-unchanged", "--no-skip-worktree") if hidden else ():
        git.run("update-index", option, "-z", "--stdin", stdin=b"\0".join([*hidden, b""]), env=env)
    git.run("add", "--all" if with_untracked else "--update", "--sparse", env=env)
    return git.line("write-tree", env=env)


def merged(objects: Objects, base: str, head: str) -> tuple[str, list[str]]:
    """The tree of the merge of two commits, and the paths that conflict."""
    result = objects.git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, head)
    if result.returncode > 1 or not result.stdout:
        cause = result.stderr.decode(errors="replace").strip()[:300]
        raise Unavailable(Code.HISTORY_UNAVAILABLE, f"git could not merge: {cause}", "telos needs git 2.38 or later")
    tree, *conflicts = names(result.stdout)
    return tree, list(dict.fromkeys(filter(None, conflicts))) or ["."] * result.returncode


def carried(objects: Objects, folder: Path, steps: Sequence[Artifact], found: Artifact) -> Entry | None:
    """What the signed `steps` make of the base's present version. Raises `Refused` unless each merges cleanly."""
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
        if base in (ours, theirs):
            return theirs if base == ours else ours
        files = [folder / name for name in ("ours", "base", "theirs")]
        for file, data in zip(files, (ours, base, theirs), strict=True):
            file.write_bytes(data)
        result = objects.git.attempt("merge-file", "--stdout", "--quiet", *map(str, files))
        if result.returncode:
            raise unclean
        return result.stdout

    before, base_now, after = objects.content(step.before), objects.content(onto), objects.content(step.after)
    if after is None:
        # A squash or a rebase lost the signed version. Taking the base's edits back out must give its hash.
        after = merge(objects.content(now), base_now, before)
        if content_hash(after) != step.after.hash:
            raise unclean
    mode = step.after.mode if step.after.mode != step.before.mode else onto.mode
    return objects.hashed(objects.write(merge(base_now, before, after), mode=mode))
