"""Puts a plan or a built change before seats, all at once, and signs what they say into packets."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from telos.council.lookups import Lookups
from telos.council.parts import Part, packed
from telos.council.prompts import data, prompt
from telos.council.spending import OUT_OF_BUDGET
from telos.gate.errors import Unavailable
from telos.gate.ledger.events import Event, Reviewed
from telos.gate.review import rules
from telos.gate.review.judgment import Call, Packet, Sent, Stage
from telos.gate.review.packets import request_sent
from telos.gate.verdict import Finding
from telos.merkle_dag.hashing import canonical, content_hash, digest, packet_hmac
from telos.merkle_dag.tree import Artifact, tree_hash
from telos.workspace.threads import together

from .held_out import without_held_out
from .material import material
from .opening import opening
from .reading_list import reading_list
from .reviewer import Hearing, hear
from .run import OpenRun

# Calls to one seat at a time, when a review has many parts.
_AT_ONCE = 8


_Answer = tuple[tuple[Sent, ...], Hearing]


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
            self._parts[chars] = self._packed(chars)
        asked = together(partial(self._ask, seat, self._answered(seat, after.get(seat, 0))) for seat in seats)
        outcomes = [(seat, outcome) for seat, own in zip(seats, asked, strict=True) for outcome in own]
        self._record([outcome for _, outcome in outcomes if not isinstance(outcome, Unavailable)])
        absent = [(seat, outcome) for seat, outcome in outcomes if isinstance(outcome, Unavailable)]
        return dict(sorted(absent, key=lambda pair: pair[1].code == OUT_OF_BUDGET))

    @cached_property
    def _opening(self) -> str:
        return opening(self.run)

    def _packed(self, chars: int) -> list[Part]:
        """Every part starts with the request."""
        parts = packed(material(self.run, self.stage, self.work, chars // 2), chars - len(self._opening))
        return [Part((*request_sent(self.run.history), *part.manifest), part.text) for part in parts]

    @cached_property
    def _readable(self) -> str:
        """The tree that the seats may read. What a breakout says goes to the workers, so it sees no held-out test."""
        tree = self.run.tree_with([*self.run.history.frozen, *self.work])
        if self.stage == "breakout":
            return without_held_out(self.run, tree)
        return tree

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
        self._record([((Sent("plan", "plan", plan.hash),), Hearing(judgment, call))])

    def _ask(self, seat: str, answered: set[str]) -> list[_Answer | Unavailable]:
        parts = self._parts[self.run.asker.seat(seat).prompt_chars]
        turns = threading.Semaphore(_AT_ONCE)
        subject = "the plan of a change, before it is built,"
        if self.work:
            subject = "a finished change, given as a diff,"
        about = "\n".join(task.requirements for task in self.run.plan.tasks)

        def one(number: int, part: Part) -> _Answer | Unavailable:
            text = part.text
            if number > 1:
                text = f"{data('goal', self.run.plan.goal[:1500])}\n\n{text}"
            how = {"looking": prompt("looking"), "concerns": prompt("concerns")}
            shared = f"{self._opening}\n\n{prompt(self.stage, subject=subject, material=text, **how)}"
            lookups = Lookups(self.run.project.objects, self._readable, about)
            own = "Give your judgment."
            if len(parts) > 1:
                own = prompt("part", number=str(number), count=str(len(parts)))
            if self.stage == "breakout" and (unpinned := reading_list(self.run)):
                own = f"{prompt('unpinned', reading_list=unpinned)}\n\n{own}"
            try:
                with turns:
                    return part.manifest, hear(self.run.asker, seat, self.stage, shared, own, lookups)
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
        for manifest, heard in answers:
            named = digest("manifest", manifest)
            nonce = os.urandom(8).hex()
            subject = (run.history.run, run.plan.hash, self.stage)
            packet = Packet(*subject, nonce, named, heard.call, heard.judgment, work, heard.offered)
            hmac = packet_hmac(run.keys.secret(heard.call.seat), packet)
            events.append(Reviewed(packet, hmac, manifest * (named not in known), heard.lookups))
            known.add(named)
        if events:
            run.append(*events)
