"""Carries the concerns and refusals of this controller's earlier runs into a new one, so resubmitting clears none."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from telos.gate.errors import Refused
from telos.gate.ledger.events import Carried, Tracked
from telos.gate.ledger.history import History
from telos.gate.review.concerns import overlap
from telos.gate.review.judgment import Concern, Packet
from telos.merkle_dag.plan import Plan
from telos.workspace.storage.store import CONCERN_MARKS, Journal

from .run import OpenRun

_REMEMBERED = 40
_REFUSAL_MARKS = ('"decision":"reject"', '"decision":"revise"', '"required_edits":')


def carry(run: OpenRun) -> None:
    plan = run.plan
    history = run.history
    refusals: list[Packet] = []
    latest: dict[str, Tracked | None] = {}
    for journal in run.project.store.journals(*CONCERN_MARKS, *_REFUSAL_MARKS):
        earlier = journal.history
        if earlier.run == history.run or earlier.planned is None:
            continue
        against = _model_refusals(earlier)
        refusals += [packet for packet in _still_refusing(journal, against, plan) if packet not in history.refusals]
        if _is_relevant(run, journal, against):
            latest |= _left_open(earlier, against, is_same_plan=earlier.planned.plan == plan.hash)
    concerns = _to_carry(history, latest.values())
    if concerns or refusals:
        run.append(Carried(concerns, tuple(refusals)))


def _model_refusals(earlier: History) -> list[Packet]:
    packets = (review.packet for _, review in earlier.reviews)
    return [packet for packet in packets if not packet.judgment.approves and packet.call.provider != "rules"]


def _still_refusing(journal: Journal, against: list[Packet], plan: Plan) -> list[Packet]:
    """The refusals of an earlier run that apply to this plan too."""
    standing = [packet for packet in against if packet.plan == plan.hash]
    if plan.is_from_diff:
        # For finished work, the goal is only a label: other words for the same bytes do not undo a rejection.
        with suppress(Refused, OSError):
            standing += [replace(packet, plan=plan.hash) for packet in against if _rejects_work(journal, packet, plan)]
    return [packet for packet in dict.fromkeys(standing) if not packet.offered]


def _rejects_work(journal: Journal, packet: Packet, plan: Plan) -> bool:
    """Whether the packet is a final refusal of the same change that `plan` was derived from."""
    if packet.judgment.decision != "reject" and packet.stage != "breakout":
        return False
    refused = journal.plan(packet.plan)
    return refused.change == plan.change and not refused.files


def _is_relevant(run: OpenRun, journal: Journal, against: list[Packet]) -> bool:
    """Whether an earlier run raised anything about the paths of this run's plan."""
    plan = run.plan
    earlier = journal.history
    if not against and not earlier.concerns:
        return False
    is_same_plan = any(planned.plan == plan.hash for _, planned in earlier.plans)
    # Once a plan is authorized, only what is said of that very plan can stop it.
    if run.history.decision == "authorized" and not is_same_plan:
        return False
    with suppress(Refused, OSError):
        return any(overlap(journal.plan(planned.plan).paths, plan.paths) for _, planned in earlier.plans)
    return False


def _to_carry(history: History, left_open: Iterable[Tracked | None]) -> tuple[Tracked, ...]:
    """Every new concern that binds the plan. The first time, the latest others are added as context for reviewers."""
    fresh = [tracked for tracked in left_open if tracked and tracked.concern.id not in history.concerns]
    binding = [tracked for tracked in fresh if tracked.concern.kind != "consideration" or tracked.concern.prove]
    is_first = not any(isinstance(event, Carried) for _, _, event in history.records)
    if not is_first or history.decision == "authorized":
        return tuple(binding)
    context = [tracked for tracked in fresh if tracked not in binding][-_REMEMBERED:]
    return (*binding, *context)


def _left_open(earlier: History, against: list[Packet], *, is_same_plan: bool) -> dict[str, Tracked | None]:
    """Each concern of an earlier run, or None if that run dealt with it."""
    found: dict[str, Tracked | None] = {}
    for identity, tracked in earlier.concerns.items():
        concern = tracked.concern
        is_past = earlier.closed or (tracked.stage == "review" and earlier.decision == "authorized")
        if tracked.state == "superseded" and (concern.kind == "hold" or not earlier.closed):
            # The concern lapsed only because that plan avoided it, and this plan may not.
            found[identity] = tracked
        elif is_past or tracked.state in ("dismissed", "waived", "superseded"):
            found[identity] = None
        elif concern.prove and not is_same_plan:
            # Another plan cannot be held to this one's obligations. Its reviewers hear of the demand, and may renew it.
            found[identity] = replace(
                tracked, concern=replace(concern, prove=None, claim=f"{concern.claim} (to prove: {concern.prove})")
            )
        else:
            found[identity] = tracked
    if earlier.closed:
        return found
    for packet in against:
        reason = Concern("plan", "; ".join((packet.judgment.rationale, *packet.judgment.required_edits)))
        found[reason.id] = Tracked(reason, packet.call.seat, packet.call.model, packet.stage)
    return found
