"""Teams are data: each needs one strength, and is led by the seat that has most of it."""

import re

from telos.connectors.router import missing_key
from telos.gate.policy import Policy
from telos.merkle_dag.plan import Plan

# Our own ranking, from 1 to 3, of what each usual seat is for. It is a default to override, not a measurement.
STRENGTHS: dict[str, dict[str, int]] = {
    "claude": {"design": 3, "implementation": 2, "adversarial": 2, "verification": 2},
    "codex": {"design": 2, "implementation": 3, "adversarial": 1, "verification": 2},
    "grok": {"design": 1, "implementation": 1, "adversarial": 3, "verification": 1},
    "gemini": {"design": 1, "implementation": 1, "adversarial": 1, "verification": 3},
    "agy": {"rules": 3},
}
TEAMS = {
    "planning": "design",
    "architecture": "design",
    "frontend": "design",
    "backend": "implementation",
    "evals": "implementation",
    "security": "adversarial",
    "business": "adversarial",
    "breakout": "adversarial",
    "ops": "rules",
    "integrity": "verification",
}
_DOCUMENT = re.compile(r"(?i)\.(md|rst|adoc)$|^docs?/$")


def lead(team: str) -> str:
    """The usual seat that is strongest at the team's work."""
    return max(STRENGTHS, key=lambda seat: STRENGTHS[seat].get(TEAMS[team], 0))


def ranked(policy: Policy, team: str, *, agents: bool = False) -> list[str]:
    """The seats that can take a team's work here, best first. A seat that the policy assigns comes before all."""
    strength = TEAMS.get(team, "implementation").replace("rules", "implementation")

    def rank(name: str) -> tuple[bool, bool, int, bool]:
        is_assigned = policy.teams.get(team) == name
        is_agent = not policy.is_model(name)
        return is_assigned, is_agent, STRENGTHS.get(name, {}).get(strength, 0), name in policy.council.required

    def is_able(name: str) -> bool:
        seat = policy.seat(name)
        can_work = seat is not None and (policy.is_model(name) or (agents and seat.provider == "agent"))
        return can_work and seat is not None and (policy.teams.get(team) == name or not missing_key(seat))

    named = dict.fromkeys((*policy.reviewers, *policy.teams.values(), *policy.seats))
    return sorted(filter(is_able, named), key=rank, reverse=True)


def planners(policy: Policy) -> list[str]:
    """The seat that drafts, and the one that tests the draft for feasibility, where there are two.

    An advisory seat plans only where no other can, since one that is missing must not stall a run.
    """

    def dependable(team: str) -> list[str]:
        return [seat for seat in ranked(policy, team) if seat in (*policy.council.required, policy.teams.get(team))]

    first = (dependable("planning") or ranked(policy, "planning"))[:1]
    return first + [seat for seat in dependable("backend") if seat not in first][:1]


def advisers(policy: Policy, plan: Plan) -> tuple[str, ...]:
    """The advisory seats to ask about this plan. None is asked about a change to documents alone."""
    if all(_DOCUMENT.search(path) for path in plan.paths):
        return ()
    return policy.council.advisory
