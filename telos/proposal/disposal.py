"""Only the controller disposes of a concern: it checks claims, sets the terms of holds, and records their end."""

import time
from collections.abc import Iterator

from telos.gate.ledger.events import Disposed, Disposition, Event, Held, Tracked
from telos.gate.review.concerns import overlap, scope_paths, waiver
from telos.gate.review.judgment import Stage
from telos.gate.review.risk import hold_seconds, risk_in
from telos.gate.review.standing import Group, standing_of, tally
from telos.workspace.storage.archive import histories

from .evidence_checks import EvidenceCheck
from .run import OpenRun

_ONCE_TRUE = ("verified", "superseded")


def dispose(run: OpenRun, stage: Stage, subject: str, tree: str) -> None:
    """`subject` is the hash of the plan or the work that `tree` holds."""
    concerns = [
        tracked for tracked in run.history.concerns.values() if tracked.stage == stage and tracked.state != "waived"
    ]
    if events := [event for tracked in concerns for event in _next(run, tracked, subject, tree)]:
        run.append(*events)


def _next(run: OpenRun, tracked: Tracked, subject: str, tree: str) -> Iterator[Event]:
    """The record that moves the concern to its next state, if one is due."""
    concern = tracked.concern
    plan = run.plan
    policy = run.project.policy
    if concern.kind == "consideration" and not concern.prove:
        return
    team = next((task.team for task in plan.tasks if task.id == concern.scope), "")
    risk = risk_in(policy, plan, run.history)

    def disposed(state: Disposition, detail: str = "") -> Disposed:
        return Disposed(concern.id, state, subject, detail, risk, team)

    if run.people.approved(waiver(tracked)):
        yield disposed("waived")
    elif concern.kind == "consideration":
        if tracked.state == "open" and tracked.stage == "review":
            yield disposed("verification-required")
    elif concern.kind == "evidence":
        if _needs_checking(run, tracked, subject):
            yield disposed(*_checked(run, tracked, tree))
    elif not tracked.until:
        group = Group(tracked.seat, tracked.model, tracked.stage, team, risk)
        standing = standing_of(tally(histories(run.project.objects, run.project.store, run.project.base)), group)
        until = round(time.time() + hold_seconds(policy, risk, standing.scale), 3)
        yield Held(concern.id, scope_paths(plan, concern.scope), risk, until, team, standing.wants_second_reviewer)
    elif ending := _end_of_hold(run, tracked):
        yield disposed(*ending)


def _needs_checking(run: OpenRun, tracked: Tracked, subject: str) -> bool:
    """A fault that was mended can come back, so a claim is checked on each new subject until it is dismissed."""
    if tracked.state == "open":
        return True
    return tracked.state != "dismissed" and run.history.checked.get(tracked.concern.id) != subject


def _checked(run: OpenRun, tracked: Tracked, tree: str) -> tuple[Disposition, str]:
    """Checks the concern's evidence, and returns its new state with a detail for the record."""
    found: bool | None = False
    if evidence := tracked.concern.evidence:
        found = EvidenceCheck(run, tracked.stage, tree, evidence).reproduced()
    if found is None:
        return "unresolved", "it could not be checked"
    if found:
        return "verified", ""
    if tracked.state in _ONCE_TRUE:
        return "superseded", ""
    return "dismissed", ""


def _end_of_hold(run: OpenRun, tracked: Tracked) -> tuple[Disposition, str] | None:
    """The new state of a hold that has just ended, with a detail for the record."""
    if not overlap(tracked.paths, run.plan.paths):
        if tracked.state != "superseded":
            return "superseded", "the plan no longer writes the paths that it was about"
    elif tracked.state != "expired-unresolved" and time.time() > tracked.until + 0.001:
        return "expired-unresolved", ""
    return None
