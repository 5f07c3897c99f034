"""One seat's answer in a review or a breakout. It may look at the code first."""

from dataclasses import dataclass
from typing import Literal

from telos.council.asking import Asker, unavailable
from telos.council.lookups import Lookups
from telos.gate.policy import RiskClass
from telos.gate.review.judgment import Call, Concern, Judgment, Stage
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import Shape


class OfferedTest(Shape, frozen=True):
    task: str
    path: str
    content: str


class ReviewAnswer(Shape, frozen=True):
    """A reviewer's answer: a judgment, or what it wants to see first."""

    read: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    decision: Literal["approve", "revise", "reject"] | None = None
    rationale: str | None = None
    concerns: tuple[Concern, ...] = ()
    required_edits: tuple[str, ...] = ()
    hard_stops: tuple[str, ...] = ()
    risk: RiskClass | None = None

    def __post_init__(self) -> None:
        if not (self.read or self.search or self.judgment):
            raise ValueError("`decision` and `rationale` are required, unless you `read` or `search`")

    @property
    def judgment(self) -> Judgment | None:
        if self.decision is None or self.rationale is None:
            return None
        return Judgment(self.decision, self.rationale, self.concerns, self.required_edits, self.hard_stops, self.risk)


class Attack(ReviewAnswer, frozen=True):
    """A breakout's answer."""

    tests: tuple[OfferedTest, ...] = ()


@dataclass(frozen=True)
class Hearing:
    """`call` gave the judgment, and `lookups` came before it. `offered` are the paths of a refusal's tests."""

    judgment: Judgment
    call: Call
    lookups: tuple[Call, ...] = ()
    offered: tuple[str, ...] = ()


def hear(asker: Asker, seat: str, stage: Stage, shared: str, own: str, lookups: Lookups) -> Hearing:
    shape = {"review": ReviewAnswer, "breakout": Attack}[stage]
    room = asker.seat(seat).prompt_chars - len(shared) - len(own) - 100
    calls: list[Call] = []
    for turns_left in reversed(range(limits.REVIEWER_TURNS)):
        rows = [*lookups.shown(room), own]
        if not turns_left:
            rows.append("You can read no more, so decide now.")
        answer, call = asker.ask(seat, stage, shared, "\n\n".join(rows), shape)
        looks_further = turns_left and lookups.take(answer)
        if answer.judgment and not looks_further:
            return Hearing(answer.judgment, call, tuple(calls), _offered(answer, answer.judgment))
        calls.append(call)
    raise unavailable(seat, "it only ever asked to read more", "try again, or use another model")


def _offered(answer: ReviewAnswer, judgment: Judgment) -> tuple[str, ...]:
    if isinstance(answer, Attack) and not judgment.approves:
        return tuple(test.path for test in answer.tests)
    return ()
