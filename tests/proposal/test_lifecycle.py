"""Concerns, holds, obligations, the workshop and the breakout, end to end. The seats are scripted."""

import re
import time
from unittest.mock import patch

import pytest
from chamber import authorized, claim, edits, says
from project import APPROVE, SLUG, TEST_SLUG, slug_plan, slug_task
from standin import Fault

from telos.merkle_dag import limits

IDEA = "Add a slugify function"
HOLD = {"scope": "slug.py", "claim": "URLs may change", "class": "hold"}
PROVE = {"scope": "slug", "claim": "blank text may crash", "prove": "blank text gives a blank slug"}
TEST_BLANK = '\n\ndef test_blank():\n    assert slugify(" ") == ""\n'
CHEAT = 'def slugify(text):\n    return "a-b"\n'
MORE = TEST_SLUG.replace("A B", "C D").replace("a-b", "c-d")
OFFER = says("revise", tests=[{"task": "slug", "path": "tests/test_more.py", "content": MORE}])


def later(hours):
    now = time.time
    return patch("time.time", lambda: now() + hours * 3600)


def approve(chamber, result, key):
    (request,) = result.requests
    assert [finding["request"] for finding in chamber.telos("status")["requests"]] == [request]
    assert chamber.telos("approve", request, "--reason", "considered", "--key", key).status == 0


def obliged(test):
    def plan(prompt):
        concern = re.search(r"obligation with the concern (\w+)", prompt)[1]
        obligations = [{"concern": concern, "check": "tests/test_slug.py::test_blank"}]
        return slug_plan([slug_task(verifies=[concern])], {"tests/test_slug.py": test}, obligations=obligations)

    return plan


@pytest.mark.slow
def test_a_demand_for_proof_is_revised_in_authorized_and_discharged(chamber):
    chamber.convene(["claude", "codex", "agy"], ["grok", "gemini"])
    chamber.script("claude", plan=[slug_plan(), obliged(TEST_SLUG + TEST_BLANK)])
    chamber.script("codex", review=[says("revise", PROVE), APPROVE])
    proposed = authorized(chamber.telos("propose", IDEA))
    before = chamber.counts()
    result = chamber.telos("build", "--run", proposed["run"]).ready()
    assert result["plan_hash"] == proposed["plan_hash"]
    assert chamber.counts() == before | {"codex": before["codex"] + 1, "grok": before["grok"] + 1}
    assert [event["decision"] for event in chamber.events(result["run"], "decided")] == ["revise", "authorized"]
    assert result["assurance"]["model_reviewers"] == ["claude", "codex", "grok", "gemini"]
    assert chamber.clone(result["branch"]).telos("verify").ready()["assurance"]["breakout"] == "grok"


def test_an_undischarged_obligation_blocks_although_every_task_settled(chamber):
    skipped = "import pytest\n" + TEST_SLUG + TEST_BLANK.replace("def", "@pytest.mark.skip\ndef")
    chamber.script("claude", plan=[slug_plan(), obliged(skipped)], review=[says("approve", PROVE), APPROVE])
    result = chamber.telos("build", IDEA).blocked()
    assert (result.codes, result["tasks"]) == ({"UNDISCHARGED_OBLIGATION"}, [{"id": "slug", "state": "settled"}])


def test_a_rejected_plan_starts_no_worker_and_resubmitting_it_rolls_no_dice(chamber):
    chamber.script("claude", review=[says("reject", {"scope": "slug", "claim": "breaks old links"}), APPROVE])
    for _ in range(2):
        assert chamber.build_by_seats().blocked("NOT_AUTHORIZED")["decision"] == "blocked"
    assert chamber.counts() == {"claude": 1}
    authorized(chamber.propose(slug_plan(goal="Add slugify, reworded")))
    authorized(chamber.propose(slug_plan([slug_task(writes=["b.py"], tests=["b_test.py"])], {"b_test.py": TEST_SLUG})))
    assert ["breaks old links" in prompt for prompt in chamber.calls("claude")] == [False, True, False]


def test_a_later_rejection_stops_a_plan_that_was_authorized(chamber):
    chamber.script("claude", review=[APPROVE, says("reject")])
    run = authorized(chamber.propose())["run"]
    chamber.propose().blocked("NOT_AUTHORIZED")
    assert chamber.telos("build", "--run", run).blocked("NOT_AUTHORIZED")["decision"] == "blocked"
    assert chamber.calls("claude", "work") == []


