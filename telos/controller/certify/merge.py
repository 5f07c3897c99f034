"""`merge`: verifies the very commit that the base is to move to, then moves the local base branch there."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from telos.controller import runs
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.verdict import Verdict
from telos.verifier.change import Change
from telos.verifier.opening import Where, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress, Project
from telos.verifier.verify import judge
from telos.workspace.git import refs
from telos.workspace.git.branches import hand_over
from telos.workspace.git.fast_forward import advance, moved_meanwhile
from telos.workspace.git.merging import merged
from telos.workspace.git.repository import Git


@dataclass(frozen=True)
class _Base:
    """The local base branch, and what to merge into. `source` and `tip` are the remote's if the local branch lags."""

    name: str
    local: str | None
    source: str
    tip: str
    notes: tuple[str, ...] = ()


@as_verdict
def merge(
    branch: str,
    *,
    base: str | None = None,
    host_ports: Sequence[int] = (),
    where: Where = ".",
    progress: Progress = silent,
) -> Verdict:
    """Ready means merged. `merge_status` is null if the base has all of the branch already. Nothing is pushed."""
    onto = _base(Git.discover(Path(where)), base)
    with open_project(where, onto.source, progress, writes=True, host_ports=host_ports) as project:
        if project.base != onto.tip:
            raise moved_meanwhile(onto.name)
        project.base_name = onto.name
        project.require_running()
        commit = _result(project, branch)
        if commit is None:
            note = f"{onto.source.split('/', 2)[2]} has all of {branch} already, so nothing was moved"
            return Verdict(merge_status=None, branch=branch, notes=(note,))
        verdict = _judged(project, commit)
        if verdict.merge_status == "ready" and (fuller := _with_answers(project, commit, verdict)) != commit:
            commit = fuller
            verdict = _judged(project, fuller)
        verdict = replace(verdict, branch=branch, notes=(*onto.notes, *verdict.notes))
        if verdict.merge_status != "ready":
            runs.raise_requests(project, verdict)
            return verdict
        project.require_running()
        advance(hand_over(project.git, commit, project.base), onto.name, onto.local, commit, f"telos: merge {branch}")
        return replace(
            verdict, notes=(f"merged: {onto.name} is now at {commit[:12]}, and is not pushed", *verdict.notes)
        )


def _base(git: Git, given: str | None) -> _Base:
    named = refs.base_of(git, given)[0]
    full = git.maybe("rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", named)
    if full is None:
        full = f"refs/remotes/origin/{named}"
    if not full.startswith(("refs/heads/", "refs/remotes/")):
        raise Invalid(Code.USAGE, repr(named), ["it is no branch, so it cannot be moved"], "give `--base` a branch")
    if full.startswith("refs/heads/"):
        name = full.removeprefix("refs/heads/")
        remote = git.line("for-each-ref", "--format=%(upstream)", full)
        # A branch may track another that it was only cut from.
        if remote.split("/", 3)[3:] != [name]:
            remote = f"refs/remotes/origin/{name}"
    else:
        name = full.split("/", 3)[-1]
        remote = full
    ref = f"refs/heads/{name}"
    shown = remote.removeprefix("refs/remotes/")
    local = refs.commit_of(git, ref)
    theirs = refs.commit_of(git, remote)
    if local and (not theirs or _has(git, local, theirs)):
        return _Base(name, local, ref, local)
    if local and theirs and not _has(git, theirs, local):
        return _Base(name, local, ref, local, (f"{name} and {shown} have diverged; this is the merge into {name}",))
    return _Base(name, local, remote, refs.revision(git, remote), (f"this is the merge into {shown}, which is ahead",))


def _has(git: Git, commit: str, ancestor: str) -> bool:
    return git.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None


def _result(project: Project, branch: str) -> str | None:
    """The commit to judge, or None if the merge changes nothing. With conflicts it is the branch, which they block."""
    objects = project.objects
    head = refs.revision(project.git, branch)
    bases = refs.merge_bases(project.git, project.base, head)
    if head in bases:
        return None
    if project.base in bases:
        return head
    tree, conflicts = merged(objects, project.base, head)
    if conflicts:
        return head
    if tree == objects.tree_of(project.base):
        return None
    return objects.commit(tree, [project.base, head], f"Merge {branch} into {project.base_name}")


def _judged(project: Project, commit: str) -> Verdict:
    change = Change.of(project, commit)
    return judge(change, change.evidence, runs.clone_answers(project))


def _with_answers(project: Project, commit: str, verdict: Verdict) -> str:
    """Adds a commit with the answers that the verdict rests on, if only this clone has them."""
    objects = project.objects
    tree = objects.tree_of(commit)
    missing = runs.uncommitted_answers(project, tree, verdict)
    if not missing:
        return commit
    return objects.commit(objects.edited(tree, missing), [commit], "Add people's answers")
