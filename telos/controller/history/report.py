"""Gathers what the report shows of one run. Like `status`, it runs no test and checks no signature."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from telos.controller.build.plan_build import Log
from telos.council.reading import diff_of
from telos.gate.errors import Refused, Unavailable
from telos.gate.ledger.events import Failed, Judged, Settled
from telos.gate.ledger.evidence import ANSWERS
from telos.gate.ledger.history import History
from telos.gate.requests import Answer
from telos.gate.review.judgment import Packet
from telos.gate.verdict import TaskState
from telos.merkle_dag import limits
from telos.merkle_dag.lineage import Frozen
from telos.merkle_dag.plan import Node, Plan
from telos.merkle_dag.tree import SUBMODULE, Artifact, tree_hash
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage.signatures import SignedAnswer
from telos.workspace.storage.store import Journal, Store

from .status import RunStatus, recorded_runs, status

_FILES = 200
_FILE_BYTES = 256 * limits.KIB
_FILE_LINES = 400
_PAGE_CHARS = 2 * limits.MIB
_MARKUP_CHARS = 30
_LINE_CHARS = 500

Gap = Literal["missing", "large", "full", "held-out"]


@dataclass(frozen=True)
class Diff:
    """`gap` says why there are no rows. A row comes with the number of characters cut from its end."""

    artifact: Artifact
    gap: Gap | None = None
    rows: Sequence[tuple[str, int]] = ()
    more_rows: int = 0
    added: int = 0
    removed: int = 0


@dataclass(frozen=True)
class Diffs:
    shown: Sequence[Diff] = ()
    more: int = 0


@dataclass(frozen=True)
class TaskReport:
    """A task, with each failed attempt and its log if that is here. Unsettled, it has its latest attempt's diffs."""

    node: Node
    state: TaskState
    settled: Settled | None
    attempts: Sequence[tuple[Failed, Log | None]]
    diffs: Diffs


@dataclass(frozen=True)
class RunReport:
    """`packets` are about the plan and the work as they now are; the `earlier` ones are not."""

    status: RunStatus
    history: History
    plan: Plan | None
    tasks: Sequence[TaskReport]
    frozen: Diffs
    packets: Sequence[Packet]
    earlier: Sequence[Packet]
    answers: Sequence[Answer]
    has_logs: bool


class _Differ:
    """Makes diffs until the page has no more room."""

    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self.room = _PAGE_CHARS

    def diffs(self, artifacts: Sequence[Artifact], hidden: frozenset[str] = frozenset()) -> Diffs:
        shown = [Diff(a, "held-out") if a.path in hidden else self._diff(a) for a in artifacts[:_FILES]]
        return Diffs(shown, len(artifacts) - len(shown))

    def _diff(self, artifact: Artifact) -> Diff:
        if gap := self._gap(artifact):
            return Diff(artifact, gap)
        rows = diff_of(self.objects, artifact, context=3).split("\n")[:-1]
        # A path may hold line ends, so the two names are not always two rows.
        rows = rows[next((n for n, row in enumerate(rows) if row.startswith("@@ -")), len(rows)) :]
        shown = [(row[:_LINE_CHARS], max(0, len(row) - _LINE_CHARS)) for row in rows[:_FILE_LINES]]
        self.room -= sum(len(row) + _MARKUP_CHARS for row, _ in shown)
        signs = [row[:1] for row in rows]
        return Diff(artifact, None, shown, len(rows) - len(shown), signs.count("+"), signs.count("-"))

    def _gap(self, artifact: Artifact) -> Gap | None:
        if self.room <= 0:
            return "full"
        for entry in (artifact.before, artifact.after):
            if entry and entry.mode != SUBMODULE:
                found = self.objects.info(entry.object)
                if found and found[1] > _FILE_BYTES:
                    return "large"
                if self.objects.content(entry) is None:
                    return "missing"
        return None


def run_report(where: Path, run: str) -> RunReport:
    (described,) = status(where, run).runs
    git = Git.discover(where)
    store = Store.of(git)
    history, plan = next(recorded_runs(git, run))
    tasks, frozen = [], Diffs()
    if plan and history.planned:
        with closing(Objects(git.writing_to(store.objects if store.objects.is_dir() else None))) as objects:
            differ = _Differ(objects)
            tasks = list(_tasks(history, plan, described, store, differ))
            # Whoever is still to do the work may be handed this page.
            hidden = frozenset(() if history.closed else Frozen(plan.tasks, plan.files).held_out)
            frozen = differ.diffs(history.planned.frozen, hidden)
    subjects = {(plan.hash, work) for work in ("", tree_hash(history.artifacts(plan)))} if plan else set()
    packets = [*history.refusals, *(review.packet for _, review in history.reviews)]
    return RunReport(
        status=described,
        history=history,
        plan=plan,
        tasks=tasks,
        frozen=frozen,
        packets=[packet for packet in packets if (packet.plan, packet.work) in subjects],
        earlier=[packet for packet in packets if (packet.plan, packet.work) not in subjects],
        answers=sorted(set(_answers(git, store, history)), key=lambda answer: answer.at),
        has_logs=store.run_folder(history.run) is not None,
    )


def _tasks(history: History, plan: Plan, described: RunStatus, store: Store, differ: _Differ) -> Iterator[TaskReport]:
    """Failed tasks come first, so that the page has room for their diffs."""
    settlements = history.settlements(plan)
    folder = store.run_folder(history.run)
    journal = Journal(folder, signatures=False) if folder and history.failures else None
    for node, task in sorted(zip(plan.nodes, described.tasks, strict=True), key=lambda pair: pair[1].state != "failed"):
        attempts = []
        for _, failure in history.failures.get(task.id, ()):
            log = None
            with suppress(Refused, OSError, ValueError):
                log = msgspec.json.decode(journal.kept(failure.log), type=Log) if journal else None
            attempts.append((failure, log))
        if settled := settlements.get(task.id):
            artifacts: Sequence[Artifact] = settled.artifacts
        elif plan.is_from_diff:
            artifacts = _submitted(differ.objects, history, node)
        else:
            artifacts = last.artifacts if attempts and (last := attempts[-1][1]) else ()
        yield TaskReport(node, task.state, settled, attempts, differ.diffs(artifacts))


def _submitted(objects: Objects, history: History, node: Node) -> list[Artifact]:
    """What `certify` was given. The ledger names these files only once they are settled."""
    with suppress(Unavailable):
        changes = objects.changes(objects.tree_of(history.opened.base), objects.tree_of(history.opened.start))
        return [Artifact(path, *map(objects.entry, changes[path])) for path in node.task.writes if path in changes]
    return []


def _answers(git: Git, store: Store, history: History) -> Iterator[Answer]:
    asked = {f.request for record in history.records if isinstance(record.event, Judged) for f in record.event.findings}
    for data in (*store.answers().values(), *(path.read_bytes() for path in (git.root / ANSWERS).glob("*.json"))):
        with suppress(ValueError):
            answer = msgspec.json.decode(data, type=SignedAnswer).answer
            if answer.request in asked:
                yield answer
