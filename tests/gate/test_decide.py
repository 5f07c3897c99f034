"""decide(): each test takes an honest review and breaks one thing."""

import pytest
from msgspec.structs import replace
from simulator import OWNER, REVIEWER, SLUG, Simulator, codes, plan_of, policy_of

from telos.gate.ledger.events import Carried, Drafted, Failed, Objection
from telos.gate.review.judgment import Concern, Sent
from telos.gate.review.packets import Council, is_placeholder
from telos.merkle_dag.lineage import obligation_hash
from telos.merkle_dag.plan import Obligation, Suite


def uncounted(run):
    """Why the approval of `claude` does not count."""
    ruling = run.reviewed("agy").decide()
    assert (ruling.decision, ruling.reviews, codes(ruling)) == (None, {"claude": 0}, ["NOT_AUTHORIZED"])
    return ruling.findings[0].message


def test_every_required_seat_and_no_advisory_one_must_approve():
    run = Simulator(policy_of(["claude", "codex", "agy"], ["grok"]))
    assert run.decide().reviews == {"claude": 0, "codex": 0, "agy": 0}
    assert run.reviewed("claude", "agy").decide().reviews == {"codex": 0}
    ruling = run.reviewed("codex").decide()
    assert (ruling.decision, ruling.findings, ruling.reviews) == ("authorized", [], {})
    assert run.council.model_reviewers() == ("claude", "codex")
    assert run.review("grok", "reject").decide().decision == "authorized"


@pytest.mark.parametrize(
    ("decision", "edits", "expected", "verb"),
    [
        ("reject", (), "blocked", "rejects the plan"),
        ("revise", (), "revise", "asks for changes to the plan"),
        ("approve", ("rename it",), "revise", "asks for changes to the plan"),
    ],
)
def test_a_refusal_stands_whatever_the_seat_says_before_or_after(decision, edits, expected, verb):
    run = Simulator().reviewed().review("claude", decision, Concern("slug", "odd"), required_edits=edits).reviewed()
    ruling = run.decide()
    assert (ruling.decision, ruling.reviews) == (expected, {})
    (finding,) = ruling.findings
    assert (finding.message, finding.output) == (f"claude {verb}: scripted", "\n".join([*edits, "slug: odd"]))
    assert run.authorized().built().passed().closed().done().merge_status == "blocked"


def test_a_rejection_outranks_a_request_for_edits():
    assert Simulator().review("agy", "revise").review("claude", "reject").decide().decision == "blocked"


def test_a_rejection_in_an_earlier_run_stands_for_its_plan_alone():
    packet = Simulator(nonce="earlier").review("claude", "reject").history.reviews[0][1].packet
    run = Simulator().append(Carried(refusals=(packet,)))
    assert run.reviewed().decide().decision == "blocked"
    assert run.adopt(plan_of(goal="Another")).reviewed().decide().decision == "authorized"


def test_any_change_to_the_plan_needs_new_packets():
    run = Simulator().reviewed().adopt(plan_of(replace(SLUG, requirements="other")))
    assert run.decide().reviews == {"claude": 0, "agy": 0}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"packet": {"run": "0" * 12}}, "another run"),
        ({"packet": {"plan": "blake3:other"}}, "has not reviewed all"),
        ({"packet": {"stage": "breakout"}}, "has not reviewed all"),
        ({"packet": {"work": "blake3:work"}}, "has not reviewed all"),
        ({"packet": {"manifest": "blake3:unknown"}}, "what the seat was sent"),
        ({"secret": b"another seat's"}, "HMAC"),
        ({"call": {"provider": "rules"}}, "another provider"),
        ({"call": {"response_id": ""}}, "no response id"),
        ({"call": {"model": " "}}, "no model"),
    ],
)
def test_a_faulty_packet_does_not_count_and_a_sound_one_after_it_does(fault, cause):
    run = Simulator().review("claude", **fault)
    assert cause in uncounted(run)
    assert run.review("claude").decide().decision == "authorized"


def test_without_the_secrets_the_hmac_is_not_checked():
    run = Simulator().review("claude", secret=b"unknown here")
    assert Council(run.policy, run.plan, run.history, {}).has_answered("claude")


