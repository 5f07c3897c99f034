"""`check`: judges a branch as `certify` would, with no signing key, and writes nothing."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from telos.gate.verdict import Verdict
from telos.verifier.opening import Where, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress
from telos.verifier.verify import disk_commit, left_out
from telos.workspace.git import refs
from telos.workspace.git.merging import uncommitted
from telos.workspace.threads import Background

from .pipeline import judge_work, rehearsal


@as_verdict
def check(
    where: Where = ".",
    *,
    base: str | None = None,
    rev: str | None = None,
    executor: str | None = None,
    host_ports: Sequence[int] = (),
    suite: str | None = None,
    setup: str | None = None,
    fresh: bool = False,
    progress: Progress = silent,
) -> Verdict:
    """The judgment of `certify`, with no signing key and nothing written.

    `suite` is a shell line that runs the tests, and `setup` one that installs what they need.
    """
    with open_project(
        where,
        base,
        progress,
        writes=False,
        needs_policy=False,
        executor=executor,
        host_ports=host_ports,
        suite=suite,
        setup=setup,
    ) as project:
        if not fresh:
            project.harness.allow_shortcuts()
        head = refs.revision(project.git, rev or "HEAD")
        if rev:
            verdict, _ = judge_work(*rehearsal(project), head, None)
            return replace(verdict, run=None)
        unsaved = Background(partial(uncommitted, project.git))
        has_no_commits = refs.merge_bases(project.git, project.base, head) == [head]
        if has_no_commits and any(unsaved.result()):
            verdict, _ = judge_work(*rehearsal(project), disk_commit(project, with_untracked=True), None)
            notes = ["the branch has no commits of its own, so its uncommitted edits and untracked files were judged"]
        else:
            verdict, _ = judge_work(*rehearsal(project), head, None)
            notes = list(left_out(*unsaved.result()))
        return replace(verdict, run=None, branch=refs.current_branch(project.git), notes=(*verdict.notes, *notes))
