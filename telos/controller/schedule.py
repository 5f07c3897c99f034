"""Builds a plan's tasks. Each starts the moment that its parents settle."""

import queue
import threading
from collections import defaultdict, deque

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.verdict import Finding
from telos.workspace.objects import item_of

from .bench import Bench
from .leases import BUILDER, Lease, Taken
from .settling import Output, Workpiece
from .workers import work


def build_tasks(bench: Bench, worker: str | None, jobs: int) -> list[Finding]:
    """Returns why tasks failed. `jobs` limits the tasks in hand; the lab alone limits the tests that run."""
    waiting = {
        n.task.id: set(n.parents) - bench.settled.keys() for n in bench.plan.nodes if n.task.id not in bench.settled
    }
    children = defaultdict(list)
    for name, parents in waiting.items():
        for parent in parents:
            children[parent].append(name)
    ready = deque(name for name, parents in waiting.items() if not parents)
    ended: queue.SimpleQueue[tuple[str, list[Finding] | BaseException]] = queue.SimpleQueue()

    def build(name: str) -> None:
        try:
            ended.put((name, build_task(Lease(bench, bench.nodes[name], BUILDER), worker)))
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
        for child in children[name] if name in bench.settled else ():
            waiting[child].remove(name)
            ready += [] if waiting[child] else [child]
    if errors:
        raise errors[0]
    return sorted(findings, key=lambda finding: finding.task or "")


def build_task(lease: Lease, worker: str | None, seat: str | None = None) -> list[Finding]:
    """Claims the task and attempts it until it settles or may not be tried again. Returns why it did not settle."""
    bench, node = lease.bench, lease.node
    site, subject = bench.run.site, f"task {node.task.id}"
    piece, attempts = None, site.policy.build.attempts
    try:
        while node.task.id not in bench.settled:
            failures = bench.failures(node)
            if bench.is_spent(node) or (piece and failures[-1].code == Code.WORKER_GAVE_UP):
                site.progress(subject, "failed", True)
                log = bench.log_of(failures[-1])
                dropped = f" (dropped, as not declared: {', '.join(log.dropped[:10])})" if log.dropped else ""
                # To give up says less than the failure that led to it.
                tested = (
                    [f for f in failures if f.code != Code.WORKER_GAVE_UP][-1:]
                    if failures[-1].code == Code.WORKER_GAVE_UP
                    else []
                )
                cause = [finding for failure in tested for finding in bench.log_of(failure).findings]
                return [replace(log.findings[0], message=log.findings[0].message + dropped), *log.findings[1:], *cause]
            lease.take()
            piece = piece or Workpiece(bench, node)
            why = f", since {bench.log_of(failures[-1]).findings[0].message[:200]}" if failures else ""
            site.progress(subject, f"attempt {len(failures) + 1} of {attempts}{why}", False)
            output = _earlier_work(piece) or work(piece, worker, len(failures) + 1, seat)
            if vacuous := piece.vacuous():
                site.progress(subject, "has no proof", True)
                return vacuous
            site.progress(subject, "testing", False)
            piece.submit(output, lease.record)
    except Taken as error:
        if node.task.id not in bench.settled:
            return [
                Finding(
                    Code.RUN_BUSY, error.message, "run this again once it is submitted or its lease ends", node.task.id
                )
            ]
    finally:
        if piece:
            piece.wait()
            lease.release()
    site.progress(subject, "settled", True)
    return []


def _earlier_work(piece: Workpiece) -> Output | None:
    """A task that settled once, and is asked for the same thing again, first tries the work that it has."""
    run, task, objects = piece.bench.run, piece.task, piece.site.objects
    last_failure = max((seq for seq, _ in run.history.failures.get(task.id, ())), default=0)
    seq, settled = piece.bench.earlier.get(task.id, (0, None))
    if settled is None or seq < last_failure:
        return None
    plan = run.journal.plan(next(planned.plan for at, planned in reversed(run.history.plans) if at < seq))
    was = next(other for other in plan.tasks if other.id == task.id)
    is_in_place = all(objects.find(piece.tree, a.path) == item_of(a.before) for a in settled.artifacts)
    if not is_in_place or (was.requirements, was.writes) != (task.requirements, task.writes):
        return None
    return Output(settled.worker, {artifact.path: item_of(artifact.after) for artifact in settled.artifacts})
