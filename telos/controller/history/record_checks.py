"""Checks the records that no test has to be run for. Each check gives the cause of a difference, or "" for none.

In each, `run` stands just before the record, and `whole` is the run to its end.
"""

import sys

from telos.council.asking import understood
from telos.gate.ledger.events import (
    Asked,
    Briefed,
    Carried,
    Claimed,
    Clarified,
    Closed,
    Drafted,
    Held,
    Judged,
    Opened,
    Planned,
    Released,
    Reviewed,
)
from telos.gate.ledger.history import History
from telos.gate.review import rules, workshop
from telos.gate.review.concerns import scope_paths
from telos.gate.review.judgment import Packet, Sent, Stage
from telos.gate.review.packets import request_sent
from telos.gate.review.questions import unaccepted
from telos.gate.review.risk import hold_seconds, risk_in
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import digest
from telos.proposal.draft import Draft, closings, drafted_source, questions_of
from telos.proposal.material import material
from telos.proposal.plans import compiled, rule_findings
from telos.proposal.reviewer import Attack
from telos.proposal.run import OpenRun, planned
from telos.workspace.git.objects import item_of

# Times are rounded when they are recorded.
_ROUNDING_SECONDS = 1


def check_opened(run: OpenRun, event: Opened, whole: History) -> str:
    """Its texts and commits were checked by hash when the bundle was opened, which leaves its kind."""
    kind = "plan"
    if "idea" in event.inputs:
        kind = "idea"
    elif whole.plans and run.journal.plan(whole.plans[0][1].plan).is_from_diff:
        kind = "certify"
    if kind != event.kind:
        return f"it says {event.kind}, and its inputs and its plan give {kind}"
    return ""


def check_drafted(run: OpenRun, event: Drafted) -> str:
    try:
        answer = understood(run.journal.kept(event.call.response).decode(errors="replace"), Draft)
        if event.candidate and event.candidate != _candidate(run, answer):
            return "its candidate is not the plan that the seat answered for"
    except Malformed as error:
        return f"the seat's answer cannot be read: {error}"
    if event.questions and event.questions != questions_of(answer):
        return "its questions are not what the seat asked"
    turns = [turn for turn in run.history.drafts if turn.candidate]
    # Only a turn on the first plan records objections. A revision, or a wish to read more, has none.
    if not event.candidate or run.history.planned:
        is_same = not (event.raised or event.closed or event.workshop)
    else:
        closed = closings(answer, workshop.open_objections(turns))
        is_same = (event.raised, event.closed) == (answer.objections, closed) and (event.workshop or not turns)
    if not is_same:
        return "its objections are not what the seat answered"
    return ""


def check_clarified(run: OpenRun, event: Clarified) -> str:
    """The answer's words are the user's own."""
    left_out = set()
    if run.history.planned:
        left_out = {ask.asked for ask in unaccepted(run.history, run.plan)}
    if not (run.history.unanswered or left_out) or not left_out.issuperset(event.accepted):
        return "it answers what was not asked"
    return ""


def _candidate(run: OpenRun, answer: Draft) -> str:
    """The hash of the plan that the answer gives, or else of the one that it leaves as it is."""
    if answer.tasks:
        return compiled(run.project.objects, run.start, drafted_source(run, answer)).hash
    if run.history.planned:
        return run.history.planned.plan
    return next((turn.candidate for turn in reversed(run.history.drafts) if turn.candidate), "")


def check_planned(run: OpenRun, event: Planned) -> str:
    objects = run.project.objects
    plan = run.journal.plan(event.plan)
    if any(objects.entry(item_of(entry)) != entry for entry in plan.files.values()):
        return "a frozen file does not have its hash"
    if planned(objects, run.start, plan, event.fallback) != event:
        return "it does not list the plan's files and tests"
    return ""


def check_carried(run: OpenRun, event: Carried) -> str:
    """The runs that it quotes are not in the bundle, so the check is that nothing in it could help the plan."""
    if any(tracked.state in ("dismissed", "waived") for tracked in event.concerns):
        return "it carries a concern that is already closed"
    if any(packet.judgment.approves or packet.plan != run.plan.hash for packet in event.refusals):
        return "it carries a packet that is no refusal of this plan"
    return ""


