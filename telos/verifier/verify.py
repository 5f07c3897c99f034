"""`verify`: judges the evidence on a branch, with no secret and without writing to the repository."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import msgspec

from telos.gate.audit import audit
from telos.gate.done import done
from telos.gate.errors import Unavailable
from telos.gate.ledger.evidence import Evidence, in_order
from telos.gate.requests import Answer, People
from telos.gate.verdict import Verdict, finding_of
from telos.gate.wording import some_of
from telos.workspace.git import refs
from telos.workspace.git.merging import tree_on_disk, uncommitted
from telos.workspace.threads import Background

from .change import Change
from .opening import Where, open_project, silent
from .outcome import as_verdict
from .project import Progress, Project
from .testing.gather import tested
from .testing.remembering import remembered
from .testing.reporting import StoppedEarly


@as_verdict
def verify(
    where: Where = ".",
    *,
    base: str | None = None,
    rev: str | None = None,
    executor: str | None = None,
    host_ports: Sequence[int] = (),
    progress: Progress = silent,
) -> Verdict:
    """Judges the tracked files as they are on disk, or the commit `rev`, against `base`. Always runs the tests."""
    with open_project(where, base, progress, writes=False, executor=executor, host_ports=host_ports) as project:
        if rev:
            return judge(*_read(project, refs.revision(project.git, rev)))
        head = refs.revision(project.git, "HEAD")
        # The disk usually holds HEAD, so that is read while the files and the sandbox are being looked at.
        reading = Background(partial(_read, project, head))
        on_disk = Background(partial(disk_commit, project))
        unsaved = Background(partial(uncommitted, project.git))
        for background in (Background(project.harness.prove_sandbox), reading, on_disk):
            background.wait()
        if on_disk.result() == head:
            verdict = judge(*reading.result())
        else:
            verdict = judge(*_read(project, on_disk.result()))
        _, untracked = unsaved.result()
        notes = (*verdict.notes, *left_out([], untracked))
        return msgspec.structs.replace(verdict, branch=refs.current_branch(project.git), notes=notes)


def left_out(edited: Sequence[str], untracked: Sequence[str]) -> Iterator[str]:
    """Names what is on the disk and was not judged."""
    for kind, paths in (("uncommitted edits", edited), ("untracked files", untracked)):
        if paths:
            yield f"{kind} were not judged, so commit them first if they belong to the change: {some_of(paths)}"


def _read(project: Project, commit: str) -> tuple[Change, list[Evidence]]:
    change = Change.of(project, commit)
    return change, change.evidence


def disk_commit(project: Project, *, with_untracked: bool = False) -> str:
    """HEAD, or a commit on top of it that holds the edits on disk."""
    head = refs.revision(project.git, "HEAD")
    tree = tree_on_disk(project.objects, project.harness.folder(), head, with_untracked=with_untracked)
    if tree == project.objects.tree_of(head):
        return head
    return project.objects.commit(tree, [head], "Uncommitted edits")


def judge(change: Change, evidence: Sequence[Evidence], own_answers: Sequence[Answer] = ()) -> Verdict:
    """Code whose evidence already fails is not run."""
    project = change.project
    facts = change.facts(evidence, own_answers)
    if facts.files and not any(audit(People(project.policy, facts.answers), evidence, facts, quick=True)):
        try:
            project.progress("tests", "running on the merge with the base", False)
            runs = in_order(evidence)
            results, _ = remembered(
                project, change.judged, runs, None, lambda: (tested(project, change.judged, runs, is_shown=True), [])
            )
            facts = replace(facts, tested=results)
        except StoppedEarly as stop:
            return stop.verdict
        except Unavailable as error:
            facts = replace(facts, faults=[finding_of(error)])
    return done(project.policy, evidence, facts)
