"""What considerations, evidence claims, holds and demands for proof do to a decision."""

import pytest
from msgspec.structs import replace
from simulator import REVIEWER, SLUG, Simulator, codes, plan_of, policy_of

from telos.gate.review.concerns import overlap, scope_paths, waiver
from telos.gate.review.judgment import Concern, ConcernEvidence
from telos.merkle_dag.hashing import short
from telos.merkle_dag.lineage import obligation_hash
from telos.merkle_dag.plan import Obligation, Task

HOLD = Concern("slug", "it may lose data", "high", "hold")
CLAIM = Concern("slug", "it is there", "low", "evidence", ConcernEvidence("file-exists", "calc.py"))
PROVE = Concern("slug", "tenants may leak", prove="tenants cannot read each other's rows")
LOW = "documentation-only"
WAITS = "human-review-required"


def raised(concern, risk=LOW, required=("claude", "agy"), advisory=("grok",)):
    """The required seats approve, and so does `grok`, with this concern."""
    policy = policy_of(required, advisory, risk={"paths": {risk: ["*"]}})
    return Simulator(policy).reviewed().review("grok", "approve", concern)


def expired(risk, **council):
    return raised(HOLD, risk, **council).hold(HOLD, risk).expire(HOLD)


def test_a_consideration_blocks_nothing_however_severe():
    assert raised(Concern("plan", "ugly", "high")).decide().decision == "authorized"


def test_a_concern_is_named_by_its_meaning_and_not_its_severity():
    assert replace(CLAIM, severity="high").id == CLAIM.id
    changes = {"scope": "x", "claim": "x", "kind": "hold", "evidence": None, "prove": "x"}
    assert len({CLAIM.id, *(replace(CLAIM, **{name: value}).id for name, value in changes.items())}) == 6


@pytest.mark.parametrize(
    ("state", "decision"),
    [
        (None, WAITS),
        ("unresolved", WAITS),
        ("waived", WAITS),
        ("verified", "blocked"),
        ("dismissed", "authorized"),
        ("superseded", "authorized"),
    ],
)
def test_an_advisory_seats_claim_counts_as_the_controller_found_it(state, decision):
    run = raised(CLAIM)
    assert (run.dispose(CLAIM, state) if state else run).decide().decision == decision


@pytest.mark.parametrize(
    ("state", "decision"), [("verified", WAITS), ("superseded", WAITS), ("dismissed", "authorized")]
)
def test_a_claim_that_was_once_true_is_checked_against_each_new_plan(state, decision):
    run = raised(CLAIM).dispose(CLAIM, state).adopt(plan_of(goal="Another")).reviewed()
    assert run.decide().decision == decision


@pytest.mark.parametrize("concern", [CLAIM, HOLD, PROVE])
def test_only_an_owner_waives_a_concern(concern):
    run = raised(concern)
    run = run.dispose(CLAIM, "verified") if concern is CLAIM else run
    (finding,) = run.review("grok").decide().findings
    assert (finding.request, finding.role) == (waiver(run.history.concerns[concern.id]).hash, "owner")
    assert f"grok on slug: {concern.claim}" in finding.output
    assert ("file-exists" in finding.output) == (concern is CLAIM)
    assert (f"{concern.claim}\n--- after" in finding.output) == (concern is not CLAIM)
    assert run.answer(finding.request, key=REVIEWER).decide().decision != "authorized"
    assert run.answer(finding.request).decide().decision == "authorized"


def test_a_hard_stop_is_a_hold_credited_to_its_seat():
    run = Simulator().review("claude", hard_stops=("stop", " ")).reviewed("agy")
    (tracked,) = run.history.concerns.values()
    assert (tracked.seat, tracked.concern.kind, run.decide().decision) == ("claude", "hold", WAITS)


def test_a_hold_outlasts_approvals_revisions_and_any_record_but_a_waiver():
    run = raised(HOLD).hold(HOLD, LOW).adopt(plan_of(goal="Another")).reviewed("claude", "agy", "grok")
    assert codes(run.decide()) == ["APPROVAL_REQUIRED"]
    for state in ("dismissed", "waived", "superseded"):
        assert run.dispose(HOLD, state).decide().decision == WAITS
    assert run.answer(run.decide().findings[0].request, "reject").decide().decision == "blocked"


def test_a_hold_is_moot_only_while_the_plan_keeps_off_its_paths():
    run = raised(HOLD).hold(HOLD, LOW).adopt(plan_of(replace(SLUG, writes=("other.py",)))).reviewed()
    assert run.decide().decision == WAITS
    assert run.dispose(HOLD, "superseded").decide().decision == "authorized"
    assert run.adopt(plan_of()).decide().decision == WAITS


def test_time_alone_ends_no_hold():
    run = raised(HOLD).hold(HOLD, LOW)
    run.at += 10**6
    assert run.reviewed().decide().decision == WAITS


