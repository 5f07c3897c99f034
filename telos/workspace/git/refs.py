"""Turns the names that people give into commits."""

import json
import os
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.errors import Invalid, Unavailable

from .repository import Git

FETCH = (
    "fetch the history: `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'` (in CI, `fetch-depth: 0`)"
)
_USUAL = ("main", "master", "trunk", "develop")
_KINDS = ("refs/heads/", "refs/tags/", "refs/remotes/")
_LOCAL = "refs/heads/"
_ORIGIN = "refs/remotes/origin/"


def _existing(git: Git, *names: str) -> dict[str, tuple[str, str]]:
    """For each ref that exists: its object, and the ref that it points to if it is symbolic."""
    rows = git.line("for-each-ref", "--format=%(refname) %(objectname) %(symref) .", *names).splitlines()
    return {name: (target, link) for name, target, link, _ in (row.split(" ") for row in rows) if name in names}


def commit_of(git: Git, name: str) -> str | None:
    """Refuses a name that could mean two things, since whoever can push a tag could then choose the meaning."""
    stem = name.split("~")[0].split("^")[0]
    meanings = {}
    if name != "HEAD":
        meanings = _existing(git, *(kind + stem for kind in _KINDS))
    if len(meanings) > 1:
        raise Invalid(
            Code.USAGE, repr(name), [f"it is ambiguous: it names {' and '.join(meanings)}"], "give one of those in full"
        )
    return git.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", name + "^{commit}")


def revision(git: Git, name: str) -> str:
    if commit := commit_of(git, name):
        return commit
    if name == "HEAD":
        raise Unavailable(Code.HISTORY_UNAVAILABLE, "the repository has no commit yet", "run `telos init`, then commit")
    raise Invalid(Code.USAGE, repr(name), ["it names no commit"], "give a branch, a tag or a commit's id")


def is_shallow(git: Git) -> bool:
    return (git.common_dir / "shallow").exists()


def current_branch(git: Git) -> str | None:
    ref = git.maybe("symbolic-ref", "--quiet", "HEAD")
    if not ref:
        return None
    return ref.removeprefix("refs/heads/")


def base_of(git: Git, name: str | None) -> tuple[str, str]:
    """The base's name and tip: as given, else the pull request's target in CI, else the default branch."""
    if name:
        if commit := commit_of(git, name) or commit_of(git, f"refs/remotes/origin/{name}"):
            return name, commit
        if is_shallow(git):
            raise Unavailable(Code.HISTORY_UNAVAILABLE, f"this shallow clone does not have {name}", FETCH)
        return name, revision(git, name)
    if target := _target_in_ci():
        refs = (f"refs/remotes/origin/{target}", f"refs/heads/{target}")
        found = _existing(git, *refs)
        if ref := next((ref for ref in refs if ref in found), None):
            return target, found[ref][0]
        raise Unavailable(Code.HISTORY_UNAVAILABLE, f"the pull request's target, {target}, was not fetched", FETCH)
    return _default_branch(git)


def target_ref(git: Git, target: str) -> str:
    """origin's branch of that name if it is here, since a fork's branch may have been checked out under it."""
    if _existing(git, _ORIGIN + target):
        return _ORIGIN + target
    return target


def _target_in_ci() -> str:
    names = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "BITBUCKET_PR_DESTINATION_BRANCH")
    target = next(filter(None, map(os.environ.get, names)), "")
    if not target and os.environ.get("GITHUB_EVENT_NAME") == "merge_group":
        target = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["merge_group"]["base_ref"]
    return target.removeprefix("refs/heads/")


def _default_branch(git: Git) -> tuple[str, str]:
    """The default branch's name and tip. The tip is origin's where the local branch is only behind it."""
    usual_refs = [place + name for name in _USUAL for place in (_LOCAL, _ORIGIN)]
    found = _existing(git, _ORIGIN + "HEAD", *usual_refs)
    name = _default_name(git, found)
    refs = (_LOCAL + name, _ORIGIN + name)
    if name not in _USUAL:
        found |= _existing(git, *refs)
    tips = [found[ref][0] for ref in refs if ref in found]
    is_behind = tips[0] != tips[-1] and git.maybe("merge-base", "--is-ancestor", tips[0], tips[-1]) is not None
    if is_behind:
        return name, tips[-1]
    return name, tips[0]


def _default_name(git: Git, found: dict[str, tuple[str, str]]) -> str:
    """The branch that origin's HEAD names, else the first with a usual name, else the only branch."""
    usual = [name for name in _USUAL if _LOCAL + name in found or _ORIGIN + name in found]
    _, pointed_at = found.get(_ORIGIN + "HEAD", ("", ""))
    remote = pointed_at.removeprefix(_ORIGIN)
    if remote in usual or (remote and _is_default(git, remote, has_usual=bool(usual))):
        return remote
    if usual:
        return usual[0]
    return _only_branch(git)


def _only_branch(git: Git) -> str:
    branches = git.line("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()
    names = [name for name in branches if not name.startswith("telos/")]
    if len(names) == 1 and not git.maybe("remote"):
        return names[0]
    # This raises a more helpful error in a repository that has no commit yet.
    revision(git, "HEAD")
    raise Unavailable(Code.HISTORY_UNAVAILABLE, "no default branch was found", f"name it with `--base`, or {FETCH}")


def _is_default(git: Git, pointed_at: str, *, has_usual: bool) -> bool:
    """Whether origin's HEAD can be believed.

    In a clone of one branch, or of a local folder, it names the branch that was cloned, which may be the change itself.
    """
    url, fetched = (git.maybe("config", f"remote.origin.{key}") or "" for key in ("url", "fetch"))
    is_local = url.startswith("file:") or ":" not in url
    return "*" in fetched and not pointed_at.startswith("telos/") and not (is_local and has_usual)


def merge_bases(git: Git, base: str, head: str) -> list[str]:
    if base == head:
        return [base]
    if found := (git.maybe("merge-base", "--all", base, head) or "").split():
        return found
    remedy = "name the branch that this one came from with `--base`"
    if is_shallow(git):
        remedy = FETCH
    raise Unavailable(Code.HISTORY_UNAVAILABLE, "the change and the base have no commit in common here", remedy)