def test_a_plan_altered_after_its_authorization_is_not_built(chamber):
    result = authorized(chamber.propose())
    (stored,) = chamber.root.glob(f".git/telos/runs/*/kept/{result['plan_hash'].removeprefix('blake3:')}")
    stored.write_text(stored.read_text().replace("lowercased", "uppercased"))
    chamber.telos("build", "--run", result["run"]).blocked("PLAN_TAMPERED")
    assert chamber.calls("claude", "work") == []


def test_an_advisory_seats_reproduced_evidence_blocks_whenever_the_fault_is_there(chamber):
    chamber.convene(["claude", "agy"], ["grok"])
    chamber.script("grok", review=[says("approve", claim("file-contains", "tests/test_slug.py", '"A B"')), APPROVE])
    assert "reproduced: grok" in chamber.build_by_seats().blocked("NOT_AUTHORIZED")["findings"][0]["message"]
    authorized(chamber.propose(slug_plan(files={"tests/test_slug.py": MORE})))
    chamber.propose(slug_plan(goal="The first plan, reworded")).blocked("NOT_AUTHORIZED")
    assert chamber.calls("claude", "work") == []


def test_each_kind_of_evidence_is_reproduced_or_contradicted(chamber):
    chamber.write({"c.json": '{"a": [{"b/c": 1}]}', "ok.json": '{"type": "object"}', "no.json": '{"type": "array"}'})
    chamber.write({"tests/test_old.py": "def test_bad():\n    assert 0\n\n\ndef test_good():\n    assert 1\n"})
    chamber.convene(["claude", "agy"], paths={"protected": ["slug.py"]})
    true = [
        claim("test-fails", "tests/test_old.py::test_bad"), claim("schema", "c.json", "no.json"),
        claim("path-policy", "slug.py"), claim("file-exists", "calc.py"), claim("file-missing", "absent.py"),
        claim("file-contains", "calc.py", "a + b"), claim("file-lacks", "calc.py", "a - b"),
        claim("json-equals", "c.json", "1", pointer="/a/0/b~1c"),
    ]  # fmt: skip
    false = [
        claim("test-fails", "tests/test_old.py::test_good"), claim("test-fails", "tests/test_slug.py"),
        claim("schema", "c.json", "ok.json"), claim("path-policy", "tidy.py"), claim("file-exists", "absent.py"),
        claim("file-missing", "calc.py"), claim("file-missing", "slug.py"), claim("file-missing", "../outside"),
        claim("file-contains", "calc.py", "a - b"), claim("file-lacks", "calc.py", "a + b"),
        claim("json-equals", "c.json", "true", pointer="/a/0/b~1c"), claim("artifact-hash", "tests/test_slug.py"),
        claim("plan-hash"), claim("provenance"), claim("signature"),
    ]  # fmt: skip
    chamber.script("claude", review=[says("approve", *true, *false, claim("schema", "calc.py", "ok.json"))])
    tidy = slug_task(id="tidy", writes=["tidy.py"], tests=["tests/test_old.py"], proof="preserve")
    result = chamber.propose(slug_plan([slug_task(), tidy])).blocked("NOT_AUTHORIZED")
    states = [event["state"] for event in chamber.events(result["run"], "disposed")]
    assert states == ["verified"] * len(true) + ["dismissed"] * len(false) + ["unresolved"]
    (row,) = chamber.telos("status", "--standing")["standing"]
    assert row["record"] == {"raised": len(states), "verified": len(true), "dismissed": len(false), "expired": 0}
    assert f"{len(true)} verified, {len(false)} dismissed" in chamber.plain("status", "--standing").stdout


def test_a_claim_of_bad_provenance_is_reproduced_by_a_packet_that_does_not_hold(chamber):
    chamber.script("claude", review=[Fault(status=401), says("approve", claim("provenance"))])
    run = chamber.propose().unknown("SEAT_UNAVAILABLE")["run"]
    chamber.env["TELOS_SECRET_AGY"] = "ab" * 32
    assert "reproduced" in chamber.telos("propose", "--run", run).blocked("NOT_AUTHORIZED")["findings"][0]["message"]


