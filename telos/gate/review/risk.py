"""A plan's risk class, and what that means for a hold."""

from collections.abc import Iterable
from typing import Literal

from telos.gate.ledger.history import History
from telos.gate.policy import RISK_CLASSES, Policy, RiskClass
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.plan import Plan

_HOLD_MINUTES = {"low": 60, "medium": 24 * 60, "high": 24 * 60}


def highest(classes: Iterable[RiskClass]) -> RiskClass:
    return max(classes, key=RISK_CLASSES.index, default=RISK_CLASSES[-1])


def risk_of(policy: Policy, plan: Plan, raised_to: Iterable[RiskClass | None]) -> RiskClass:
    """The highest class of any path, team or seat's opinion. A path that no rule matches is in the highest."""
    rules = [(name, matcher(patterns)) for name, patterns in policy.risk.paths.items()]
    by_path = (highest(name for name, matches in rules if matches(path)) for path in plan.paths)
    by_team = (policy.risk.teams[task.team] for task in plan.tasks if task.team in policy.risk.teams)
    return highest([*by_path, *by_team, *filter(None, raised_to)])


def risk_in(policy: Policy, plan: Plan, history: History, floor: RiskClass | None = None) -> RiskClass:
    """The plan's class, raised by whatever any seat has said in the run."""
    return risk_of(policy, plan, (floor, *(review.packet.judgment.risk for _, review in history.reviews)))


def tier(risk: RiskClass) -> Literal["low", "medium", "high"]:
    if risk == RISK_CLASSES[0]:
        return "low"
    if risk in ("application", "data"):
        return "medium"
    return "high"


def hold_seconds(policy: Policy, risk: RiskClass, scale: float) -> float:
    minutes = policy.risk.hold_minutes.get(risk, _HOLD_MINUTES[tier(risk)])
    return 60 * minutes * min(1.5, max(0.5, scale))
