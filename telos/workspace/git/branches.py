"""Writes to the user's repository: a new branch, or a commit of evidence on top of one."""

import os
from collections.abc import Mapping
from pathlib import Path

from telos.gate.ledger.evidence import ATTRIBUTES, ATTRIBUTES_PATH

from .objects import Item, Objects, index_rows
from .repository import Git


def evidence_items(objects: Objects, files: Mapping[str, bytes]) -> dict[str, Item]:
    return {path: objects.write(data) for path, data in {**files, ATTRIBUTES_PATH: ATTRIBUTES}.items()}


# A pack with more objects than this is stored whole, and a smaller one as loose objects.
_LOOSE_OBJECTS = 200


def hand_over(git: Git, commit: str, parent: str) -> Git:
    """Copies a commit's new objects from our overlay to the repository's own store."""
    own = git.writing_to(None)
    pack = git.run("pack-objects", "--quiet", "--revs", "--stdout", stdin=f"{commit}\n^{parent}\n".encode())
    object_count = int.from_bytes(pack[8:12])
    if object_count > _LOOSE_OBJECTS:
        own.run("index-pack", "--stdin", stdin=pack)
    else:
        own.run("unpack-objects", "-q", stdin=pack)
    return own


def user_as_author(git: Git) -> dict[str, str]:
    """The variables that make the user a commit's author, as far as git knows who that is."""
    known = {
        variable: os.environ.get(variable) or git.maybe("config", "--get", setting)
        for variable, setting in (("GIT_AUTHOR_NAME", "user.name"), ("GIT_AUTHOR_EMAIL", "user.email"))
    }
    return {variable: value for variable, value in known.items() if value}


def create_branch(objects: Objects, name: str, commit: str, parent: str) -> None:
    own = hand_over(objects.git, commit, parent)
    # The run's lock makes us the only writer of this name, so a lock file here is a killed build's.
    (own.common_dir / f"refs/heads/{name}.lock").unlink(missing_ok=True)
    own.run("update-ref", "-m", "telos: built", f"refs/heads/{name}", commit, "")


def commit_on(
    objects: Objects, branch: str | None, parent: str, changes: Mapping[str, Item | None], message: str
) -> str:
    """Commits on `branch`, or on a detached HEAD, if it is still at `parent`. Only these paths of a checkout change."""
    commit = objects.commit(objects.edited(objects.tree_of(parent), changes), [parent], message)
    own = hand_over(objects.git, commit, parent)
    if branch:
        ref = f"refs/heads/{branch}"
        checkout = own.line("for-each-ref", "--format=%(worktreepath)", ref)
    else:
        ref = "HEAD"
        checkout = str(own.root)
    if checkout and os.path.isdir(checkout):
        update_checkout(Git.discover(Path(checkout)), changes, len(commit))
    own.run("update-ref", "-m", f"telos: {message.splitlines()[0]}", ref, commit, parent)
    return commit


def update_checkout(git: Git, changes: Mapping[str, Item | None], width: int) -> None:
    git.run("update-index", "--add", "-z", "--index-info", stdin=index_rows(changes, width))
    written = "".join(f"{path}\0" for path, item in changes.items() if item)
    git.run("-c", "core.autocrlf=false", "checkout-index", "--force", "-u", "-z", "--stdin", stdin=written.encode())
    for path in (git.root / path for path, item in changes.items() if item is None):
        path.unlink(missing_ok=True)
        if path.parent.is_dir() and not any(path.parent.iterdir()):
            path.parent.rmdir()
