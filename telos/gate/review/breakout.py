"""Whether a seat that tried to break the built change has passed exactly this work."""

from dataclasses import dataclass

from telos.gate.authority import in_quorum
from telos.gate.decide import refusal
from telos.gate.requests import People
from telos.gate.verdict import Finding
from telos.merkle_dag.lineage import Frozen
from telos.merkle_dag.tree import tree_hash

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
    if not any(map(policy.is_model, policy.reviewers)):
        return Breakout(None, [], [], False, [])
    artifacts = history.artifacts(council.plan)
    work = tree_hash(artifacts)
    models = [seat for seat in policy.reviewers if policy.is_model(seat)]
    required = [seat for seat in models if seat in policy.council.required]
    # Where every required seat built something, a fresh call to one of them is the best that there is.
    eligible = [seat for seat in models if seat not in history.workers]
    eligible += [] if set(eligible) & set(required) else required

    def stands(seq: int, packet: Packet) -> bool:
        """An offer of tests is spent once a plan has been made from it, whatever the review of that plan said."""
        return not packet.offered or not any(later > seq for later, _ in history.plans)

    against = [p for seq, p in council.said("breakout", work) if stands(seq, p) and not p.judgment.approves]
    demanded = demands(council, in_quorum(people, [council]), "breakout", work)
    findings = [*(refusal(p) for p in against if p.call.seat in required), *demanded.blockers, *demanded.holds]
    eligible = [seat for seat in eligible if all(packet.call.seat != seat for packet in against)]
    changed = [artifact.path for artifact in artifacts if artifact.path not in council.plan.files]
    # What a breakout says goes to the workers, so it does not see the held-out tests.
    held_out = Frozen(council.plan.tasks, council.plan.files).held_out
    for seat in eligible:
        approvals = [p for p in council.valid(seat, "breakout", work) if p.judgment.approves]
        if council.has_covered(seat, approvals, changed, held_out):
            return Breakout(seat, findings, [], bool(required), against)
    return Breakout(None, findings, eligible, bool(required), against)
