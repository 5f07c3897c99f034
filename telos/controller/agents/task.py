"""`task …`: outside agents take work from a run, under the same leases, tests and ledger as a build."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from telos.controller import runs
from telos.controller.build.leases import Lease, live_lease
from telos.controller.build.plan_build import PlanBuild
from telos.controller.build.task_build import TaskBuild
from telos.controller.build.workers import output_in
from telos.gate.authority import AUTHOR, denial
from telos.gate.codes import Code
from telos.gate.decide import decide
from telos.gate.errors import Invalid, Refused
from telos.gate.ledger.events import Asked, Failed, Settled
from telos.gate.verdict import Finding, Verdict
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import digest, short
from telos.proposal.run import OpenRun
from telos.verifier.opening import Where, controller_keys, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.workspace.git.checkout import check_out
from telos.workspace.git.repository import Git
from telos.workspace.storage.home import cache_folder, remove, write_whole
from telos.workspace.storage.keys import redacted
from telos.workspace.storage.store import Journal, Store

_LONGEST_LEASE = 7 * 24 * 60


class Claim(Verdict, frozen=True, kw_only=True):
    """`checkout` is the folder to work in, and `until` is when the lease ends, in seconds since 1970."""

    task: str
    checkout: str
    brief: str
    until: float | None


class Listed(msgspec.Struct, frozen=True):
    run: str
    id: str
    state: Literal["claimable", "claimed", "waiting", "settled"]
    team: str
    writes: tuple[str, ...]
    holder: str | None
    until: float | None


def list_tasks(run: str | None = None, *, where: Where = ".") -> list[Listed]:
    """The tasks of one run, or of every run that is authorized and not yet closed."""
    store = Store.of(Git.discover(Path(where)))
    if run:
        return list(_tasks_of(store.journal(run)))
    listed: list[Listed] = []
    for journal in store.journals():
        if journal.history.decision == "authorized" and not journal.history.closed:
            listed += _tasks_of(journal)
    return listed


def _tasks_of(journal: Journal) -> Iterator[Listed]:
    history = journal.history
    if history.planned is None:
        return
    plan = journal.plan(history.planned.plan)
    if plan.is_from_diff:
        return
    states = {task.id: task.state for task in history.task_states(plan)}
    for node in plan.nodes:
        task = node.task
        row = Listed(history.run, task.id, "waiting", task.team, task.writes, None, None)
        if states[task.id] == "settled":
            row = msgspec.structs.replace(row, state="settled")
        elif lease := live_lease(journal, task.id):
            row = msgspec.structs.replace(row, state="claimed", holder=lease.holder, until=lease.until)
        elif history.decision == "authorized" and all(states[parent] == "settled" for parent in node.parents):
            row = msgspec.structs.replace(row, state="claimable")
        yield row


@contextmanager
def joined(where: Where, run: str, holder: str, host_ports: Sequence[int] = ()) -> Iterator[OpenRun]:
    """A run that `holder` may work on. The decision is derived again, and not taken from the record."""
    if not re.fullmatch(r"[A-Za-z0-9][\w.@-]{0,79}", holder) or holder == AUTHOR:
        raise Invalid(
            Code.USAGE, "--as", [f"{holder!r} cannot be an agent's name"], "use letters, digits, dots and hyphens"
        )
    journal = Store.of(Git.discover(Path(where))).journal(run)
    with open_project(where, runs.settings(journal).get("base"), silent, writes=True, host_ports=host_ports) as project:
        opened = runs.attach(project, journal, controller_keys(project))
        history = opened.history
        if (
            history.planned is None
            or opened.plan.is_from_diff
            or decide(opened.council, opened.people).decision != "authorized"
        ):
            raise Refused(
                Code.NOT_AUTHORIZED,
                "the run has no authorized plan to build",
                f"run `telos propose --run {history.run}`",
            )
        yield opened


@contextmanager
def _leased(
    where: Where, run: str, task: str, holder: str, minutes: float = 0, host_ports: Sequence[int] = ()
) -> Iterator[Lease]:
    with joined(where, run, holder, host_ports) as opened:
        plan_build = PlanBuild(opened)
        if task not in plan_build.nodes:
            raise Invalid(Code.USAGE, repr(task), ["the run has no such task"], f"`telos task list {run}` lists them")
        yield Lease(plan_build, plan_build.nodes[task], holder, minutes * 60)


def require_grant(lease: Lease) -> None:
    if cause := denial(lease.plan_build.run.project.policy, lease.holder, "build", lease.node.task.writes, time.time()):
        raise Refused(Code.NOT_AUTHORIZED, cause, "have an owner add a grant to telos.toml")


def _claim_folder(lease: Lease) -> Path:
    """The folder of a claim's checkout. It is kept until the task settles. A new parent tree gives a new folder."""
    plan_build = lease.plan_build
    task = lease.node.task
    name = f"{task.id}-{short(digest('cache', [lease.holder, plan_build.tree_for(task)]))}"
    return cache_folder() / "claims" / plan_build.run.history.run / name


