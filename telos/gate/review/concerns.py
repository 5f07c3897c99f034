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
    evidence = f"\n{canonical(concern.evidence).decode()}" if concern.evidence else ""
    return Request("waiver", concern.id, f"{tracked.seat} on {concern.scope}: {concern.claim}{evidence}", "waived")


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
        said = f"{tracked.seat} on {concern.scope}: {concern.claim}"
        if concern.prove and stage == "review" and not is_anchored(council.plan, identity):
            anchor = "" if council.plan.is_from_diff else f", and an obligation with the concern {short(identity)}"
            found.proofs += _waivable(
                people, tracked, f"{said} (to prove: {concern.prove})", f"add a test for it{anchor}"
            )
        if concern.kind == "evidence":
            is_current = council.history.checked.get(identity) == subject
            if tracked.state == "verified" and is_current:
                found.blockers += _waivable(people, tracked, f"reproduced: {said}", "mend it")
            elif tracked.state != "dismissed" and not (tracked.state == "superseded" and is_current):
                found.holds += people.ask(waiver(tracked), f"a claim could not be checked: {said}")
        elif concern.kind == "hold" and (tracked.state != "superseded" or overlap(tracked.paths, council.plan.paths)):
            _hold(council, people, tracked, said, found)
    return found


def _waivable(people: People, tracked: Tracked, message: str, mending: str) -> Iterator[Finding]:
    for asked in people.ask(waiver(tracked), message):
        remedy = f"{mending}; or, to waive it, {asked.remedy}"
        yield Finding(
            Code.NOT_AUTHORIZED, asked.message, remedy, request=asked.request, role="owner", output=asked.output
        )


def _hold(council: Council, people: People, tracked: Tracked, said: str, found: Demands) -> None:
    # A revision or a later review can raise the class that the hold began in.
    risk = risk_in(council.policy, council.plan, council.history, tracked.risk)
    policy, level = council.policy, tier(risk)
    if tracked.state != "expired-unresolved":
        found.holds += people.ask(waiver(tracked), f"on hold ({risk} risk): {said}")
        return
    needs_another = level == "medium" or tracked.second_reviewer
    others = [seat for seat in policy.reviewers if policy.is_model(seat) and seat != tracked.seat]
    answered = [seat for seat in others if council.has_answered(seat, tracked.since)]
    objects = [
        s for s in answered if not all(p.judgment.approves for p in council.valid(s, "review", after=tracked.since))
    ]
    if level == "high" or tracked.stage == "breakout" or (needs_another and (objects or not others)):
        found.holds += people.ask(waiver(tracked), f"a hold ran out unresolved ({risk} risk): {said}")
        return
    for seat in (*policy.council.required, *(others[:1] if needs_another and not answered else ())):
        if not council.has_answered(seat, tracked.since):
            found.reviews[seat] = max(tracked.since, found.reviews.get(seat, 0))
