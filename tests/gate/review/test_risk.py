"""Risk classes, and the length of a hold."""

import msgspec
import pytest
from simulator import plan_of, policy_of

from telos.gate.policy import RISK_CLASSES
from telos.gate.review.risk import hold_seconds, risk_of, tier
from telos.merkle_dag.plan import Task

PATHS = {"documentation-only": ["*.md"], "application": ["src/"], "payments": ["src/billing/"]}
POLICY = policy_of(risk={"paths": PATHS, "teams": {"security": "secrets"}, "hold_minutes": {"data": 5}})


@pytest.mark.parametrize(
    ("writes", "team", "said", "expected"),
    [
        (["a.md"], "", None, "documentation-only"),
        (["a.md", "src/a.py"], "backend", None, "application"),
        (["src/billing/a.md"], "", None, "payments"),
        (["a.md", "unlisted.py"], "", None, "governance"),
        (["a.md"], "security", None, "secrets"),
        (["a.md"], "", "data", "data"),
        (["src/billing/a.py"], "", "documentation-only", "payments"),
    ],
)
def test_the_class_is_the_highest_of_paths_teams_and_opinions(writes, team, said, expected):
    assert risk_of(POLICY, plan_of(Task("t", "x", tuple(writes), team=team)), [said]) == expected


def test_the_classes_fall_into_three_tiers():
    assert [tier(risk) for risk in RISK_CLASSES] == ["low", "medium", "medium", *["high"] * 8]


@pytest.mark.parametrize(
    ("risk", "scale", "seconds"),
    [("documentation-only", 1, 3600), ("application", 1, 86_400), ("data", 1, 300), ("data", 0, 150), ("data", 9, 450)],
)
def test_a_holds_length_comes_from_policy_and_standing_scales_it_within_bounds(risk, scale, seconds):
    assert hold_seconds(POLICY, risk, scale) == seconds


@pytest.mark.parametrize("minutes", [0, 7 * 24 * 60 + 1])
def test_a_hold_lasts_from_a_minute_to_a_week(minutes):
    with pytest.raises(msgspec.ValidationError):
        policy_of(risk={"hold_minutes": {"data": minutes}})
