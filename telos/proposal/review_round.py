"""Puts a plan or a built change before seats, all at once, and signs what they say into packets."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from telos.council.parts import Part, packed
from telos.council.prompts import data, prompt
from telos.council.spending import OUT_OF_BUDGET
from telos.gate.errors import Unavailable
from telos.gate.ledger.events import Briefed, Event, Reviewed
from telos.gate.review import rules
from telos.gate.review.judgment import Call, Judgment, Packet, Sent, Stage
from telos.gate.verdict import Finding
from telos.merkle_dag.hashing import Shape, canonical, content_hash, digest, packet_hmac
from telos.merkle_dag.tree import Artifact, tree_hash
from telos.workspace.threads import together

from .material import material
from .reading_list import reading_list
from .run import OpenRun

# Calls to one seat at a time, when a review has many parts.
_AT_ONCE = 8


class OfferedTest(Shape, frozen=True):
    task: str
    path: str
    content: str


class Attack(Judgment, frozen=True):
    """A breakout's answer."""

    tests: tuple[OfferedTest, ...] = ()


_Answer = tuple[tuple[Sent, ...], Judgment, Call]


def pause_at_cap(absent: Mapping[str, Unavailable]) -> None:
    """Raises if a seat was not asked because the budget ran out. An adviser that is merely down does not stop a run."""
    for error in absent.values():
        if error.code == OUT_OF_BUDGET:
            raise error


@dataclass
class ReviewRound:
    """`work` is the change under review, where there is one already."""

    run: OpenRun
    stage: Stage
    work: Sequence[Artifact] = ()
    _parts: dict[int, list[Part]] = field(default_factory=dict)

    def hear(self, seats: Sequence[str], after: Mapping[str, int]) -> dict[str, Unavailable]:
        """Records every answer, and returns why seats left a part without one.

        A seat is not asked for a part that it has answered since the record numbered in `after`.
        """
        for chars in {self.run.asker.seat(seat).prompt_chars for seat in seats} - self._parts.keys():
            self._parts[chars] = packed(material(self.run, self.stage, self.work, chars // 2), chars)
        asked = together(partial(self._ask, seat, self._answered(seat, after.get(seat, 0))) for seat in seats)
        outcomes = [(seat, outcome) for seat, own in zip(seats, asked, strict=True) for outcome in own]
        self._record([outcome for _, outcome in outcomes if not isinstance(outcome, Unavailable)])
        absent = [(seat, outcome) for seat, outcome in outcomes if isinstance(outcome, Unavailable)]
        return dict(sorted(absent, key=lambda pair: pair[1].code == OUT_OF_BUDGET))

    @property
    def _work_hash(self) -> str:
        if self.stage == "breakout":
            return tree_hash(self.work)
        return ""

    def _answered(self, seat: str, after: int) -> set[str]:
        packets = self.run.council.valid(seat, self.stage, self._work_hash, after)
        return {packet.manifest for packet in packets if not packet.offered}

    def hear_rules(self, seat: str, findings: list[Finding]) -> None:
        plan = self.run.plan
        judgment = rules.judgment_of(findings)
        checked = digest("rules", [rules.VERSION, plan.hash, self.run.start])
        call = Call(seat, "rules", rules.VERSION, checked, plan.hash, content_hash(canonical(judgment)))
        self._record([((Sent("plan", "plan", plan.hash),), judgment, call)])

    def _ask(self, seat: str, answered: set[str]) -> list[_Answer | Unavailable]:
        parts = self._parts[self.run.asker.seat(seat).prompt_chars]
        turns = threading.Semaphore(_AT_ONCE)
        subject = "the plan of a change, before it is built,"
        if self.work:
            subject = "a finished change, given as a diff,"
        shape = Judgment
        if self.stage == "breakout":
            shape = Attack

        def one(number: int, part: Part) -> _Answer | Unavailable:
            text = part.text
            if number > 1:
                text = f"{data('goal', self.run.plan.goal[:1500])}\n\n{text}"
            shared = prompt(self.stage, subject=subject, concerns=prompt("concerns"), material=text)
            own = "Give your judgment."
            if len(parts) > 1:
                own = prompt("part", number=str(number), count=str(len(parts)))
            if self.stage == "breakout" and (unpinned := reading_list(self.run)):
                own = f"{prompt('unpinned', reading_list=unpinned)}\n\n{own}"
            try:
                with turns:
                    return part.manifest, *self.run.asker.ask(seat, self.stage, shared, own, shape)
            except Unavailable as error:
                return error

        return together(
            partial(one, number, part)
            for number, part in enumerate(parts, 1)
            if digest("manifest", part.manifest) not in answered
        )

    def _record(self, answers: Sequence[_Answer]) -> None:
        run = self.run
        work = self._work_hash
        known = set(run.history.manifests)
        events: list[Event] = []
        for manifest, answer, call in answers:
            named = digest("manifest", manifest)
            if named not in known:
                events.append(Briefed(manifest))
            known.add(named)
            judgment = Judgment(*(getattr(answer, name) for name in Judgment.__struct_fields__))
            offered: tuple[str, ...] = ()
            if isinstance(answer, Attack) and not answer.approves:
                offered = tuple(test.path for test in answer.tests)
            packet = Packet(
                run.history.run, run.plan.hash, self.stage, os.urandom(8).hex(), named, call, judgment, work, offered
            )
            events.append(Reviewed(packet, packet_hmac(run.keys.secret(call.seat), packet)))
        if events:
            run.append(*events)