def _outcome(lease: Lease, findings: list[Finding], *notes: str) -> Verdict:
    history = lease.plan_build.run.history
    plan = lease.plan_build.plan
    own = tuple(state for state in history.task_states(plan) if state.id == lease.node.task.id)
    verdict = Verdict(merge_status=None, run=history.run, plan_hash=plan.hash, tasks=own, notes=notes)
    if findings:
        return msgspec.structs.replace(verdict, merge_status="blocked", findings=tuple(findings))
    return verdict


@as_verdict
def claim(run: str, task: str, holder: str, *, minutes: float = 60, where: Where = ".") -> Verdict:
    """Gives a `Claim`. To claim again under the same name renews the lease, and leaves the checkout as it is."""
    if not 0 < minutes <= _LONGEST_LEASE:
        raise Invalid(Code.USAGE, "--minutes", [f"it must be above 0 and at most {_LONGEST_LEASE}"], "leave it out")
    with _leased(where, run, task, holder, minutes) as lease:
        require_grant(lease)
        until = lease.take()
        plan_build = lease.plan_build
        folder = _claim_folder(lease)
        if not (folder / "made").exists():
            remove(folder)
            objects = plan_build.run.project.objects
            check_out(
                objects,
                plan_build.tree_for(lease.node.task),
                folder / "checkout",
            )
            write_whole(folder / "made", b"")
        fields = msgspec.structs.asdict(_outcome(lease, []))
        return Claim(
            **fields,
            task=task,
            checkout=str(folder / "checkout"),
            brief=redacted(plan_build.brief(lease.node, holder)),
            until=until,
        )


@as_verdict
def submit(run: str, task: str, holder: str, *, host_ports: Sequence[int] = (), where: Where = ".") -> Verdict:
    """Settles the task if its tests pass. If not, the claim and the checkout are kept while attempts remain."""
    with _leased(where, run, task, holder, host_ports=host_ports) as lease:
        plan_build = lease.plan_build
        plan_build.run.project.require_running()
        require_grant(lease)
        lease.require()
        folder = _claim_folder(lease)
        task_build = TaskBuild(plan_build, lease.node)

        def record_unless_vacuous(event: Settled | Failed) -> None:
            if not task_build.vacuous():
                lease.record(event)

        try:
            if not (folder / "made").exists():
                raise Refused(
                    Code.STALE_LINEAGE, "the claim's checkout is gone, or its parents were rebuilt", "claim it again"
                )
            output = output_in(task_build, holder, folder / "checkout", (folder / "made").stat().st_mtime_ns)
            findings = task_build.submit(task_build.formatted(output), record_unless_vacuous)
            findings = task_build.vacuous() or findings
        finally:
            task_build.wait()
        notes = []
        if output.dropped:
            notes.append(f"dropped, as not declared: {', '.join(output.dropped[:30])}")
        if not findings:
            remove(folder)
            notes.append(f"the task {task} is settled")
        elif plan_build.is_spent(lease.node):
            lease.release()
            notes.append("that was its last attempt, so the claim has ended")
        verdict = _outcome(lease, findings, *notes)
        runs.raise_requests(plan_build.run.project, verdict)
        return verdict


@as_verdict
def release(run: str, task: str, holder: str, *, where: Where = ".") -> Verdict:
    with _leased(where, run, task, holder) as lease:
        if not lease.release():
            lease.require()
        return _outcome(lease, [], f"the task {task} is released")


@as_verdict
def ask(run: str, task: str, holder: str, text: str, *, where: Where = ".") -> Verdict:
    """Raises a request. The answer is in the brief of the task's next claim."""
    if not 0 < len(text.strip()) <= limits.QUESTION_CHARS:
        problem = f"it must have 1 to {limits.QUESTION_CHARS} characters"
        raise Invalid(Code.USAGE, "the question", [problem], "put it briefly")
    with _leased(where, run, task, holder) as lease:
        lease.require()
        opened = lease.plan_build.run
        asked = Asked(task, holder, redacted(text).encode(errors="replace").decode())
        opened.append(asked)
        findings = list(
            opened.people.ask(asked.request(opened.history.run), f"{holder} has a question on the task {task}")
        )
        runs.raise_requests(opened.project, _outcome(lease, findings))
        return _outcome(
            lease, [], *(f"asked, as the request {f.request}; claim again to read the answer" for f in findings)
        )