def test_a_medium_risk_hold_that_expires_needs_another_seats_approval(chamber):
    chamber.convene(["claude", "agy"], ["grok"], risk={"paths": {"application": ["*"]}})
    chamber.script("claude", review=[says("approve", HOLD), APPROVE])
    chamber.script("grok", review=[APPROVE, says("revise")])
    run = chamber.propose().blocked("APPROVAL_REQUIRED")["run"]
    with later(25):
        assert "ran out" in chamber.telos("propose", "--run", run).blocked()["findings"][0]["message"]
    assert chamber.counts() == {"claude": 2, "grok": 2}


def test_a_low_risk_hold_that_expires_approves_nothing_and_returns_to_review(chamber):
    chamber.convene(["claude", "agy"], risk={"paths": {"documentation-only": ["*"]}})
    chamber.script("claude", review=[says("approve", HOLD), Fault(status=401), APPROVE])
    run = chamber.propose().blocked("APPROVAL_REQUIRED")["run"]
    with later(0.9):
        chamber.telos("build", "--run", run).blocked("APPROVAL_REQUIRED")
        assert chamber.telos("status")["runs"][0]["holds"][0]["claim"] == HOLD["claim"]
    with later(1.1):
        chamber.telos("build", "--run", run).unknown("SEAT_UNAVAILABLE")
        assert [event["state"] for event in chamber.events(run, "disposed")] == ["expired-unresolved"]
        authorized(chamber.telos("propose", "--run", run))
    assert (chamber.counts(), chamber.calls("claude", "work")) == ({"claude": 3}, [])


def test_a_high_risk_hold_outlives_its_time_and_other_runs_until_an_owner_waives_it(chamber):
    key = chamber.person()
    chamber.script("claude", review=[says("approve", HOLD), APPROVE])
    chamber.propose().blocked("APPROVAL_REQUIRED")
    authorized(chamber.propose(slug_plan([slug_task(writes=["other.py"])])))
    with later(25):
        result = chamber.propose(slug_plan(goal="Add slugify, reworded")).blocked("APPROVAL_REQUIRED")
        assert "ran out unresolved (governance risk)" in result["findings"][0]["message"]
        assert chamber.telos("approve", *result.requests, "--reason", "considered", "--key", key).status == 0
        built = chamber.telos("build", "--run", result["run"]).ready()
    chamber.clone(built["branch"]).telos("verify").ready()


def test_a_workshop_converges_once_the_objector_closes_its_objection_and_reviewers_see_none_of_it(chamber):
    def closing(prompt):
        return {"closed": [{"id": re.search(r"(\w+) \(yours\)", prompt)[1], "state": "resolved"}]}

    chamber.convene(["claude", "codex", "agy"])
    chamber.script("claude", plan=[slug_plan(), slug_plan([slug_task(requirements="mended")])])
    chamber.script("codex", plan=[{"objections": [{"scope": "slug", "claim": "too vague"}]}, closing])
    authorized(chamber.telos("propose", IDEA))
    assert "(theirs) on slug: too vague" in chamber.calls("claude", "plan")[1]
    (review,) = chamber.calls("codex", "review")
    assert ("mended" in review, "too vague" in review, chamber.calls("claude", "review")) == (True, False, [review])


def test_a_stalemate_is_answered_by_a_person_and_then_reviewed(chamber):
    key = chamber.person("rui", "reviewer")
    chamber.convene(["claude", "codex", "agy"], ["grok"])
    chamber.script("codex", plan=[{"objections": [{"scope": "slug", "claim": "use a library"}]}, {}])
    result = chamber.telos("build", IDEA).blocked("APPROVAL_REQUIRED")
    assert (result["decision"], chamber.counts()) == ("human-review-required", {"claude": 2, "codex": 2})
    approve(chamber, result, key)
    authorized(chamber.telos("propose", "--run", result["run"]))
    assert chamber.counts() == {"claude": 3, "codex": 3, "grok": 1}


def test_a_seat_that_never_agrees_ends_the_run_after_a_bounded_number_of_revisions(chamber):
    chamber.script("claude", plan=[slug_plan(goal=f"Try {n}") for n in range(9)], review=[says("revise")])
    assert chamber.telos("build", IDEA).blocked("NOT_AUTHORIZED")["decision"] == "revise"
    assert chamber.counts() == {"claude": 2 * (limits.REVISIONS + 1)}