def test_placeholders_are_not_response_ids_and_short_ids_are():
    assert all(map(is_placeholder, ["", " null ", "N/A", "chatcmpl-xxx", "msg_", "00000000-0000", "<id>", "{id}"]))
    assert not any(map(is_placeholder, ["1", "chatcmpl-7", "msg_01X", "test-81f"]))


def test_a_response_id_counts_only_if_no_other_call_in_the_run_has_it():
    shared = {"response_id": "7"}
    planner, worker, twin = Simulator(), Simulator(), Simulator(policy_of(advisory=["grok"]))
    planner.append(Drafted(planner.call("claude", **shared)))
    worker.append(Failed("slug", "e", "claude", "TEST_FAILED", "log", (worker.call("claude", **shared),)))
    for run in (planner, worker, twin.review("grok", call=shared)):
        assert "used twice" in uncounted(run.review("claude", call=shared))


def test_the_rules_may_give_the_same_id_twice():
    run = Simulator(policy_of(["agy"]))
    assert (
        run.review("agy", call={"response_id": "7"})
        .review("agy", call={"response_id": "7"})
        .council.has_answered("agy")
    )


@pytest.mark.parametrize("kind", ["plan", "test", "document", "diff"])
def test_a_model_must_be_sent_every_piece_of_everything(kind):
    def run():
        return Simulator(plan=plan_of(change="blake3:work"), inputs={"document:spec.md": "blake3:d", "idea": "i"})

    (item,) = (sent for sent in run().manifest() if sent.kind == kind)
    rest = [sent for sent in run().manifest() if sent != item]
    assert "all of this plan" in uncounted(run().review("claude", sent=rest))
    other = replace(item, name="other") if kind == "diff" else replace(item, hash="blake3:other")
    assert "all of this plan" in uncounted(run().review("claude", sent=[*rest, other]))
    halved = run().review("claude", sent=[*rest, replace(item, pieces=2)])
    assert "all of this plan" in uncounted(halved.review("claude", sent=[replace(item, pieces=2)]))
    assert halved.review("claude", sent=[replace(item, piece=1, pieces=2)]).decide().decision == "authorized"


def test_the_rules_need_only_the_plan():
    run = Simulator(policy_of(["agy"]))
    assert run.review("agy", sent=[]).decide().decision is None
    assert run.review("agy", sent=[Sent("plan", "plan", run.plan.hash)]).decide().decision == "authorized"


def test_an_obligation_needs_a_task_that_lists_it_and_runs_its_test():
    def decision(check, is_listed):
        obligation = Obligation("c1", check)
        task = replace(SLUG, verifies=(obligation_hash(obligation),) * is_listed)
        return Simulator(plan=plan_of(task, obligations=(obligation,))).reviewed().decide().decision

    assert decision("tests/test_slug.py::test_it", True) == "authorized"
    assert decision("tests/test_slug.py::test_it", False) == "revise"
    assert decision("tests/test_other.py::test_it", True) == "revise"


def test_a_plan_keeps_off_the_runs_protected_paths():
    ruling = Simulator(protected=("*.py", "!tests/*")).reviewed().decide()
    assert (ruling.decision, [finding.path for finding in ruling.findings]) == ("blocked", ["slug.py"])
    assert Simulator(protected=("docs/",)).reviewed().decide().decision == "authorized"


def test_a_setup_that_the_base_does_not_have_needs_an_owner():
    suite = Suite("pytest", ("pytest",), setup="make")
    run = Simulator(plan=plan_of(suites=(suite,)))
    assert (run.decide().decision, run.decide().reviews) == ("human-review-required", {"claude": 0, "agy": 0})
    request = run.reviewed().decide().findings[0].request
    assert run.answer(request, key=REVIEWER).decide().decision == "human-review-required"
    assert run.answer(request, "reject").decide().decision == "blocked"
    assert run.answer(request, key=OWNER).decide().decision == "authorized"
    known = policy_of(suites=[{"runner": "pytest", "command": ["x"], "setup": "make"}])
    for changes, decision in [
        ({}, "authorized"),
        ({"setup": ""}, "authorized"),
        ({"cwd": "web"}, "human-review-required"),
        ({"env": {"A": "1"}}, "human-review-required"),
    ]:
        assert Simulator(known, plan_of(suites=(replace(suite, **changes),))).reviewed().decide().decision == decision


