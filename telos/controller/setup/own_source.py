"""Works out where a CI runner can fetch the telos that is installed here."""

import re
from pathlib import Path

from telos.gate.errors import Invalid
from telos.workspace.extras import own_folder, own_origin
from telos.workspace.git.repository import Git

# The groups leave out any login. Characters that YAML, a shell or a CI service would interpret do not match.
_REMOTE = re.compile(r"(?:(https://)(?:[^/]*@)?|(ssh://(?:[\w.-]+@)?))([\w.:-]+/[\w.~%+/-]+@[0-9a-f]{40})", re.ASCII)
_UNSET = "it fails until you set the CI variable TELOS_SOURCE to"


def own_source() -> tuple[str, str]:
    """URL@COMMIT, or nothing if no other machine can reach it, with a note that says which."""
    match own_origin():
        case {"subdirectory": _}:
            pass
        case {"url": url, "vcs_info": {"vcs": "git", "commit_id": commit}}:
            return _noted(str(url), commit)
        case {"dir_info": _} if (clone := _clone()) and (commit := clone.maybe("rev-parse", "HEAD")):
            return _of_clone(clone, commit)
    return "", f"{_UNSET} URL@COMMIT, a git repository of telos that you trust"


def _clone() -> Git | None:
    folder = Path(own_folder())
    try:
        if folder.is_dir() and (git := Git.discover(folder)).root == folder.resolve():
            return git
    except Invalid:
        return None
    return None


def _of_clone(clone: Git, commit: str) -> tuple[str, str]:
    """A runner has no SSH key of the user's, so the remote is named by its web address."""
    holding = clone.maybe("for-each-ref", "--contains", commit, "--format=%(refname:lstrip=2)", "refs/remotes") or ""
    remotes = [branch.partition("/")[0] for branch in holding.split()]
    remote = next((name for name in ("origin", *remotes) if name in remotes), "origin")
    url = clone.maybe("remote", "get-url", remote) or ""
    url = re.sub(r"^(?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/])", r"https://\1/", url)
    source, note = _noted(url, commit)
    if source and not remotes:
        note += f"; push that commit from {clone.root} first"
    return source, note


def _noted(url: str, commit: str) -> tuple[str, str]:
    match = _REMOTE.fullmatch(f"{url}@{commit}")
    if match is None:
        return "", f"{_UNSET} URL@{commit}, where URL is a git repository that holds that commit of telos"
    source = "".join(filter(None, match.groups()))
    return source, f"it installs telos from {source}, which the runner must be able to fetch"