def check_briefed(run: OpenRun, event: Briefed, whole: History) -> str:
    named = digest("manifest", event.manifest)
    stage = next((review.packet.stage for _, review in whole.reviews if review.packet.manifest == named), None)
    if stage is None:
        return "no packet answers it"
    return _check_manifest(run, event.manifest, stage)


def _check_manifest(run: OpenRun, manifest: tuple[Sent, ...], stage: Stage) -> str:
    work = run.finished_work
    if stage == "breakout":
        work = tuple(run.history.artifacts(run.plan))
    unmatched = set()
    for sent in set(manifest).difference(request_sent(run.history)):
        # The list of the files that did not fit is no file, and depends on the size of the seat's prompts.
        if sent.kind != "code" or run.project.objects.find(run.start, sent.name):
            unmatched.add((sent.kind, sent.name, sent.hash))
    for sent, _ in material(run, stage, work, sys.maxsize):
        unmatched.discard((sent.kind, sent.name, sent.hash))
        if not unmatched:
            return ""
    kind, name, _ = min(unmatched)
    return f"the {kind} {name} that it lists is not this run's"


def check_reviewed(run: OpenRun, event: Reviewed) -> str:
    if event.manifest and (cause := _check_manifest(run, event.manifest, event.packet.stage)):
        return cause
    return _check_packet(run, event.packet)


def _check_packet(run: OpenRun, packet: Packet) -> str:
    if packet.call.provider == "rules":
        judgment = rules.judgment_of(rule_findings(run.project.objects, run.start, run.plan))
        if judgment.decision != packet.judgment.decision:
            return f"the rules give {judgment.decision}"
        return ""
    try:
        answer = understood(run.journal.kept(packet.call.response).decode(errors="replace"), Attack)
    except Malformed as error:
        return f"the seat's answer cannot be read: {error}"
    if answer.judgment != packet.judgment:
        return "its judgment is not what the seat answered"
    return ""


def check_held(run: OpenRun, event: Held, at: float) -> str:
    """The seat's standing comes from other runs, so the hold may have any length that a standing can give."""
    policy = run.project.policy
    tracked = run.history.concerns[event.concern]
    if tracked.concern.kind != "hold" or tracked.until:
        return "its concern awaits no terms"
    if (event.paths, event.risk) != (
        scope_paths(run.plan, tracked.concern.scope),
        risk_in(policy, run.plan, run.history),
    ):
        return "its paths and its risk are not those that the concern and the plan give"
    earliest = run.history.records[tracked.since].at + hold_seconds(policy, event.risk, 0)
    latest = at + hold_seconds(policy, event.risk, sys.maxsize)
    if not earliest - _ROUNDING_SECONDS <= event.until <= latest + _ROUNDING_SECONDS:
        return "its length is not one that the policy allows"
    return ""


def check_claimed(run: OpenRun, event: Claimed, at: float) -> str:
    history = run.history
    if history.decision != "authorized":
        return "the plan is not authorized"
    node = next((node for node in run.plan.nodes if node.task.id == event.task), None)
    settled = history.settlements(run.plan).keys()
    if node is None or event.task in settled or not settled >= set(node.parents):
        return "its task is not ready to be built in this plan"
    # A lease with no end lasted as long as a process, which no record shows.
    held = history.leases.get(event.task)
    if held and held.holder != event.holder and held.until and at + _ROUNDING_SECONDS < held.until:
        return f"{held.holder} holds the task"
    return ""


def check_holder(run: OpenRun, event: Released | Asked) -> str:
    """A question's words are the worker's own, and no verdict rests on them."""
    held = run.history.leases.get(event.task)
    if held is None or held.holder != event.holder:
        return f"{event.holder} does not hold the task"
    return ""


def check_closed(run: OpenRun, event: Closed) -> str:
    if event.plan != run.plan.hash:
        return "it names another plan than the run's"
    if not isinstance(run.history.records[-1].event, Judged):
        return "no verdict comes before it"
    return ""
