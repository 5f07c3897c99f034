"""Resubmitting forgets nothing: what this controller's earlier runs said is carried into a new one."""

from contextlib import suppress

from msgspec.structs import replace

from telos.gate.errors import Refused
from telos.gate.ledger.events import Carried, Tracked
from telos.gate.ledger.history import History
from telos.gate.review.concerns import overlap
from telos.gate.review.judgment import Concern, Packet
from telos.workspace.storage.store import CONCERN_MARKS

from .run import OpenRun

_REMEMBERED = 40
_REFUSAL_MARKS = ('"decision":"reject"', '"decision":"revise"', '"required_edits":')


def carry(run: OpenRun) -> None:
    plan, history = run.plan, run.history
    refusals: list[Packet] = []
    latest: dict[str, Tracked | None] = {}
    for journal in run.project.store.journals(*CONCERN_MARKS, *_REFUSAL_MARKS):
        earlier = journal.history
        if earlier.run == history.run or earlier.planned is None:
            continue
        against = [
            r.packet for _, r in earlier.reviews if not r.packet.judgment.approves and r.packet.call.provider != "rules"
        ]
        standing = [p for p in against if p.plan == plan.hash]
        with suppress(Refused, OSError):
            # For finished work, the goal is only a label: other words for the same bytes do not undo a rejection.
            final = (
                p for p in against if plan.is_from_diff and (p.judgment.decision == "reject" or p.stage == "breakout")
            )
            standing += [
                replace(p, plan=plan.hash)
                for p in final
                if journal.plan(p.plan).change == plan.change and not journal.plan(p.plan).files
            ]
        refusals += [p for p in dict.fromkeys(standing) if not p.offered and p not in history.refusals]
        is_same_plan = any(planned.plan == plan.hash for _, planned in earlier.plans)
        # Once a plan is authorized, only what is said of that very plan can stop it.
        if not (against or earlier.concerns) or (history.decision == "authorized" and not is_same_plan):
            continue
        with suppress(Refused, OSError):
            if any(overlap(journal.plan(planned.plan).paths, plan.paths) for _, planned in earlier.plans):
                latest |= _left_open(earlier, against, is_same_plan=earlier.planned.plan == plan.hash)
    fresh = [tracked for tracked in latest.values() if tracked and tracked.concern.id not in history.concerns]
    binding = [tracked for tracked in fresh if tracked.concern.kind != "consideration" or tracked.concern.prove]
    context = [tracked for tracked in fresh if tracked not in binding][-_REMEMBERED:]
    is_first = not any(isinstance(event, Carried) for _, _, event in history.records)
    concerns = (*binding, *(context if is_first and history.decision != "authorized" else ()))
    if concerns or refusals:
        run.append(Carried(concerns, tuple(refusals)))


def _left_open(earlier: History, against: list[Packet], *, is_same_plan: bool) -> dict[str, Tracked | None]:
    """Each concern of an earlier run, or None if that run dealt with it."""
    found: dict[str, Tracked | None] = {}
    for identity, tracked in earlier.concerns.items():
        concern = tracked.concern
        is_past = earlier.closed or (tracked.stage == "review" and earlier.decision == "authorized")
        if tracked.state == "superseded" and (concern.kind == "hold" or not earlier.closed):
            # It is moot only for a plan that avoids it, and this one may not.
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
    for packet in against if not earlier.closed else ():
        reason = Concern("plan", "; ".join((packet.judgment.rationale, *packet.judgment.required_edits)))
        found[reason.id] = Tracked(reason, packet.call.seat, packet.call.model, packet.stage)
    return found
