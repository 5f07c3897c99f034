"""Gathers what the report shows of one run. Like `status`, it runs no test and checks no signature."""

import re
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
from telos.gate.ledger.history import History
from telos.gate.requests import Answer
from telos.gate.review.judgment import Packet
from telos.gate.verdict import Lines, TaskState, Unpinned
from telos.merkle_dag import limits
from telos.merkle_dag.lineage import Frozen
from telos.merkle_dag.plan import Node, Plan
from telos.merkle_dag.tree import SUBMODULE, Artifact, tree_hash
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage.signatures import SignedAnswer
from telos.workspace.storage.store import Journal, Store

from .status import RunStatus, current_verdict, recorded_runs, status
from .stored_answers import stored_answers

_FILES = 200
_FILE_BYTES = 256 * limits.KIB
_FILE_LINES = 400
_PAGE_CHARS = 2 * limits.MIB
_MARKUP_CHARS = 30
_LINE_CHARS = 500

Gap = Literal["missing", "large", "full", "held-out"]


@dataclass(frozen=True)
class Diff:
    """`gap` says why there are no rows. A row comes with the number of characters cut from its end,
    and with the unpinned statement that starts on it."""

    artifact: Artifact
    gap: Gap | None = None
    rows: Sequence[tuple[str, int, Unpinned | None]] = ()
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
    lines: Lines


class _Differ:
    """Makes diffs until the page has no more room."""

    def __init__(self, objects: Objects, lines: Lines) -> None:
        self.objects = objects
        self.unpinned = {(entry.path, entry.line): entry for entry in lines.unpinned}
        self.room = _PAGE_CHARS

    def diffs(self, artifacts: Sequence[Artifact], hidden: frozenset[str] = frozenset()) -> Diffs:
        shown = []
        for artifact in artifacts[:_FILES]:
            if artifact.path in hidden:
                shown.append(Diff(artifact, "held-out"))
            else:
                shown.append(self._diff(artifact))
        return Diffs(shown, len(artifacts) - len(shown))

    def _diff(self, artifact: Artifact) -> Diff:
        if gap := self._gap(artifact):
            return Diff(artifact, gap)
        rows = diff_of(self.objects, artifact, context=3).split("\n")[:-1]
        # A path may hold line ends, so the two names are not always two rows.
        rows = rows[next((n for n, row in enumerate(rows) if row.startswith("@@ -")), len(rows)) :]
        shown = [
            (row[:_LINE_CHARS], max(0, len(row) - _LINE_CHARS), self.unpinned.get((artifact.path, line)))
            for row, line in _numbered(rows[:_FILE_LINES])
        ]
        self.room -= sum(len(row) + _MARKUP_CHARS for row, _, _ in shown)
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


def _numbered(rows: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Each row of a diff with its line in the new file, or with 0 if it has none there."""
    line = 0
    for row in rows:
        if hunk := re.match(r"@@ \S+ \+(\d+)", row):
            line = int(hunk[1]) - 1
        is_in_new_file = row[:1] in "+ "
        line += is_in_new_file
        yield row, line * is_in_new_file


def run_report(where: Path, run: str) -> RunReport:
    (described,) = status(where, run).runs
    git = Git.discover(where)
    store = Store.of(git)
    history, plan = next(recorded_runs(git, run))
    tasks: list[TaskReport] = []
    frozen = Diffs()
    lines = Lines()
    if judged := current_verdict(history):
        lines = judged.lines or lines
    if plan and history.planned:
        own_objects = None
        if store.objects.is_dir():
            own_objects = store.objects
        with closing(Objects(git.writing_to(own_objects))) as objects:
            differ = _Differ(objects, lines)
            tasks = list(_tasks(history, plan, described, store, differ))
            # The report of an open run may be shown to a worker, so it leaves out the held-out tests.
            hidden: frozenset[str] = frozenset()
            if not history.closed:
                hidden = frozenset(Frozen(plan.tasks, plan.files).held_out)
            frozen = differ.diffs(history.planned.frozen, hidden)
    subjects = set()
    if plan:
        subjects = {(plan.hash, ""), (plan.hash, tree_hash(history.artifacts(plan)))}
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
        lines=lines,
    )


def _tasks(history: History, plan: Plan, described: RunStatus, store: Store, differ: _Differ) -> Iterator[TaskReport]:
    """Failed tasks come first, so that the page has room for their diffs."""
    settlements = history.settlements(plan)
    folder = store.run_folder(history.run)
    journal = None
    if folder and history.failures:
        journal = Journal(folder, signatures=False)
    for node, task in sorted(zip(plan.nodes, described.tasks, strict=True), key=lambda pair: pair[1].state != "failed"):
        attempts = [(failure, _log_of(journal, failure)) for _, failure in history.failures.get(task.id, ())]
        if settled := settlements.get(task.id):
            artifacts: Sequence[Artifact] = settled.artifacts
        elif plan.is_from_diff:
            artifacts = _submitted(differ.objects, history, node)
        elif attempts and (last_log := attempts[-1][1]):
            artifacts = last_log.artifacts
        else:
            artifacts = ()
        yield TaskReport(node, task.state, settled, attempts, differ.diffs(artifacts))


def _log_of(journal: Journal | None, failure: Failed) -> Log | None:
    """The log of a failed attempt, if this clone has it."""
    if journal:
        with suppress(Refused, OSError, ValueError):
            return msgspec.json.decode(journal.kept(failure.log), type=Log)
    return None


def _submitted(objects: Objects, history: History, node: Node) -> list[Artifact]:
    """What `certify` was given. The ledger names these files only once they are settled."""
    with suppress(Unavailable):
        changes = objects.changes(objects.tree_of(history.opened.base), objects.tree_of(history.opened.start))
        return [Artifact(path, *map(objects.entry, changes[path])) for path in node.task.writes if path in changes]
    return []


def _answers(git: Git, store: Store, history: History) -> Iterator[Answer]:
    asked = {f.request for record in history.records if isinstance(record.event, Judged) for f in record.event.findings}
    for data in stored_answers(git, store).values():
        with suppress(ValueError):
            answer = msgspec.json.decode(data, type=SignedAnswer).answer
            if answer.request in asked:
                yield answer
