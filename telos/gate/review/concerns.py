"""What each concern still demands."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from telos.gate.codes import Code
from telos.gate.ledger.events import Tracked
from telos.gate.requests import People, Request
from telos.gate.verdict import Finding
from telos.merkle_dag.hashing import canonical, short
from telos.merkle_dag.paths import covers
from telos.merkle_dag.plan import Plan

from .judgment import Stage
from .packets import Council
from .risk import risk_in, tier


@dataclass
class Demands:
    blockers: list[Finding] = field(default_factory=list)
    holds: list[Finding] = field(default_factory=list)
    proofs: list[Finding] = field(default_factory=list)
    # Seats that have yet to review, each after the record with that number.
    reviews: dict[str, int] = field(default_factory=dict)


def waiver(tracked: Tracked) -> Request:
    concern = tracked.concern
    text = _said(tracked)
    if concern.evidence:
        text += f"\n{canonical(concern.evidence).decode()}"
    return Request("waiver", concern.id, text, "waived")


def _said(tracked: Tracked) -> str:
    return f"{tracked.seat} on {tracked.concern.scope}: {tracked.concern.claim}"


def scope_paths(plan: Plan, scope: str) -> tuple[str, ...]:
    """The declared paths that a concern is about: a task's, those under a path, or else all."""
    own = [path for task in plan.tasks if task.id == scope for path in task.writes]
    return tuple(own or [path for path in plan.paths if overlap([path], [scope])] or plan.paths)


def overlap(ours: list[str] | tuple[str, ...], theirs: list[str] | tuple[str, ...]) -> bool:
    one, other = set(ours), set(theirs)
    return any(covers(one, path) for path in other) or any(covers(other, path) for path in one)


def is_anchored(plan: Plan, concern_id: str) -> bool:
    return any(obligation.concern in (concern_id, short(concern_id)) for obligation in plan.obligations)


def demands(council: Council, people: People, stage: Stage, subject: str) -> Demands:
    """`subject` is the plan's hash, or in a breakout the work's."""
    found = Demands()
    for identity, tracked in council.history.concerns.items():
        concern = tracked.concern
        if tracked.stage != stage or people.approved(waiver(tracked)):
            continue
        if concern.prove and stage == "review" and not is_anchored(council.plan, identity):
            found.proofs += _proof_wanted(council.plan, people, tracked)
        if concern.kind == "evidence":
            _evidence(people, tracked, council.history.checked.get(identity) == subject, found)
        elif concern.kind == "hold" and (tracked.state != "superseded" or overlap(tracked.paths, council.plan.paths)):
            _hold(council, people, tracked, found)
    return found


def _proof_wanted(plan: Plan, people: People, tracked: Tracked) -> Iterator[Finding]:
    mending = "add a test for it"
    if not plan.is_from_diff:
        mending += f", and an obligation with the concern {short(tracked.concern.id)}"
    return _waivable(people, tracked, f"{_said(tracked)} (to prove: {tracked.concern.prove})", mending)


def _evidence(people: People, tracked: Tracked, is_current: bool, found: Demands) -> None:
    """`is_current` says that the claim was checked against the very plan or work that is being judged."""
    if tracked.state == "verified" and is_current:
        found.blockers += _waivable(people, tracked, f"reproduced: {_said(tracked)}", "mend it")
    elif tracked.state != "dismissed" and not (tracked.state == "superseded" and is_current):
        found.holds += people.ask(waiver(tracked), f"a claim could not be checked: {_said(tracked)}")


def _waivable(people: People, tracked: Tracked, message: str, mending: str) -> Iterator[Finding]:
    for asked in people.ask(waiver(tracked), message):
        remedy = f"{mending}; or, to waive it, {asked.remedy}"
        yield Finding(
            Code.NOT_AUTHORIZED, asked.message, remedy, request=asked.request, role="owner", output=asked.output
        )


def _hold(council: Council, people: People, tracked: Tracked, found: Demands) -> None:
    # A revision or a later review can raise the class that the hold began in.
    risk = risk_in(council.policy, council.plan, council.history, tracked.risk)
    if tracked.state != "expired-unresolved":
        found.holds += people.ask(waiver(tracked), f"on hold ({risk} risk): {_said(tracked)}")
        return
    seats = _seats_to_end(council, tracked, tier(risk))
    if seats is None:
        found.holds += people.ask(waiver(tracked), f"a hold ran out unresolved ({risk} risk): {_said(tracked)}")
        return
    for seat in seats:
        if not council.has_answered(seat, tracked.since):
            found.reviews[seat] = max(tracked.since, found.reviews.get(seat, 0))


def _seats_to_end(council: Council, tracked: Tracked, level: str) -> list[str] | None:
    """The seats whose fresh review ends a hold that has run out, or None if only a person can end it."""
    policy = council.policy
    if level == "high" or tracked.stage == "breakout":
        return None
    required = list(policy.council.required)
    if level != "medium" and not tracked.second_reviewer:
        return required
    others = [seat for seat in policy.reviewers if policy.is_model(seat) and seat != tracked.seat]
    answered = [seat for seat in others if council.has_answered(seat, tracked.since)]
    if not others or any(_objects(council, seat, tracked.since) for seat in answered):
        return None
    if answered:
        return required
    return [*required, others[0]]


def _objects(council: Council, seat: str, after: int) -> bool:
    return not all(packet.judgment.approves for packet in council.valid(seat, "review", after=after))
