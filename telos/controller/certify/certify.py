"""`certify`: judges the commits that no run explains, and commits the evidence on top of them."""

from collections.abc import Sequence

from msgspec.structs import replace

from telos.controller import runs
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.verdict import Verdict, status_of
from telos.verifier.opening import Where, controller_keys, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress, Project
from telos.verifier.verify import left_out
from telos.workspace.git import refs
from telos.workspace.git.branches import commit_on
from telos.workspace.git.merging import uncommitted

from .pipeline import judge_work


@as_verdict
def certify(
    where: Where = ".",
    *,
    base: str | None = None,
    goal: str | None = None,
    rev: str | None = None,
    out: Where | None = None,
    executor: str | None = None,
    host_ports: Sequence[int] = (),
    fresh: bool = False,
    progress: Progress = silent,
) -> Verdict:
    """Takes the commits that no run explains through the pipeline, and commits the evidence on top.

    With `rev` and `out`, it judges that commit without checking it out, commits nothing, and writes a bundle.
    """
    if rev and not out:
        raise Invalid(
            Code.USAGE, "--rev", ["it commits nothing, so the evidence needs somewhere to go"], "add `--out FILE`"
        )
    with open_project(where, base, progress, writes=True, executor=executor, host_ports=host_ports) as project:
        if not fresh:
            project.harness.allow_shortcuts()
        if out:
            return _certify_aside(project, refs.revision(project.git, rev or "HEAD"), goal, out)
        head = refs.revision(project.git, "HEAD")
        branch = refs.current_branch(project.git)
        verdict, run = judge_work(project, controller_keys(project), head, goal)
        if run and run.history.closed:
            commit_on(
                project.objects,
                branch,
                head,
                runs.evidence_files(run, verdict),
                f"Certify: {run.history.opened.title[:60]}\n\nTelos-Run: {verdict.run}",
            )
        elif missing := runs.uncommitted_answers(project, project.objects.tree_of(head), verdict):
            commit_on(project.objects, branch, head, missing, "Add people's answers")
        verdict = replace(verdict, branch=branch, notes=(*verdict.notes, *left_out(*uncommitted(project.git))))
        runs.raise_requests(project, verdict)
        return verdict


def _certify_aside(project: Project, head: str, goal: str | None, out: Where) -> Verdict:
    from telos.controller.history.export import export

    verdict, _ = judge_work(project, controller_keys(project), head, goal)
    if verdict.run is None or not project.store.run_folder(verdict.run):
        return replace(verdict, notes=(*verdict.notes, "no run was made, so there is no bundle"))
    written = export(verdict.run, out, where=project.git.root)
    findings = (*verdict.findings, *written.findings)
    return replace(verdict, merge_status=status_of(findings), findings=findings, notes=(*verdict.notes, *written.notes))
