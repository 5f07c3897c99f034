"""A run in progress: what every stage of the pipeline works on."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from telos.council.asking import Asker
from telos.council.prompts import data
from telos.gate.ledger.events import Event, Planned
from telos.gate.ledger.history import History
from telos.gate.requests import People
from telos.gate.review.packets import DOCUMENT, REQUEST, Council
from telos.gate.verdict import Lines
from telos.merkle_dag.hashing import canonical, digest, short
from telos.merkle_dag.plan import Plan
from telos.merkle_dag.tree import Artifact
from telos.verifier.project import Project
from telos.workspace.git.objects import Objects, item_of
from telos.workspace.storage.keys import Keyring
from telos.workspace.storage.store import Journal

if TYPE_CHECKING:
    from telos.verifier.linting import Linting


@dataclass
class OpenRun:
    project: Project
    journal: Journal
    keys: Keyring
    people: People
    # The change, in a run that certifies work which is already there.
    finished_work: tuple[Artifact, ...] = ()
    notes: list[str] = field(default_factory=list)
    # What the tests pin of the work, once they have run on all of it.
    lines: Lines | None = None

    @property
    def history(self) -> History:
        return self.journal.history

    @property
    def asker(self) -> Asker:
        return Asker(self.project, self.journal)

    @cached_property
    def start(self) -> str:
        """The tree that the work begins from."""
        return self.project.code_of(self.history.opened.start)

    @cached_property
    def linting(self) -> "Linting":
        from telos.verifier.linting import Linting

        return Linting(self.project, self.notes)

    @property
    def request(self) -> str:
        """The user's own words, or "" if the run began with a plan or a change."""
        hashed = self.history.opened.inputs.get(REQUEST)
        if hashed is None:
            return ""
        return self.journal.kept(hashed).decode()

    @property
    def plan(self) -> Plan:
        assert self.history.planned
        return self.journal.plan(self.history.planned.plan)

    @property
    def council(self) -> Council:
        seats = {review.packet.call.seat for _, review in self.history.reviews}
        return Council(self.project.policy, self.plan, self.history, {seat: self.keys.secret(seat) for seat in seats})

    def documents(self) -> list[str]:
        """The documents that were given with the idea or the plan, each as a block for a prompt."""
        return [
            data(f"required {name}", self.journal.kept(hashed).decode("utf-8-sig", errors="replace"))
            for name, hashed in self.history.opened.inputs.items()
            if name.startswith(DOCUMENT)
        ]

    def tree_with(self, artifacts: list[Artifact] | tuple[Artifact, ...]) -> str:
        return self.project.objects.edited(
            self.start, {artifact.path: item_of(artifact.after) for artifact in artifacts}
        )

    def append(self, *events: Event) -> None:
        self.journal.append(self.keys.seed, *events)

    def adopt(self, plan: Plan, *first: Event, fallback: str = "") -> None:
        """Makes `plan` the run's plan. Whatever reviews or builds it reads it back from disk."""
        self.journal.keep_plan(plan)
        self.append(*first, planned(self.project.objects, self.start, plan, fallback))


def planned(objects: Objects, start: str, plan: Plan, fallback: str = "") -> Planned:
    frozen = tuple(
        Artifact(path, objects.entry(objects.find(start, path)), e) for path, e in sorted(plan.files.items())
    )
    if plan.is_from_diff:
        return Planned(plan.hash, frozen, (), fallback)
    proofs = {test for task in plan.tasks for test in (*task.tests, *task.held_out)}
    for check in (canonical(task.check).decode() for task in plan.tasks if task.check):
        proofs.add(f"check {check[:60]} {short(digest('cache', check))}")
    return Planned(plan.hash, frozen, tuple(sorted(proofs)), fallback)
