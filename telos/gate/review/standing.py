"""A seat's record, recomputed from ledgers. It can stretch a hold or ask for a second reviewer, and no more."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from telos.gate.ledger.events import Disposed, Held, Reviewed
from telos.gate.ledger.history import History

_SAMPLES = 5


class Group(NamedTuple):
    seat: str
    model: str
    role: str
    team: str
    risk: str


class Standing(msgspec.Struct, frozen=True):
    raised: int = 0
    verified: int = 0
    dismissed: int = 0
    expired: int = 0

    @property
    def samples(self) -> int:
        return self.verified + self.dismissed + self.expired

    @property
    def scale(self) -> float:
        """From 0.5 for a seat that is never right to 1.5 for one that always is; 1 until it is known."""
        if self.samples < _SAMPLES:
            return 1.0
        return 0.5 + self.verified / self.samples

    @property
    def wants_second_reviewer(self) -> bool:
        return self.scale >= 1.25


def tally(histories: Iterable[History]) -> dict[Group, Counter[str]]:
    """Counts each concern in the run that raised it, by the first outcome that it had in any run."""
    groups: dict[str, Group] = {}
    outcomes: dict[str, str] = {}
    for history in histories:
        for _, _, event in history.records:
            if isinstance(event, Reviewed):
                group = Group(event.packet.call.seat, event.packet.call.model, event.packet.stage, "", "")
                groups |= {c.id: group for c in event.packet.judgment.raised if c.id not in groups}
            elif isinstance(event, Held | Disposed) and event.concern in groups:
                if event.risk:
                    groups[event.concern] = groups[event.concern]._replace(team=event.team, risk=event.risk)
                if isinstance(event, Disposed) and event.state in ("verified", "dismissed", "expired-unresolved"):
                    outcomes.setdefault(event.concern, event.state.removesuffix("-unresolved"))
    counts: dict[Group, Counter[str]] = defaultdict(Counter)
    for concern, group in groups.items():
        counts[group]["raised"] += 1
        if concern in outcomes:
            counts[group][outcomes[concern]] += 1
    return counts


def standing_of(counts: dict[Group, Counter[str]], group: Group) -> Standing:
    """The finest group with enough samples. No group spans models, so a new model starts afresh."""
    standing = Standing()
    for width in range(len(group), 1, -1):
        standing = Standing(**sum((c for g, c in counts.items() if g[:width] == group[:width]), Counter[str]()))
        if standing.samples >= _SAMPLES:
            break
    return standing
