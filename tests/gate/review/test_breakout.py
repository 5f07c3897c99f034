"""Whether a seat has passed exactly this work."""

import pytest
from msgspec.structs import replace
from simulator import SLUG, Simulator, codes, plan_of, policy_of

from telos.gate.ledger.events import Claimed
from telos.gate.review.judgment import Concern, ConcernEvidence

CLAIM = Concern("slug", "special-cased", "high", "evidence", ConcernEvidence("file-contains", "slug.py", "A B"))
OFFER = {"packet": {"offered": ("tests/test_more.py",)}}


def built(required=("claude", "codex", "agy"), advisory=("grok",), worker="codex", plan=None):
    policy = policy_of(required, advisory, risk={"paths": {"documentation-only": ["*"]}})
    return Simulator(policy, plan).reviewed().authorized().built(worker=worker)


def attack(run, seat, *judgment, **options):
    return run.review(seat, *judgment, stage="breakout", **options)


def test_a_council_with_a_required_model_needs_a_breakout():
    assert codes(built().closed().done()) == ["NOT_AUTHORIZED"]
    verdict = attack(built(), "grok").closed().done()
    assert (verdict.merge_status, verdict.assurance.breakout) == ("ready", "grok")


@pytest.mark.parametrize(("advisory", "eligible"), [((), []), (("grok",), ["grok"])])
def test_without_a_required_model_the_verdict_stands_and_names_no_breakout(advisory, eligible):
    run = built(["agy"], advisory).closed()
    assert (run.done().merge_status, run.done().assurance.breakout, run.breakout().eligible) == (
        "ready",
        None,
        eligible,
    )


def test_the_seat_that_wrote_the_code_passes_it_only_where_no_other_is_required():
    result = attack(built(), "codex").breakout()
    assert (result.seat, result.eligible) == (None, ["claude", "grok"])
    assert attack(built(["codex", "agy"]), "codex").breakout().seat == "codex"


def test_a_pass_is_bound_to_the_work_that_it_judged():
    run = attack(built(), "grok")
    assert run.settle("slug", {"slug.py": "something else"}).breakout().seat is None


def test_a_pass_needs_a_valid_packet_and_the_whole_diff_but_no_held_out_test():
    run = built(plan=plan_of(replace(SLUG, held_out=("tests/test_hidden.py",))))
    sent = run.manifest("breakout")
    assert [item.name for item in sent] == ["plan", "tests/test_slug.py", "slug.py"]
    assert attack(run, "grok", sent=sent[:-1]).breakout().seat is None
    assert attack(run, "grok", call={"response_id": ""}).breakout().seat is None
    assert attack(run, "grok", sent=sent).breakout().seat == "grok"


def test_a_required_seats_refusal_stands_against_any_pass():
    run = attack(attack(attack(built(), "claude", "reject"), "claude"), "grok")
    assert [finding.message for finding in run.closed().done().findings] == ["claude rejects the work: scripted"]


def test_an_advisory_refusal_passes_the_job_to_a_required_seat():
    run = attack(attack(built(), "grok", "revise"), "grok")
    assert (run.breakout().seat, run.breakout().findings, run.breakout().eligible) == (None, [], ["claude"])
    assert attack(run, "claude").closed().done().merge_status == "ready"


def test_an_offer_of_tests_is_spent_by_the_plan_made_from_it_and_a_bare_refusal_is_not():
    offer, bare = attack(built(), "claude", "revise", **OFFER), attack(built(), "claude", "revise")
    assert codes(offer.breakout()) == ["NOT_AUTHORIZED"]
    result = offer.adopt(offer.plan).breakout()
    assert (result.seat, result.findings, result.against, "claude" in result.eligible) == (None, [], [], True)
    assert codes(bare.adopt(bare.plan).breakout()) == ["NOT_AUTHORIZED"]


def test_reproduced_evidence_blocks_the_work_and_not_the_plan():
    run = attack(built(), "grok", "approve", CLAIM)
    assert codes(run.breakout()) == ["APPROVAL_REQUIRED"]
    assert codes(run.dispose(CLAIM, "verified", run.work).breakout()) == ["NOT_AUTHORIZED"]
    assert run.decide().decision == "authorized"
    run.settle("slug", {"slug.py": "mended"}).dispose(CLAIM, "superseded", run.work)
    assert attack(run, "grok").closed().done().merge_status == "ready"


def test_a_hold_on_the_work_needs_an_owner_even_after_it_runs_out():
    hold = Concern("slug", "danger", kind="hold")
    run = attack(built(), "grok", "approve", hold).hold(hold, "documentation-only").expire(hold).reviewed().closed()
    (finding,) = run.done().findings
    assert run.answer(finding.request).done().merge_status == "ready"


def test_a_breakout_demands_proof_by_offering_a_test_and_not_by_asking():
    assert attack(built(), "grok", "approve", Concern("slug", "x", prove="y")).closed().done().merge_status == "ready"


def test_a_seat_that_only_held_a_task_counts_as_its_worker():
    assert built().append(Claimed("slug", "grok")).breakout().eligible == ["claude"]
