"""`check`: judges a branch as `certify` would, with no signing key, and writes nothing."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from telos.gate.verdict import Verdict
from telos.verifier.opening import Where, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress
from telos.verifier.verify import disk_commit, left_out
from telos.workspace.git import refs
from telos.workspace.git.merging import uncommitted
from telos.workspace.git.repository import Git
from telos.workspace.threads import Background

from .pipeline import judge_work, rehearsal

if TYPE_CHECKING:
    from telos.connectors.hosts.protocol import Host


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
    worktree: bool = False,
    host: "Host | None" = None,
    asks_models: bool = True,
    fresh: bool = False,
    progress: Progress = silent,
) -> Verdict:
    """The judgment of `certify`, with no signing key and nothing written.

    `suite` is a shell line that runs the tests, and `setup` one that installs what they need. With `worktree`, the
    uncommitted and untracked files are judged too. With a `host`, its pull request is judged.
    """
    if host:
        base = base or host.base or refs.target_ref(Git.discover(Path(where)), host.target)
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
        if host:
            from .pull_request import judge_pull_request

            return replace(judge_pull_request(project, host, rev), run=None)
        if not fresh:
            project.harness.allow_shortcuts()

        def judged(commit: str) -> Verdict:
            verdict, _ = judge_work(*rehearsal(project), commit, None, reviewed=asks_models)
            return replace(verdict, run=None)

        head = refs.revision(project.git, rev or "HEAD")
        if rev:
            return judged(head)
        unsaved = Background(partial(uncommitted, project.git))
        has_no_commits = refs.merge_bases(project.git, project.base, head) == [head]
        notes = []
        if worktree:
            verdict = judged(disk_commit(project, with_untracked=True))
        elif has_no_commits and any(unsaved.result()):
            verdict = judged(disk_commit(project, with_untracked=True))
            notes = ["the branch has no commits of its own, so its uncommitted edits and untracked files were judged"]
        else:
            verdict = judged(head)
            notes = list(left_out(*unsaved.result()))
        return replace(verdict, branch=refs.current_branch(project.git), notes=(*verdict.notes, *notes))