def test_hard_coded_work_is_caught_by_the_breakouts_test_and_built_again(chamber):
    chamber.convene(["claude", "agy"], ["grok"], build={"attempts": 1})
    chamber.script("claude", work=[edits({"slug.py": CHEAT}), edits({"slug.py": SLUG})])
    chamber.script("grok", breakout=[OFFER, APPROVE])
    result = chamber.build_by_seats().ready()
    assert '+    return "a-b"' in chamber.calls("grok", "breakout")[0]
    assert "test_more.py" in chamber.calls("claude", "review")[1]
    assert "assert 'a-b' == 'c-d'" in chamber.calls("claude", "work")[1]
    assert (
        chamber.git("show", f"{result['branch']}:slug.py", f"{result['branch']}:tests/test_more.py") == SLUG + MORE[:-1]
    )


def test_an_offered_test_that_the_review_refuses_or_that_is_no_test_does_not_count(chamber):
    chamber.convene(["claude", "agy"], ["grok"])
    junk = [
        {"task": "slug", "path": path, "content": MORE} for path in ("calc.py", "calc.py/test_x.py", "../test_x.py")
    ]
    chamber.script("claude", review=[APPROVE, says("reject")])
    chamber.script("grok", breakout=[OFFER, says("revise", tests=junk), APPROVE])
    result = chamber.build_by_seats().ready()
    assert "did not accept" in result["notes"][0]
    changed = chamber.git("diff", "--name-only", "main", result["branch"], "--", ":!.telos")
    assert changed.split() == ["slug.py", "tests/test_slug.py"]
    assert [len(chamber.calls("claude", role)) for role in ("review", "work")] == [2, 1]


def test_evidence_from_a_breakout_sends_the_work_back_until_the_fault_is_gone(chamber):
    chamber.convene(["claude", "agy"], ["grok"])
    chamber.script("claude", work=[edits({"slug.py": CHEAT}), edits({"slug.py": SLUG})])
    chamber.script("grok", breakout=[says("approve", claim("file-contains", "slug.py", "a-b")), APPROVE])
    run = chamber.build_by_seats().ready()["run"]
    assert "reproduced: grok" in chamber.calls("claude", "work")[1]
    assert [event["state"] for event in chamber.events(run, "disposed")] == ["verified", "superseded"]


def test_a_blank_breakout_falls_to_a_required_seat_and_then_to_unknown(chamber):
    chamber.convene(["claude", "agy"], ["grok"])
    chamber.script("grok", breakout=[Fault(text="")])
    chamber.script("claude", breakout=[Fault(text="Looks good!")])
    run = chamber.build_by_seats().unknown("SEAT_UNAVAILABLE")["run"]
    chamber.script("claude", breakout=[APPROVE])
    assert chamber.telos("build", "--run", run).ready()["assurance"]["breakout"] == "claude"
    assert [len(chamber.calls("claude", role)) for role in ("review", "work")] == [1, 1]


def test_a_breakout_that_is_never_content_ends_blocked(chamber):
    task = {"id": "a", "requirements": "write a", "writes": ["a"], "check": ["test", "-f", "a"]}
    chamber.script("claude", work=[edits({"a": str(n)}) for n in range(9)], breakout=[says("reject")])
    chamber.build_by_seats(slug_plan([task], {})).blocked("NOT_AUTHORIZED")
    assert len(chamber.calls("claude", "breakout")) == limits.BREAKOUT_ROUNDS


@pytest.mark.parametrize("code", [CHEAT, SLUG], ids=["hard-coded", "honest"])
def test_certify_runs_the_breakouts_test_against_the_authors_work(chamber, code):
    chamber.script("claude", breakout=[OFFER, APPROVE])
    chamber.branch({"slug.py": code, "tests/test_slug.py": TEST_SLUG})
    result = chamber.telos("certify")
    assert "+def slugify" in chamber.calls("claude", "review")[0]
    if code == CHEAT:
        assert MORE in result.blocked("TEST_FAILED")["findings"][0]["output"]
        chamber.telos("certify").blocked("TEST_FAILED")
        assert chamber.counts() == {"claude": 3}
    else:
        assert result.ready()["assurance"]["breakout"] == "claude"
        chamber.verify().ready()
