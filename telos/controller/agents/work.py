"""`work`: a standing worker keeps claiming and building what its seat may do."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from telos.controller.build.leases import Lease, live_lease
from telos.controller.build.plan_build import PlanBuild
from telos.controller.build.schedule import build_task
from telos.gate.authority import denial
from telos.gate.codes import Code
from telos.gate.errors import Invalid, Refused
from telos.gate.ledger.events import Claimed
from telos.gate.verdict import Finding, TaskStatus, Verdict, status_of
from telos.merkle_dag.plan import Node
from telos.verifier.opening import Where, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress
from telos.workspace.git.repository import Git
from telos.workspace.storage.store import Store

from .task import joined, list_tasks

_POLL_SECONDS = 2
# A lease is renewed before each attempt, and must outlast the worker and the tests.
_LEASE_SECONDS = 3 * 3600


@as_verdict
def work(
    seat: str,
    *,
    worker: str | None = None,
    once: bool = False,
    per_hour: int = 60,
    idle: float = 60,
    host_ports: Sequence[int] = (),
    where: Where = ".",
    progress: Progress = silent,
) -> Verdict:
    """Stops after one pass with `once`, or after `idle` seconds in which it could do nothing."""
    tried: dict[tuple[str, str], list[Finding]] = {}
    busy_at = time.monotonic()
    while True:
        before = len(tried)
        room = per_hour - _in_the_last_hour(where, seat)
        for run in dict.fromkeys(task.run for task in list_tasks(where=where) if task.state == "claimable"):
            left = room - (len(tried) - before)
            for task, findings in _pass(where, run, seat, worker, left, set(tried), progress, host_ports):
                tried[run, task] = findings
        newly_tried = len(tried) - before
        if newly_tried:
            busy_at = time.monotonic()
        if once or time.monotonic() - busy_at >= idle:
            break
        if not newly_tried:
            time.sleep(min(idle, _POLL_SECONDS))
    notes = []
    if room <= newly_tried:
        notes.append(f"{seat} has reached its limit of {per_hour} tasks in an hour")
    return _summary(tried, notes)


def _summary(tried: dict[tuple[str, str], list[Finding]], notes: list[str]) -> Verdict:
    """`tried` holds the findings of each task that was attempted, by its run and its id."""
    tasks = []
    findings = []
    for (_, task), own in tried.items():
        findings += own
        if own:
            tasks.append(TaskStatus(task, "failed"))
        else:
            tasks.append(TaskStatus(task, "settled"))
    runs = dict.fromkeys(run for run, _ in tried)
    notes = [*notes, *(f"`telos build --run {run}` finishes that run" for run in runs)]
    status = None
    if findings:
        status = status_of(findings)
    return Verdict(
        merge_status=status,
        tasks=tuple(tasks),
        findings=tuple(findings),
        notes=tuple(notes or ["there was nothing to do"]),
    )


def _in_the_last_hour(where: Where, seat: str) -> int:
    """Counted from the ledgers, so that the limit holds across passes of cron."""
    histories = [journal.history for journal in Store.of(Git.discover(Path(where))).journals()]
    return len({
        (history.run, event.task)
        for history in histories
        for _, at, event in history.records
        if isinstance(event, Claimed) and event.holder == seat and at > time.time() - 3600
    })  # fmt: skip


def _pass(
    where: Where,
    run: str,
    seat: str,
    worker: str | None,
    room: int,
    tried: set[tuple[str, str]],
    progress: Progress,
    host_ports: Sequence[int],
) -> Iterator[tuple[str, list[Finding]]]:
    """Builds up to `room` tasks of one run, and yields each task's id with the reasons why it failed."""
    try:
        with joined(where, run, seat, host_ports) as opened:
            plan_build = PlanBuild(opened)
            opened.project.progress = progress
            settings = opened.project.policy.seat(seat)
            if not worker and (settings is None or settings.provider == "rules"):
                raise Invalid(
                    Code.USAGE,
                    repr(seat),
                    ["the policy has no such seat that can build"],
                    "add it, or pass `--worker CMD`",
                )
            for node in plan_build.plan.nodes:
                if not _may_take(plan_build, node, seat) or room <= 0 or (run, node.task.id) in tried:
                    continue
                findings = build_task(Lease(plan_build, node, seat, _LEASE_SECONDS), worker, seat)
                if not any(finding.code == Code.RUN_BUSY for finding in findings):
                    room -= 1
                    yield node.task.id, findings
    except Refused as error:
        # One run that cannot be worked on must not stop the others. A halt stops them all.
        if error.code == Code.HALTED:
            raise
        progress(f"run {run}", error.message, True)


def _may_take(plan_build: PlanBuild, node: Node, seat: str) -> bool:
    """Whether the task is ready and free, and the seat is allowed to build it."""
    run = plan_build.run
    task = node.task
    with plan_build.current():
        is_open = task.id not in plan_build.settled and plan_build.settled.keys() >= set(node.parents)
        is_free = is_open and not live_lease(run.journal, task.id) and not plan_build.is_spent(node)
    # A task that this seat has given up on is left for another worker.
    gave_up = any(f.code == Code.WORKER_GAVE_UP and f.worker == seat for f in plan_build.failures(node))
    return is_free and not gave_up and not denial(run.project.policy, seat, "build", task.writes, time.time())
