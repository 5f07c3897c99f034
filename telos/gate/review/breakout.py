"""Whether a seat that tried to break the built change has passed exactly this work."""

from dataclasses import dataclass

from telos.gate.authority import in_quorum
from telos.gate.decide import refusal
from telos.gate.requests import People
from telos.gate.verdict import Finding
from telos.merkle_dag.lineage import Frozen
from telos.merkle_dag.tree import Artifact, tree_hash

from .concerns import demands
from .judgment import Packet
from .packets import Council


@dataclass(frozen=True)
class Breakout:
    """`seat` passed the work. With neither a seat nor findings, `eligible` are those still to ask."""

    seat: str | None
    findings: list[Finding]
    eligible: list[str]
    is_required: bool
    # The refusals that still stand, advisory ones too.
    against: list[Packet]


def breakout(council: Council, people: People) -> Breakout:
    policy, history = council.policy, council.history
    models = list(filter(policy.is_model, policy.reviewers))
    if not models:
        return Breakout(None, [], [], False, [])
    required = [seat for seat in models if seat in policy.council.required]
    artifacts = history.artifacts(council.plan)
    work = tree_hash(artifacts)
    against = _standing_refusals(council, work)
    demanded = demands(council, in_quorum(people, [council]), "breakout", work)
    refusals = [refusal(packet) for packet in against if packet.call.seat in required]
    findings = [*refusals, *demanded.blockers, *demanded.holds]
    refusers = {packet.call.seat for packet in against}
    eligible = [seat for seat in _eligible(models, required, history.workers) if seat not in refusers]
    for seat in eligible:
        if _has_passed(council, seat, artifacts, work):
            return Breakout(seat, findings, [], bool(required), against)
    return Breakout(None, findings, eligible, bool(required), against)


def _eligible(models: list[str], required: list[str], workers: set[str]) -> list[str]:
    """The seats that built nothing. Where every required seat built something, a fresh call to one has to do."""
    uninvolved = [seat for seat in models if seat not in workers]
    if set(uninvolved).isdisjoint(required):
        return uninvolved + required
    return uninvolved


def _standing_refusals(council: Council, work: str) -> list[Packet]:
    """A refusal that offered tests is spent once a plan has been made from them, whatever its review said."""
    latest_plan = max((seq for seq, _ in council.history.plans), default=0)
    refusals = []
    for seq, packet in council.said("breakout", work):
        is_spent = packet.offered and latest_plan > seq
        if not packet.judgment.approves and not is_spent:
            refusals.append(packet)
    return refusals


def _has_passed(council: Council, seat: str, artifacts: list[Artifact], work: str) -> bool:
    plan = council.plan
    changed = [artifact.path for artifact in artifacts if artifact.path not in plan.files]
    # What a breakout says goes to the workers, so it does not see the held-out tests.
    held_out = Frozen(plan.tasks, plan.files).held_out
    approvals = [packet for packet in council.valid(seat, "breakout", work) if packet.judgment.approves]
    return council.has_covered(seat, approvals, changed, held_out)
