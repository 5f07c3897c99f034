"""A lease gives a task to one holder until it expires. Every builder works under one."""

import time
from dataclasses import dataclass

from telos.controller.runs import without_secrets
from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.gate.ledger.events import Claimed, Failed, Released, Settled
from telos.merkle_dag.plan import Node
from telos.workspace.storage.store import Journal

from .plan_build import PlanBuild

# The holder of a build's own leases. No agent's name can hold a space.
BUILDER = "telos build"


class Taken(Refused):
    """Someone else holds the task, or has settled it."""


def live_lease(journal: Journal, task: str) -> Claimed | None:
    lease = journal.history.leases.get(task)
    if lease is None:
        return None
    if lease.until is None:
        is_live = journal.is_being_built()
    else:
        is_live = time.time() < lease.until
    if not is_live:
        return None
    return lease


@dataclass
class Lease:
    """With no `seconds` it lasts as long as the build that holds it."""

    plan_build: PlanBuild
    node: Node
    holder: str
    seconds: float | None = None

    def take(self) -> float | None:
        """Claims the task, or renews the claim, and returns when it ends."""
        plan_build = self.plan_build
        run = self.plan_build.run
        task = self.node.task.id
        run.project.require_running()
        with plan_build.current() as history:
            held = live_lease(run.journal, task)
            if task in plan_build.settled:
                raise Taken(Code.TASK_TAKEN, f"the task {task} is settled", "`telos task list` shows what is left")
            if held and held.holder != self.holder:
                raise Taken(
                    Code.TASK_TAKEN,
                    f"the task {task} is held by {held.holder}",
                    "claim another, or wait for the lease to end",
                )
            if history.decision != "authorized":
                raise Refused(
                    Code.NOT_AUTHORIZED, "the run's plan is not authorized", f"run `telos propose --run {history.run}`"
                )
            if waiting := [parent for parent in self.node.parents if parent not in plan_build.settled]:
                raise Refused(Code.TASK_WAITING, f"the task {task} waits for {', '.join(waiting)}", "claim those first")
            if plan_build.is_spent(self.node):
                raise Refused(
                    Code.TASK_FAILED,
                    f"the task {task} has used up its attempts",
                    f"`telos build --run {history.run}` grants more",
                )
            until = None
            if self.seconds:
                until = round(time.time() + self.seconds, 3)
            if until or not held:
                run.append(Claimed(task, self.holder, until, run.project.charter_hash(self.holder)))
        return until

    def require(self) -> None:
        with self.plan_build.current():
            held = live_lease(self.plan_build.run.journal, self.node.task.id)
        if held is None or held.holder != self.holder:
            raise self._lost()

    def record(self, event: Settled | Failed) -> None:
        """Appends an attempt's outcome, unless the task changed hands, or its parents did, while it was tested."""
        plan_build = self.plan_build
        with plan_build.current() as history:
            held = history.leases.get(event.task)
            if held is None or held.holder != self.holder or not plan_build.settled.keys() >= set(self.node.parents):
                raise self._lost()
            if isinstance(event, Settled):
                event = without_secrets(event)
            plan_build.run.append(event)

    def release(self) -> bool:
        with self.plan_build.current() as history:
            held = history.leases.get(self.node.task.id)
            if held and held.holder == self.holder:
                self.plan_build.run.append(Released(held.task, self.holder))
                return True
        return False

    def _lost(self) -> Taken:
        cause = f"{self.holder} holds no lease on the task {self.node.task.id}"
        return Taken(Code.TASK_TAKEN, cause, "claim it again; the work in your checkout is kept")
