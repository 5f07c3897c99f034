"""Tells a scratch checkout which release it follows, for projects that take their version from git's tags."""

from pathlib import Path
from typing import NamedTuple

from .repository import Git

_SIGNATURE = "telos <telos@localhost> 946684800 +0000"


class Release(NamedTuple):
    tag: str
    # The commit is the release itself, and not a later one.
    is_exact: bool


def release_of(git: Git, commit: str) -> Release | None:
    described = git.maybe("describe", "--tags", "--long", "--match=*[0-9]*", commit)
    if described is None:
        return None
    tag, distance, _ = described.rsplit("-", 2)
    return Release(tag, distance == "0")


def add_release(git: Git, checkout: Path, tree: str, release: Release) -> None:
    """Tags the checkout's commit, before anything has run there. Unless the release is exact, one commit follows it.

    The true count of commits is left out, since each new commit would then need an environment of its own.
    """
    variables = git.reading_variables(checkout / ".git/objects")

    def write(kind: str, header: str) -> str:
        command = ("hash-object", "-w", "--literally", "-t", kind, "--stdin")
        return git.run(*command, stdin=f"{header}\n\nThe tree under test\n".encode(), env=variables).decode()

    branch = checkout / ".git/refs/heads/main"
    tagged = branch.read_text().strip()
    tag = checkout / ".git/refs/tags" / release.tag
    tag.parent.mkdir(parents=True, exist_ok=True)
    tag.write_text(write("tag", f"object {tagged}\ntype commit\ntag {release.tag}\ntagger {_SIGNATURE}"))
    if not release.is_exact:
        branch.write_text(write("commit", f"tree {tree}\nparent {tagged}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}"))