MORE = replace(SLUG, tests=("tests/test_slug.py", "tests/test_more.py"))
ALTERED = plan_of(files={"tests/test_slug.py": "assert True"})
NARROWED = plan_of(replace(SLUG, tests=("tests/test_slug.py::test_one",)))


@pytest.mark.parametrize("revised", [ALTERED, NARROWED, plan_of(files={})])
def test_once_work_has_started_a_weaker_test_needs_a_person(revised):
    assert Simulator().reviewed().authorized().adopt(revised).reviewed().decide().decision == "authorized"
    run = Simulator().reviewed().authorized().built().adopt(revised).reviewed()
    (finding,) = run.decide().findings
    assert run.decide().decision == "human-review-required"
    assert run.answer(finding.request, key=REVIEWER).decide().decision == "authorized"


def test_a_revision_may_add_tests():
    assert Simulator().reviewed().authorized().built().adopt(plan_of(MORE)).reviewed().decide().decision == "authorized"


def test_a_stalemate_goes_to_a_person_and_their_answer_does_not_replace_the_review():
    run = Simulator()
    for _ in range(2):
        run.draft("claude", run.plan.hash).draft("codex", run.plan.hash, [Objection("plan", "too slow")])
    ruling = run.decide()
    assert (ruling.decision, ruling.reviews) == ("human-review-required", {})
    assert "codex on plan: too slow" in ruling.findings[0].output
    assert run.answer(ruling.findings[0].request, "reject", REVIEWER).decide().decision == "blocked"
    assert run.answer(ruling.findings[0].request, "approve", REVIEWER).decide().decision is None
    assert run.reviewed().decide().decision == "authorized"


def test_convergence_is_not_authorization_and_an_unfinished_workshop_is_not_convergence():
    run = Simulator()
    assert run.draft("claude", run.plan.hash).decide().decision == "human-review-required"
    assert run.draft("codex", run.plan.hash).decide().decision is None


def test_a_recorded_decision_is_not_taken_on_trust():
    verdict = Simulator().reviewed("agy").authorized().built().passed().closed().done()
    assert (verdict.merge_status, verdict.decision, codes(verdict)) == ("blocked", None, ["NOT_AUTHORIZED"])


def test_a_seat_is_told_only_of_its_own_faults_on_this_plan():
    run = Simulator().review("claude", secret=b"wrong").adopt(plan_of(goal="Another")).review("agy", secret=b"wrong")
    assert "all of this plan" in uncounted(run)


def test_a_packet_from_a_seat_that_the_policy_lacks_does_not_count():
    run = Simulator(policy_of(seats={"bob": {"provider": "command", "command": ["x"]}})).review("bob")
    assert not Council(policy_of(), run.plan, run.history, {}).has_answered("bob")


def test_a_file_sent_as_code_does_not_stand_for_its_diff():
    run = Simulator(plan=plan_of(change="blake3:work"))
    sent = [replace(item, kind="code") if item.kind == "diff" else item for item in run.manifest()]
    assert "all of this plan" in uncounted(run.review("claude", sent=sent))


def test_a_setup_with_the_bases_own_variables_needs_no_owner_and_one_without_them_does():
    policy = policy_of(suites=[{"runner": "pytest", "command": ["x"], "setup": "make", "env": {"A": "1"}}])
    for env, decision in (({"A": "1"}, "authorized"), ({}, "human-review-required")):
        plan = plan_of(suites=(Suite("pytest", ("x",), setup="make", env=env),))
        assert Simulator(policy, plan).reviewed().decide().decision == decision


def test_a_rejected_request_is_listed_once():
    run = Simulator(plan=plan_of(suites=(Suite("pytest", ("pytest",), setup="make"),))).reviewed()
    assert codes(run.answer(run.decide().findings[0].request, "reject").decide()) == ["NOT_AUTHORIZED"]


def test_the_request_to_drop_tests_lists_them_in_one_order():
    names = tuple(f"tests/test_slug.py::test_{letter}" for letter in "abcdefgh")
    run = Simulator(plan=plan_of(replace(SLUG, tests=names))).authorized().built().adopt(plan_of())
    assert "\n".join(names) in run.decide().findings[0].output
