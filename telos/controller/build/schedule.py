"""Builds a plan's tasks. Each starts the moment that its parents settle."""

import queue
import threading
from collections import defaultdict, deque

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.ledger.events import Failed
from telos.gate.verdict import Finding
from telos.workspace.git.objects import item_of

from .leases import BUILDER, Lease, Taken
from .plan_build import PlanBuild
from .task_build import Output, TaskBuild
from .workers import work


class _Backlog:
    """The tasks that are not settled yet. `ready` holds those whose parents all are."""

    def __init__(self, plan_build: PlanBuild) -> None:
        self.ready: deque[str] = deque()
        self._waits_for: dict[str, set[str]] = {}
        self._children: dict[str, list[str]] = defaultdict(list)
        for name, node in plan_build.nodes.items():
            if name in plan_build.settled:
                continue
            parents = set(node.parents) - plan_build.settled.keys()
            self._waits_for[name] = parents
            for parent in parents:
                self._children[parent].append(name)
            if not parents:
                self.ready.append(name)

    def mark_settled(self, name: str) -> None:
        for child in self._children[name]:
            self._waits_for[child].remove(name)
            if not self._waits_for[child]:
                self.ready.append(child)


def build_tasks(plan_build: PlanBuild, worker: str | None, jobs: int) -> list[Finding]:
    """Returns why tasks failed. `jobs` limits the tasks built at once. The harness limits the tests that run."""
    backlog = _Backlog(plan_build)
    ended: queue.SimpleQueue[tuple[str, list[Finding] | BaseException]] = queue.SimpleQueue()

    def build(name: str) -> None:
        try:
            ended.put((name, build_task(Lease(plan_build, plan_build.nodes[name], BUILDER), worker)))
        except BaseException as error:
            ended.put((name, error))

    findings: list[Finding] = []
    errors: list[BaseException] = []
    running = 0
    while running or (backlog.ready and not errors):
        while backlog.ready and running < jobs and not errors:
            threading.Thread(target=build, args=(backlog.ready.popleft(),), daemon=True).start()
            running += 1
        name, result = ended.get()
        running -= 1
        if isinstance(result, BaseException):
            errors.append(result)
        else:
            findings += result
        if name in plan_build.settled:
            backlog.mark_settled(name)
    if errors:
        raise errors[0]
    return sorted(findings, key=lambda finding: finding.task or "")


def build_task(lease: Lease, worker: str | None, seat: str | None = None) -> list[Finding]:
    """Claims the task and attempts it until it settles or may not be tried again. Returns why it did not settle."""
    plan_build = lease.plan_build
    node = lease.node
    project = plan_build.run.project
    subject = f"task {node.task.id}"
    task_build = None
    try:
        while node.task.id not in plan_build.settled:
            failures = plan_build.failures(node)
            if plan_build.is_spent(node) or (task_build and failures[-1].code == Code.WORKER_GAVE_UP):
                project.progress(subject, "failed", True)
                return _reasons_for_failing(plan_build, failures)
            lease.take()
            task_build = task_build or TaskBuild(plan_build, node)
            attempt = f"attempt {len(failures) + 1} of {project.policy.build.attempts}"
            if failures:
                attempt += f", since {plan_build.log_of(failures[-1]).findings[0].message[:200]}"
            project.progress(subject, attempt, False)
            output = _earlier_work(task_build) or work(task_build, worker, len(failures) + 1, seat)
            if vacuous := task_build.vacuous():
                project.progress(subject, "has no proof", True)
                return vacuous
            project.progress(subject, "testing", False)
            task_build.submit(task_build.formatted(output), lease.record)
    except Taken as error:
        if node.task.id not in plan_build.settled:
            return [
                Finding(
                    Code.RUN_BUSY, error.message, "run this again once it is submitted or its lease ends", node.task.id
                )
            ]
    finally:
        if task_build:
            task_build.wait()
            lease.release()
    project.progress(subject, "settled", True)
    return []


def _reasons_for_failing(plan_build: PlanBuild, failures: list[Failed]) -> list[Finding]:
    """The findings of the last attempt. If the worker gave up, those of the failure that led to it follow."""
    log = plan_build.log_of(failures[-1])
    findings = list(log.findings)
    if log.dropped:
        dropped = f" (dropped, as not declared: {', '.join(log.dropped[:10])})"
        findings[0] = replace(findings[0], message=findings[0].message + dropped)
    tested = [failure for failure in failures if failure.code != Code.WORKER_GAVE_UP]
    if tested and failures[-1].code == Code.WORKER_GAVE_UP:
        findings += plan_build.log_of(tested[-1]).findings
    return findings


def _earlier_work(task_build: TaskBuild) -> Output | None:
    """A task that settled once, and is asked for the same thing again, first tries the work that it has."""
    run = task_build.plan_build.run
    task = task_build.task
    objects = task_build.project.objects
    last_failure = max((seq for seq, _ in run.history.failures.get(task.id, ())), default=0)
    seq, settled = task_build.plan_build.earlier.get(task.id, (0, None))
    if settled is None or seq < last_failure:
        return None
    plan = run.journal.plan(next(planned.plan for at, planned in reversed(run.history.plans) if at < seq))
    was = next(other for other in plan.tasks if other.id == task.id)
    is_in_place = all(objects.find(task_build.tree, a.path) == item_of(a.before) for a in settled.artifacts)
    if not is_in_place or (was.requirements, was.writes) != (task.requirements, task.writes):
        return None
    return Output(settled.worker, {artifact.path: item_of(artifact.after) for artifact in settled.artifacts})
