"""Moves a branch forward, with every checkout of it, or leaves all as it was."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.merkle_dag.paths import folders_of
from telos.workspace.storage.home import locked

from .repository import Git, names

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply")


def moved_meanwhile(branch: str) -> Unavailable:
    cause = f"{branch} moved while the merge was verified, or another git process holds it, so nothing was merged"
    return Unavailable(Code.HISTORY_UNAVAILABLE, cause, "run this again")


def advance(git: Git, branch: str, old: str | None, new: str, reason: str) -> None:
    """Moves the branch and its checkouts to `new`, provided that it is still at `old` or still does not exist."""
    ref = f"refs/heads/{branch}"
    before = old or git.line("hash-object", "-t", "tree", "--stdin")
    with locked(git.common_dir), ExitStack() as undo:
        with _swapped(git, branch, old or "0" * len(new), new, reason):
            checkouts = list(_checkouts(git, ref))
            for checkout in checkouts:
                _require_room(checkout, before, new)
            for checkout in checkouts:
                checkout.run("read-tree", "-m", "-u", before, new)
                undo.callback(checkout.attempt, "read-tree", "-m", "-u", new, before)
        undo.pop_all()
        if (found := git.maybe("rev-parse", "--verify", "--quiet", ref)) != new:
            cause = f"{branch} was moved to {new}, but reads back as {found or 'missing'}"
            raise Unavailable(Code.HISTORY_UNAVAILABLE, cause, f"see what else moved it with `git reflog {branch}`")


@contextmanager
def _swapped(git: Git, branch: str, old: str, new: str, reason: str) -> Iterator[None]:
    """Git compares the ref and keeps it locked during the block, so that no commit can slip in under the checkouts."""
    with closing(git.dialogue("update-ref", "-m", reason, "--stdin")) as transaction:

        def does(verb: str, first: str = "") -> bool:
            with transaction.ask(os.fsencode(f"{first}{verb}\n")) as said:
                return said.readline() == f"{verb}: ok\n".encode()

        if not (does("start") and does("prepare", f"update refs/heads/{branch} {new} {old}\n")):
            raise moved_meanwhile(branch)
        try:
            yield
        except Exception:
            does("abort")
            raise
        if not does("commit"):
            raise moved_meanwhile(branch)


def _in_the_way(checkout: Git, cause: str, remedy: str = "commit, stash or move that work") -> Unavailable:
    return Unavailable(
        Code.CHECKOUT_UNAVAILABLE,
        f"the change is ready, but nothing was moved: in {checkout.root}, {cause}",
        f"{remedy}, then run this again",
    )


def _checkouts(git: Git, ref: str) -> Iterator[Git]:
    for row in names(git.run("worktree", "list", "--porcelain", "-z")):
        kind, _, value = row.partition(" ")
        if kind == "worktree":
            folder = Path(value)
        elif (row == "detached" or row == f"branch {ref}") and (folder == git.common_dir or (folder / ".git").exists()):
            # Where the git directory lies apart from the main checkout, git lists that directory in its place.
            checkout = git
            if folder != git.git_dir:
                checkout = Git.discover(folder)
            rebased = (path.read_text(errors="replace").strip() for path in checkout.git_dir.glob("rebase-*/head-name"))
            if ref in rebased or (value and any((checkout.git_dir / name).exists() for name in _UNFINISHED)):
                raise _in_the_way(checkout, "a merge, a rebase or the like is under way", "finish or abort it")
            if value:
                yield checkout


def _require_room(checkout: Git, old: str, new: str) -> None:
    """Git guards edits and untracked files itself, but would overwrite ignored ones."""
    tracked = set(names(checkout.run("ls-files", "-z")))
    for path in names(checkout.run("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AT", old, new)):
        if lost := next((found for found in _displaced(checkout.root, path) if found not in tracked), None):
            raise _in_the_way(checkout, f"it would overwrite {lost}, which git does not track")
    checkout.attempt("update-index", "-q", "--refresh")
    trial = checkout.attempt("read-tree", "--dry-run", "-m", "-u", old, new)
    if trial.returncode:
        raise _in_the_way(checkout, f"git reports: {trial.stderr.decode(errors='replace').strip()[-500:]}")


def _displaced(root: Path, path: str) -> Iterator[str]:
    """The files on disk that writing `path` would remove."""
    for step in sorted([*(folder.rstrip("/") for folder in folders_of(path)), path], key=len):
        if (root / step).is_symlink() or (os.path.lexists(root / step) and not (root / step).is_dir()):
            yield step
            return
    inside = (root / path).rglob("*")
    yield from (str(found.relative_to(root)) for found in inside if found.is_symlink() or not found.is_dir())