def test_an_expired_low_risk_hold_returns_to_review():
    run = expired(LOW)
    since = len(run.history.records) - 1
    assert (run.decide().decision, run.decide().reviews) == (None, {"claude": since, "agy": since})
    assert run.reviewed().decide().decision == "authorized"
    assert run.review("grok", "approve", HOLD).decide().decision == WAITS


def test_an_expired_medium_risk_hold_needs_a_model_other_than_the_one_that_raised_it():
    def run():
        return expired("data", required=("grok", "agy"), advisory=("gemini", "codex")).reviewed()

    assert list(run().decide().reviews) == ["gemini"]
    assert run().review("codex").decide().decision == "authorized"
    assert run().review("gemini", "reject").decide().decision == WAITS
    assert expired("data", required=("grok", "agy"), advisory=()).reviewed().decide().decision == WAITS


def test_standing_can_call_for_a_second_reviewer_of_a_low_risk_hold():
    run = raised(HOLD, LOW, ("grok",), ("gemini",)).hold(HOLD, LOW, second_reviewer=True).expire(HOLD).reviewed()
    assert list(run.decide().reviews) == ["gemini"]


def test_an_expired_high_risk_hold_needs_an_owner():
    run = expired("payments").reviewed("claude", "agy", "grok")
    (finding,) = run.decide().findings
    assert (finding.role, "ran out unresolved (payments risk)" in finding.message) == ("owner", True)
    assert run.answer(finding.request).decide().decision == "authorized"


def test_a_holds_class_is_the_highest_of_its_record_the_plan_and_any_seats_word():
    recorded = raised(HOLD).hold(HOLD, "secrets").expire(HOLD)
    planned = raised(HOLD, "secrets").hold(HOLD, LOW).expire(HOLD)
    said = expired(LOW).review("grok", risk="secrets")
    for run in (recorded, planned, said):
        assert run.reviewed().decide().decision == WAITS


def test_the_class_alone_stops_no_plan():
    assert Simulator().review("claude", risk="governance").reviewed("agy").decide().decision == "authorized"


def obliged(concern):
    obligation = Obligation(concern, "tests/test_slug.py::test_tenants")
    return plan_of(replace(SLUG, verifies=(obligation_hash(obligation),)), obligations=(obligation,))


@pytest.mark.parametrize(
    ("named", "decision"), [(PROVE.id, "authorized"), (short(PROVE.id), "authorized"), ("tenants", "revise")]
)
def test_a_demand_for_proof_stands_until_an_obligation_names_it(named, decision):
    run = raised(PROVE)
    assert (run.decide().decision, short(PROVE.id) in run.decide().findings[0].remedy) == ("revise", True)
    assert run.adopt(obliged(named)).reviewed().decide().decision == decision


@pytest.mark.parametrize("outcome", ["marked", "failed", None])
def test_an_obligation_is_discharged_only_by_its_own_test_passing(outcome):
    run = raised(PROVE).adopt(obliged(PROVE.id)).honest()
    assert run.done().merge_status == "ready"
    verdict = run.done(facts=run.facts(tested=run.tested({"tests/test_slug.py::test_tenants": outcome})))
    assert (verdict.merge_status, "UNDISCHARGED_OBLIGATION" in codes(verdict)) == ("blocked", True)


def test_a_scope_is_a_task_a_path_or_else_the_whole_plan():
    plan = plan_of(SLUG, Task("web", "x", ("web/", "b.py")), files={})
    assert scope_paths(plan, "web") == ("web/", "b.py")
    assert scope_paths(plan, "web/app.js") == ("web/",)
    assert scope_paths(plan, "plan") == ("b.py", "slug.py", "web/")
    assert overlap(["a/", "b"], ["a/b", "c"]) and overlap(["a/b", "c"], ["a/", "b"])
    assert [overlap(["a/"], ["a/b"]), overlap(["a/b"], ["a/"]), overlap(["a/"], ["ab"])] == [True, True, False]


def test_an_open_hold_asks_an_owner_once_and_no_seat_again():
    for run in (raised(HOLD).hold(HOLD, LOW), raised(HOLD, "payments").hold(HOLD, "payments"), expired("payments")):
        assert (codes(run.decide()), run.decide().reviews) == (["APPROVAL_REQUIRED"], {})


def test_a_waived_hold_needs_no_new_review_when_it_runs_out():
    run = expired(LOW)
    assert run.answer(waiver(run.history.concerns[HOLD.id]).hash).decide().decision == "authorized"


def test_an_expired_low_risk_hold_needs_no_second_model():
    for advisory in ((), ("gemini",)):
        assert expired(LOW, required=("grok",), advisory=advisory).reviewed().decide().decision == "authorized"


def test_a_second_reviewers_objection_stands_beside_its_approval():
    run = expired("data", required=("grok",), advisory=("gemini",)).reviewed("grok", "gemini")
    assert run.decide().decision == "authorized"
    assert run.review("gemini", "reject").decide().decision == WAITS
