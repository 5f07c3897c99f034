"""A run's state, derived from its ledger and from nothing else."""

from collections import Counter, defaultdict
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from telos.gate.review.judgment import Call, Packet, Sent
from telos.gate.verdict import Decision, TaskState, TaskStatus
from telos.merkle_dag.chain import LinePlace
from telos.merkle_dag.hashing import digest, short
from telos.merkle_dag.plan import Plan
from telos.merkle_dag.tree import Artifact, composed

from .events import (
    Asked,
    Briefed,
    Carried,
    Claimed,
    Clarified,
    Closed,
    Decided,
    Disposed,
    Drafted,
    Event,
    Failed,
    Held,
    Judged,
    Opened,
    Planned,
    Released,
    Reviewed,
    Settled,
    Tracked,
)
from .stored import broken, read_links

_DECODER = msgspec.json.Decoder(Event)
# A concern in one of these states starts afresh when a seat raises it again.
_ENDED = ("dismissed", "superseded", "expired-unresolved")


class Record(NamedTuple):
    seq: int
    at: float
    event: Event


class History:
    """Reads a ledger, and then whatever is appended to it."""

    opened: Opened

    def __init__(self, data: bytes = b"", *, signatures: bool = True) -> None:
        self.run = ""
        self.head = ""
        self._signer = ""
        self.records: list[Record] = []
        # Each key that signed, with the time of its latest record.
        self.signed_until: dict[str, float] = {}
        self.calls: list[Call] = []
        self.response_ids: Counter[str] = Counter()
        self.drafts: list[Drafted] = []
        # The planner's questions that the user has yet to answer, and all that the user has answered.
        self.unanswered: tuple[str, ...] = ()
        self.answers: list[Clarified] = []
        # Whether the user has said something since the planner was last asked.
        self.has_unread_answer = False
        self.planned: Planned | None = None
        self.plans: list[tuple[int, Planned]] = []
        self.started: dict[str, Planned] = {}
        self.manifests: dict[str, tuple[Sent, ...]] = {}
        self.reviews: list[tuple[int, Reviewed]] = []
        self.refusals: list[Packet] = []
        self.concerns: dict[str, Tracked] = {}
        self.checked: dict[str, str] = {}
        self.decision: Decision | None = None
        self.settled: dict[str, tuple[int, Settled]] = {}
        self.unauthorized: list[str] = []
        self.failures: dict[str, list[tuple[int, Failed]]] = defaultdict(list)
        self.leases: dict[str, Claimed] = {}
        self.questions: list[Asked] = []
        # All who have worked on any task, whether or not their work was kept.
        self.workers: set[str] = set()
        self.judged: tuple[int, Judged] | None = None
        self.closed: Closed | None = None
        self.extend(data, signatures=signatures)

    @property
    def signers(self) -> set[str]:
        return set(self.signed_until)

    @property
    def frozen(self) -> tuple[Artifact, ...]:
        """The files that the present plan freezes."""
        if self.planned is None:
            return ()
        return self.planned.frozen

    def extend(self, data: bytes, *, signatures: bool) -> None:
        for link, head in read_links(
            data, LinePlace(len(self.records), self.head, self._signer), signatures=signatures
        ):
            self.head = head
            self._signer = link.signer
            try:
                event: Event = _DECODER.decode(link.event)
            except (ValueError, RecursionError) as error:
                raise broken(f"line {link.seq + 1} holds no known event: {error}") from None
            if self.closed or isinstance(event, Opened) != (link.seq == 0):
                raise broken(f"line {link.seq + 1} lies outside the run's first and last records")
            self.signed_until[link.signer] = link.at
            self.records.append(Record(link.seq, link.at, event))
            self._apply(link.seq, link.at, event)

    def _apply(self, seq: int, at: float, event: Event) -> None:
        match event:
            case Opened():
                self.opened, self.run = event, short(self.head)
            case Drafted() | Carried() | Briefed() | Reviewed() | Held() | Disposed():
                self._apply_to_review(seq, at, event)
            case Planned():
                self.planned, self.decision = event, None
                self.plans.append((seq, event))
                self.leases.clear()
            case Decided():
                self.decision = None
                if self.planned and self.planned.plan == event.plan:
                    self.decision = event.decision
            case Failed() | Settled():
                self._work(seq, event)
            case Claimed():
                self.leases[event.task] = event
                self.workers.add(event.holder)
            case Released():
                self.leases.pop(event.task, None)
            case Asked():
                self.questions.append(event)
            case Clarified():
                self.answers.append(event)
                self.unanswered = ()
                self.has_unread_answer |= not event.accepted
            case Judged():
                self.judged = (seq, event)
            case Closed():
                self.closed = event

    def _apply_to_review(
        self, seq: int, at: float, event: Drafted | Carried | Briefed | Reviewed | Held | Disposed
    ) -> None:
        match event:
            case Drafted():
                self.drafts.append(event)
                self._count(*event.lookups, event.call)
                self.unanswered = event.questions
                self.has_unread_answer = False
            case Carried():
                self.refusals += event.refusals
                for tracked in event.concerns:
                    self.concerns.setdefault(tracked.concern.id, replace(tracked, since=seq))
            case Briefed():
                self.manifests[digest("manifest", event.manifest)] = event.manifest
            case Reviewed():
                self.reviews.append((seq, event))
                if event.manifest:
                    self.manifests[digest("manifest", event.manifest)] = event.manifest
                self._count(*event.lookups, event.packet.call)
                self._raise(seq, event.packet)
            case Held() | Disposed():
                self._dispose(seq, at, event)

    def _count(self, *calls: Call) -> None:
        self.calls += calls
        self.response_ids.update(call.response_id for call in calls)

    def _raise(self, seq: int, packet: Packet) -> None:
        for concern in packet.judgment.raised:
            known = self.concerns.get(concern.id)
            if known is None or known.state in _ENDED:
                self.concerns[concern.id] = Tracked(
                    concern, packet.call.seat, packet.call.model, packet.stage, since=seq
                )

    def _dispose(self, seq: int, at: float, event: Held | Disposed) -> None:
        tracked = self.concerns.get(event.concern)
        if tracked is None:
            raise broken(f"line {seq + 1} disposes of a concern that no seat raised")
        if isinstance(event, Held):
            self.concerns[event.concern] = replace(
                tracked, paths=event.paths, risk=event.risk, until=event.until, second_reviewer=event.second_reviewer
            )
        elif event.state == "expired-unresolved" and not 0 < tracked.until <= at:
            raise broken(f"line {seq + 1} ends a hold before its time")
        else:
            if tracked.state != event.state:
                self.concerns[event.concern] = replace(tracked, state=event.state, since=seq)
            self.checked[event.concern] = event.subject

    def _work(self, seq: int, event: Failed | Settled) -> None:
        self._count(*event.calls)
        self.workers.add(event.worker)
        if self.planned:
            self.started[self.planned.plan] = self.planned
        if isinstance(event, Failed):
            self.settled.pop(event.effective, None)
            self.failures[event.task].append((seq, event))
        else:
            self.settled[event.effective] = (seq, event)
            self.leases.pop(event.task, None)
            if self.decision != "authorized":
                self.unauthorized.append(event.task)

    def settlements(self, plan: Plan) -> dict[str, Settled]:
        """The settlements that count: each for the task as it now is, and made after those of its parents."""
        when: dict[str, int] = {}
        found = {}
        for node in plan.nodes:
            seq, settled = self.settled.get(node.effective, (0, None))
            if settled and settled.task == node.task.id and all(when.get(p, seq) < seq for p in node.parents):
                when[settled.task], found[settled.task] = seq, settled
        return found

    def artifacts(self, plan: Plan) -> list[Artifact]:
        """The net change that the frozen files and the settled tasks make."""
        return composed([*self.frozen, *(a for settled in self.settlements(plan).values() for a in settled.artifacts)])

    def task_states(self, plan: Plan) -> tuple[TaskStatus, ...]:
        settled = self.settlements(plan)
        failed = {failure.effective for failures in self.failures.values() for _, failure in failures}
        states: dict[str, TaskState] = {node.task.id: "pending" for node in plan.nodes}
        states |= {node.task.id: "failed" for node in plan.nodes if node.effective in failed}
        states |= dict.fromkeys(settled, "settled")
        return tuple(TaskStatus(task, state) for task, state in states.items())
