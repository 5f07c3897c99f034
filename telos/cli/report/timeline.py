"""A ledger's records as the rows of a timeline."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from telos.gate.ledger.events import Briefed, Event, Settled
from telos.gate.ledger.history import Record

_NAMED = 5


class Moment(NamedTuple):
    """A record. A long stretch of settlements is its last one, with their number as `times`."""

    at: float
    kind: str
    event: Event
    times: int


def moments(records: Sequence[Record]) -> list[Moment]:
    found = []
    for kind, group in groupby((r for r in records if not isinstance(r.event, Briefed)), lambda r: type(r.event)):
        stretch = list(group)
        name = kind.__name__.lower()
        if kind is Settled and len(stretch) > _NAMED:
            found.append(Moment(stretch[-1].at, name, stretch[-1].event, len(stretch)))
        else:
            found += [Moment(record.at, name, record.event, 1) for record in stretch]
    return found
