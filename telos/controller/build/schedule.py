"""Builds a plan's tasks. Each starts the moment that its parents settle."""

import queue
import threading
from collections import defaultdict, deque

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.verdict import Finding
from telos.workspace.git.objects import item_of

from .leases import BUILDER, Lease, Taken
from .plan_build import PlanBuild
from .task_build import Output, TaskBuild
from .workers import work


def build_tasks(plan_build: PlanBuild, worker: str | None, jobs: int) -> list[Finding]:
    """Returns why tasks failed. `jobs` limits the tasks in hand; the lab alone limits the tests that run."""
    waiting = {
        n.task.id: set(n.parents) - plan_build.settled.keys()
        for n in plan_build.plan.nodes
        if n.task.id not in plan_build.settled
    }
    children = defaultdict(list)
    for name, parents in waiting.items():
        for parent in parents:
            children[parent].append(name)
    ready = deque(name for name, parents in waiting.items() if not parents)
    ended: queue.SimpleQueue[tuple[str, list[Finding] | BaseException]] = queue.SimpleQueue()

    def build(name: str) -> None:
        try:
            ended.put((name, build_task(Lease(plan_build, plan_build.nodes[name], BUILDER), worker)))
        except BaseException as error:
            ended.put((name, error))

    findings, errors, running = list[Finding](), list[BaseException](), 0
    while running or (ready and not errors):
        while ready and running < jobs and not errors:
            threading.Thread(target=build, args=(ready.popleft(),), daemon=True).start()
            running += 1
        name, result = ended.get()
        running -= 1
        if isinstance(result, BaseException):
            errors.append(result)
        elif result:
            findings += result
        for child in children[name] if name in plan_build.settled else ():
            waiting[child].remove(name)
            ready += [] if waiting[child] else [child]
    if errors:
        raise errors[0]
    return sorted(findings, key=lambda finding: finding.task or "")


def build_task(lease: Lease, worker: str | None, seat: str | None = None) -> list[Finding]:
    """Claims the task and attempts it until it settles or may not be tried again. Returns why it did not settle."""
    plan_build, node = lease.plan_build, lease.node
    project, subject = plan_build.run.project, f"task {node.task.id}"
    task_build, attempts = None, project.policy.build.attempts
    try:
        while node.task.id not in plan_build.settled:
            failures = plan_build.failures(node)
            if plan_build.is_spent(node) or (task_build and failures[-1].code == Code.WORKER_GAVE_UP):
                project.progress(subject, "failed", True)
                log = plan_build.log_of(failures[-1])
                dropped = f" (dropped, as not declared: {', '.join(log.dropped[:10])})" if log.dropped else ""
                # To give up says less than the failure that led to it.
                tested = (
                    [f for f in failures if f.code != Code.WORKER_GAVE_UP][-1:]
                    if failures[-1].code == Code.WORKER_GAVE_UP
                    else []
                )
                cause = [finding for failure in tested for finding in plan_build.log_of(failure).findings]
                return [replace(log.findings[0], message=log.findings[0].message + dropped), *log.findings[1:], *cause]
            lease.take()
            task_build = task_build or TaskBuild(plan_build, node)
            why = f", since {plan_build.log_of(failures[-1]).findings[0].message[:200]}" if failures else ""
            project.progress(subject, f"attempt {len(failures) + 1} of {attempts}{why}", False)
            output = _earlier_work(task_build) or work(task_build, worker, len(failures) + 1, seat)
            if vacuous := task_build.vacuous():
                project.progress(subject, "has no proof", True)
                return vacuous
            project.progress(subject, "testing", False)
            task_build.submit(output, lease.record)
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


def _earlier_work(task_build: TaskBuild) -> Output | None:
    """A task that settled once, and is asked for the same thing again, first tries the work that it has."""
    run, task, objects = task_build.plan_build.run, task_build.task, task_build.project.objects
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
