"""Starts a run from an idea or a plan, or resumes one. `build`, `propose` and the forges share this."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from telos.controller import runs
from telos.council import teams
from telos.gate.audit import audit
from telos.gate.codes import Code
from telos.gate.errors import Interrupted, Invalid
from telos.gate.requests import People
from telos.gate.review.packets import DOCUMENT, REQUEST
from telos.gate.verdict import Verdict, status_of
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.paths import pattern_problems
from telos.merkle_dag.plan import Plan
from telos.proposal.drafting import no_planner
from telos.proposal.frozen_files import formatted
from telos.proposal.held_out import PLAN_FILE
from telos.proposal.plans import load_plan, read_limited
from telos.verifier.change import Change
from telos.verifier.linting import Linting
from telos.verifier.opening import Where, controller_keys, open_project
from telos.verifier.project import Progress, Project
from telos.workspace.git import refs
from telos.workspace.git.repository import Git
from telos.workspace.storage.home import write_whole
from telos.workspace.storage.keys import redacted
from telos.workspace.storage.store import Journal, Store

from .answering import record_answer
from .pipeline import advance

JOBS = 8


@dataclass(frozen=True)
class Terms:
    """What is given with an idea or a plan. All of it is hashed into the run."""

    documents: Sequence[Where] = ()
    constraints: Sequence[str] = ()
    protected: Sequence[str] = ()


def start_or_resume(
    idea: str | None,
    plan: Where | None,
    run: str | None,
    terms: Terms,
    *,
    where: Where,
    base: str | None,
    progress: Progress,
    host_ports: Sequence[int],
    stop_at_decision: bool,
    worker: str | None = None,
    jobs: int = JOBS,
    executor: str | None = None,
    answer: str | None = None,
    follow_up: bool = False,
) -> Verdict:
    if [bool(idea and idea.strip()), bool(plan), bool(run)].count(True) != 1 or (run and terms != Terms()):
        remedy = "give one of an idea, `--plan FILE` and `--run RUN`. With no key, try `telos demo` or `telos check`"
        raise Invalid(Code.USAGE, "what to build", ["exactly one is needed"], remedy)
    if answer is not None and not run:
        raise Invalid(Code.USAGE, "--answer", ["it needs the run that asked"], "add `--run RUN`")
    if follow_up and run:
        raise Invalid(Code.USAGE, "--continue", ["it starts a new run"], "leave out `--continue` or `--run`")
    journal = None
    branch = None
    if run:
        journal = Store.of(Git.discover(Path(where))).journal(run)
        settings = runs.settings(journal)
        base = base or settings.get("base")
        worker = worker or settings.get("worker")
    with open_project(where, base, progress, writes=True, executor=executor, host_ports=host_ports) as project:
        if follow_up:
            branch = _built_branch(project)
        if journal is None:
            begun = _begin_from(project, idea, plan, terms)
            if isinstance(begun, Verdict):
                return begun
            journal = begun
        return carry_on(
            project, journal, base, worker, jobs, stop_at_decision=stop_at_decision, answer=answer, branch=branch
        )


def _built_branch(project: Project) -> str:
    """The branch that is checked out, for a follow-up to go on."""
    branch = refs.current_branch(project.git)
    if not branch or not Change.of(project, refs.revision(project.git, "HEAD")).evidence:
        problem = "no branch that telos built, and that is still to be merged, is checked out"
        raise Invalid(Code.USAGE, "--continue", [problem], "`git switch` to that branch, or leave out `--continue`")
    return branch


def _begin_from(project: Project, idea: str | None, plan: Where | None, terms: Terms) -> Journal | Verdict:
    head = refs.revision(project.git, "HEAD")
    if not plan:
        return begin(project, head, idea or "", _inputs(project, idea or "", terms), terms.protected)
    tree = project.code_of(head)
    loaded = formatted(Linting(project, []), tree, load_plan(project.objects, tree, Path(plan)))
    inputs = _inputs(project, loaded, terms)
    name = os.path.relpath(Path(plan).resolve(), project.git.root)
    if tracked := project.objects.files(tree).data(name):
        inputs[PLAN_FILE + name] = tracked
    return begin(project, head, loaded, inputs, terms.protected)


def begin(
    project: Project, head: str, subject: Plan | str, inputs: Mapping[str, bytes], protected: Sequence[str] = ()
) -> Journal | Verdict:
    """Opens a run. Work on top of commits that no run explains could never be ready, so nothing is spent on that."""
    keys = controller_keys(project)
    change = Change.of(project, head)
    project.require_running()
    facts = change.facts(change.evidence)
    if findings := tuple(audit(People(project.policy, facts.answers), change.evidence, facts)):
        note = f"HEAD differs from {project.base_name} in ways that are not certified, so nothing was started"
        return Verdict(merge_status=status_of(findings), findings=findings, notes=(note,))
    return runs.start(change, keys, head, subject, inputs, protected)


def carry_on(
    project: Project,
    journal: Journal,
    base: str | None,
    worker: str | None,
    jobs: int,
    *,
    stop_at_decision: bool,
    answer: str | None = None,
    branch: str | None = None,
) -> Verdict:
    """`branch` is the one that a new follow-up goes on."""
    with journal.exclusive():
        settings = {"branch": branch} | runs.settings(journal) | {"base": base, "worker": worker}
        write_whole(journal.folder / "settings", json.dumps(settings).encode())
        project.progress("run", journal.history.run, True)
        try:
            run = runs.attach(project, journal, controller_keys(project))
            if answer is not None:
                record_answer(run, answer)
            return advance(run, worker, jobs, stop_at_decision=stop_at_decision)
        except KeyboardInterrupt:
            raise Interrupted(journal.history.run) from None


def _inputs(project: Project, subject: Plan | str, terms: Terms) -> dict[str, bytes]:
    if problems := list(pattern_problems(tuple(terms.protected))):
        raise Invalid(Code.USAGE, "--protect", problems, "write patterns as in .gitignore")
    inputs = {}
    if isinstance(subject, str):
        if not teams.planners(project.policy):
            raise no_planner()
        inputs[REQUEST] = redacted(subject).encode(errors="replace")
        if redacted(subject) != subject:
            project.progress("request", "it holds what looks like a secret, which is masked for every seat", True)
    for path in map(Path, terms.documents):
        try:
            data = read_limited(path, limits.FROZEN_FILE_BYTES)
            if len(data) > limits.FROZEN_FILE_BYTES:
                raise Malformed(f"it is larger than the limit of {limits.FROZEN_FILE_BYTES:,} bytes")
        except Malformed as error:
            raise Invalid(Code.USAGE, str(path), error.problems, "give a text file") from None
        name = path.name
        if DOCUMENT + name in inputs:
            name = f"{name} ({len(inputs)})"
        inputs[DOCUMENT + name] = data
    if terms.constraints:
        inputs[DOCUMENT + "(constraints)"] = redacted("\n".join(terms.constraints)).encode(errors="replace")
    return inputs
