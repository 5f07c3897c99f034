"""Where two planning seats stand after taking turns on a candidate."""

from collections.abc import Sequence
from typing import Literal

from telos.gate.ledger.events import Drafted, Objection
from telos.gate.requests import Request
from telos.merkle_dag import limits


def open_objections(turns: Sequence[Drafted]) -> dict[str, tuple[str, Objection]]:
    """Each open objection with its seat. Only that seat can close it, and silence closes nothing."""
    standing: dict[str, tuple[str, Objection]] = {}
    for turn in turns:
        for identity in turn.closed:
            if identity in standing and standing[identity][0] == turn.call.seat:
                del standing[identity]
        for objection in turn.raised:
            standing.setdefault(objection.id, (turn.call.seat, objection))
    return standing


def state(turns: Sequence[Drafted]) -> Literal["converged", "continue", "stalemate"]:
    latest = {turn.call.seat: turn.candidate for turn in turns}
    is_open = bool(open_objections(turns))
    if not is_open and len(latest) > 1 and len(set(latest.values())) == 1:
        return "converged"
    # A round is one turn of each seat, and leaves the candidate that the second of them answered for.
    rounds = [turn.candidate for turn in turns[1::2]]
    repeats = len(turns) % 2 == 0 and bool(rounds) and rounds[-1] in rounds[:-1]
    if (is_open and repeats) or len(turns) >= limits.WORKSHOP_TURNS:
        return "stalemate"
    return "continue"


def stalemate_request(turns: Sequence[Drafted]) -> Request:
    lines = [f"{seat} on {objection.scope}: {objection.claim}" for seat, objection in open_objections(turns).values()]
    summary = "\n".join(lines) or "each seat keeps rewriting the other's plan"
    return Request("stalemate", turns[-1].candidate, summary, f"plan {turns[-1].candidate} goes to review as it is")
