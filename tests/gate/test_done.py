"""Each step of `done()`: an honest run with one thing broken."""

import pytest
from msgspec.structs import replace
from simulator import EXISTING_TEST, REVIEWER, SEED, SLUG, Simulator, codes, entry, plan_of, policy_of

from telos.gate.accounting import signed_steps
from telos.gate.edits import Edit
from telos.gate.ledger.events import Closed
from telos.gate.ledger.evidence import ATTRIBUTES, ATTRIBUTES_PATH, in_order, stray_files
from telos.gate.testing.outcomes import Case, Report
from telos.gate.testing.suite_runs import SuiteRuns
from telos.gate.verdict import Finding
from telos.merkle_dag.chain import line_hash, signed_line
from telos.merkle_dag.lineage import obligation_hash, plan_bytes
from telos.merkle_dag.plan import Obligation, Task
from telos.merkle_dag.tree import EXECUTABLE, SYMLINK, Artifact, tree_hash

NEW_TEST = "tests/test_slug.py::test_it"
MERGED = ".telos/runs/0123456789ab"


def authorized(*args, **opened):
    return Simulator(*args, **opened).reviewed().authorized()


@pytest.fixture
def run():
    return Simulator().honest()


def with_file(run, path, before, after, **facts):
    return run.done(facts=run.facts(files=run.facts().files | {path: Artifact(path, before, after)}, **facts))


def test_an_honest_run_is_ready_and_says_what_it_rests_on(run):
    verdict = run.done()
    assert (verdict.merge_status, verdict.run, verdict.plan_hash, verdict.decision) == (
        "ready",
        run.history.run,
        run.plan.hash,
        "authorized",
    )
    assert [(task.id, task.state) for task in verdict.tasks] == [("slug", "settled")]
    assurance = verdict.assurance
    assert (assurance.proof, assurance.tests_by_author, assurance.model_reviewers) == ("new", False, ("claude",))
    assert (assurance.hmac_checked, assurance.breakout, assurance.tests_passed) == (True, "claude", 2)
    assert run.done([run.evidence(secrets={})]).assurance.hmac_checked is False


def test_damaged_evidence(run):
    open_run = authorized().built().passed()
    for evidence, code in (
        (run.evidence(ledger=None), "MISSING_LEDGER"),
        (run.evidence(plan=None), "PLAN_TAMPERED"),
        (run.evidence(plan=plan_bytes(plan_of(goal="Another"))), "PLAN_TAMPERED"),
        (run.evidence(folder="0" * 12), "LEDGER_BROKEN"),
        (open_run.evidence(), "LEDGER_BROKEN"),
    ):
        assert codes(run.done([evidence])) == [code]


def test_every_record_must_be_a_trusted_controllers():
    assert codes(Simulator(seed=bytes(32)).honest().done()) == ["UNKNOWN_SIGNER"]
    run = authorized().built().passed()
    run.seed = bytes(32)
    assert codes(run.closed().done()) == ["UNKNOWN_SIGNER"]
    assert codes(Simulator(policy_of(signers={})).honest().done()) == ["UNKNOWN_SIGNER"]


def test_lineage(run):
    assert codes(run.done(facts=run.facts(runs_once_merged=frozenset([run.history.run])))) == ["STALE_LINEAGE"]
    later = Simulator(previous="0123456789ab").honest()
    assert codes(later.done()) == ["STALE_LINEAGE"]
    for where in ("runs_on_base", "runs_once_merged"):
        assert codes(later.done(facts=later.facts(**{where: frozenset(["0123456789ab"])}))) == []


def test_a_recorded_decision_is_not_believed():
    assert codes(Simulator().reviewed("agy").authorized().built().passed().closed().done()) == ["NOT_AUTHORIZED"]
    assert codes(Simulator().reviewed().built().authorized().passed().closed().done()) == ["NOT_AUTHORIZED"]
    assert codes(authorized().built().closed().done()) == ["NOT_AUTHORIZED"]
    assert codes(authorized().built().review("claude", "reject", stage="breakout").closed().done()) == [
        "NOT_AUTHORIZED"
    ]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"effective": "blake3:other"}, "STALE_LINEAGE"),
        ({"failed_before": ()}, "VACUOUS_TEST"),
        ({"files": {"other.py": "x"}}, "UNDECLARED_CHANGE"),
    ],
)
def test_a_faulty_settlement(fields, code):
    assert codes(authorized().settle("slug", **fields).passed().closed().done()) == [code]


@pytest.mark.parametrize(("path", "protected"), [("tests/test_slug.py", ()), ("tests/.git/x", ()), ("tests/x", ("x",))])
def test_a_declared_folder_does_not_cover_everything(path, protected):
    run = authorized(None, plan_of(replace(SLUG, writes=("tests/",))), protected=protected)
    assert "UNDECLARED_CHANGE" in codes(run.settle("slug", {path: "x"}).passed().closed().done())


def test_the_ledger_must_freeze_the_plans_files():
    assert codes(Simulator().adopt(plan_of(), frozen=()).honest().done()) == ["PLAN_TAMPERED"]


def test_a_task_must_be_built_on_its_parents_version():
    plan = plan_of(SLUG, Task("more", "more", ("slug.py",), check=("true",), proof="preserve"))
    assert codes(Simulator(None, plan).honest().done()) == []
    run = (
        authorized(None, plan)
        .settle("slug")
        .settle("more", artifacts=(Artifact("slug.py", entry("other"), entry("x")),))
    )
    assert codes(run.passed().closed().done()) == ["STALE_LINEAGE"]


def certified(artifact, settled=None, **opened):
    plan = plan_of(Task("change", "x", (artifact.path,), proof="preserve"), change=tree_hash([artifact]))
    return authorized(None, plan, **opened).settle("change", artifacts=(settled or artifact,)).passed().closed()


def test_certified_work_must_be_what_was_reviewed():
    reviewed = Artifact("a.py", None, entry("x"))
    assurance = certified(reviewed).done().assurance
    assert (codes(certified(reviewed).done()), assurance.proof, assurance.tests_by_author) == ([], "preserve", True)
    assert codes(certified(reviewed, replace(reviewed, after=entry("y"))).done()) == ["ARTIFACT_MISMATCH"]


def test_the_diff_is_exactly_what_was_signed(run):
    signed = entry("by slug")
    for before, after, cause in (
        (None, entry("other"), "changed after"),
        (None, None, "deleted"),
        (None, entry("by slug", EXECUTABLE), "its mode"),
        (entry("the base's"), signed, "it is not the clean merge"),
    ):
        (finding,) = with_file(run, "slug.py", before, after).findings
        assert (finding.code, finding.task, finding.path, finding.message.startswith(cause)) == (
            "ARTIFACT_MISMATCH",
            "slug",
            "slug.py",
            True,
        )
    assert codes(with_file(run, "slug.py", signed, signed)) == []
    assert codes(with_file(run, "other.py", None, signed)) == ["UNDECLARED_CHANGE"]
    assert codes(with_file(run, "other.py", signed, signed)) == []
    assert codes(run.done(facts=run.facts(files={}))) == ["ARTIFACT_MISMATCH"] * 2
    assert set(codes(run.done([]))) == {"MISSING_LEDGER", "UNDECLARED_CHANGE"}
    assert run.done([], run.facts(files={}, tested=None)).merge_status == "ready"


def test_a_file_may_be_the_three_way_merge_and_nothing_else(run):
    moved = ("slug.py", entry("the base's"))
    assert codes(with_file(run, *moved, entry("merged"), carried={"slug.py": entry("merged")})) == []
    assert codes(with_file(run, *moved, entry("more"), carried={"slug.py": entry("merged")})) == ["ARTIFACT_MISMATCH"]
    assert codes(with_file(run, *moved, None)) == ["ARTIFACT_MISMATCH"]


def test_runs_on_one_branch_join_up_in_the_order_that_they_name(run):
    def second(before):
        plan = plan_of(Task("more", "more", ("slug.py",), proof="preserve"))
        later = authorized(None, plan, previous=run.history.run, at=1.0)
        return later.settle("more", artifacts=(Artifact("slug.py", before, entry("two")),)).passed().closed()

    def verdict(later):
        files = run.facts().files | {"slug.py": Artifact("slug.py", None, entry("two"))}
        return run.done([later.evidence(), run.evidence()], run.facts(files=files))

    assert (codes(verdict(second(entry("by slug")))), [t.id for t in verdict(second(entry("by slug"))).tasks]) == (
        [],
        ["slug", "more"],
    )
    assert codes(verdict(second(entry("uncertified")))) == ["ARTIFACT_MISMATCH"]
    assert codes(verdict(certified(Artifact("slug.py", None, entry("two")), previous=run.history.run))) == []


def test_a_later_run_frees_the_tests_that_it_rewrites(run):
    rewritten = Artifact("tests/test_slug.py", None, entry("renamed"))
    for later, expected in ((rewritten, []), (replace(rewritten, path="other"), ["VACUOUS_TEST"])):
        facts = run.facts(files=run.facts().files | {later.path: later}, tested=run.tested({NEW_TEST: None}))
        assert (
            codes(run.done([run.evidence(), certified(later, previous=run.history.run).evidence()], facts)) == expected
        )


X = entry("x")


@pytest.mark.parametrize(
    ("changes", "is_fine"),
    [
        ([(ATTRIBUTES_PATH, None, entry(ATTRIBUTES.decode())), (f".telos/answers/{'0' * 32}.json", None, X)], True),
        ([(".telos/runs/ffffffffffff/plan.json", None, X)], True),
        ([(f"{MERGED}/plan.json", X, None), (f"{MERGED}/ledger.jsonl", X, None), (".telos/answers/x", X, None)], True),
        ([(f"{MERGED}/plan.json", X, None), (f"{MERGED}/ledger.jsonl", X, None)], True),
        ([(f"{MERGED}/plan.json", X, None)], False),
        ([(f"{MERGED}/plan.json", None, X)], False),
        ([(f".telos/answers/{'0' * 32}.json", X, entry("y"))], False),
        ([(".telos/runs/ffffffffffff/plan.json", None, entry("x", SYMLINK))], False),
        ([(ATTRIBUTES_PATH, None, X)], False),
        ([(".telos/notes", None, X)], False),
    ],
)
def test_what_may_change_under_dot_telos(run, changes, is_fine):
    facts = run.facts(evidence_files=[Artifact(*change) for change in changes], runs_on_base=frozenset([MERGED[-12:]]))
    assert codes(run.done(facts=facts)) == ([] if is_fine else ["UNDECLARED_CHANGE"])


def test_links_and_conflicts(run):
    assert codes(run.done(facts=run.facts(conflicts=["slug.py"]))) == ["MERGE_CONFLICT"]
    linked = certified(Artifact("link", None, entry("x", SYMLINK)))
    assert codes(linked.done(facts=linked.facts(links={"link": "../x"}))) == ["PATH_ESCAPE"]
    assert codes(linked.done(facts=linked.facts(links={"link": "x", "old": "/etc"}))) == []


def test_what_cannot_be_told_is_unknown_and_blocked_outranks_it(run):
    sandbox = [Finding("SANDBOX_UNAVAILABLE", "", "")]
    for facts in (
        run.facts(tested=None),
        run.facts(tested=None, faults=sandbox),
        run.facts(tested=run.tested({NEW_TEST: "failed"}, uninstalled={"pytest": ["six"]})),
        run.facts(tested=run.tested(suites=(), runs=())),
        run.facts(tested=run.tested({NEW_TEST: "failed", EXISTING_TEST: "failed"})),
    ):
        assert run.done(facts=facts).merge_status == "unknown"
    assert run.done(facts=run.facts(faults=sandbox, conflicts=["a"])).merge_status == "blocked"


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        *(({NEW_TEST: outcome}, ["TEST_FAILED"]) for outcome in ("failed", "skipped", "suspect", "marked")),
        ({NEW_TEST: None}, ["VACUOUS_TEST"]),
        ({NEW_TEST: None, "tests/test_slug.py": "failed"}, ["TEST_FAILED"]),
        ({NEW_TEST + "2": "marked"}, []),
        ({NEW_TEST + "2": "skipped"}, ["TEST_FAILED"]),
        ({"tests/test_other.py::test_it": "failed"}, ["TEST_FAILED"]),
        ({EXISTING_TEST: "failed"}, ["REGRESSION"]),
    ],
)
def test_the_tests_decide(run, outcomes, expected):
    assert codes(run.done(facts=run.facts(tested=run.tested(outcomes)))) == expected


def test_a_check_and_a_held_out_test_must_pass_too():
    run = Simulator(None, plan_of(replace(SLUG, check=("try",), held_out=("tests/test_more.py",)))).honest()
    assert codes(run.done()) == []
    for tested in (
        run.tested(checks={("try",): Case("failed")}),
        run.tested(checks={}),
        run.tested({"tests/test_more.py::test_it": "skipped"}),
    ):
        assert codes(run.done(facts=run.facts(tested=tested))) == ["TEST_FAILED"]


def test_an_obligation_needs_its_own_test_to_pass():
    obligation = Obligation("leak", "tests/test_slug.py::test_leak")
    run = Simulator(
        None, plan_of(replace(SLUG, verifies=(obligation_hash(obligation),)), obligations=(obligation,))
    ).honest()
    assert codes(run.done()) == []
    for outcome in ("marked", None):
        assert codes(run.done(facts=run.facts(tested=run.tested({obligation.check: outcome})))) == [
            "UNDISCHARGED_OBLIGATION"
        ]


def test_a_protected_path_needs_an_owners_latest_word(run):
    def verdict(text="new"):
        return run.done(facts=run.facts(tested=run.tested(edits={"telos.toml": Edit("old", text)})))

    (finding,) = verdict().findings
    assert (finding.code, finding.role, finding.path) == ("APPROVAL_REQUIRED", "owner", "telos.toml")
    assert codes(run.answer(finding.request, key=REVIEWER) and verdict()) == ["APPROVAL_REQUIRED"]
    assert codes(run.answer(finding.request) and verdict()) == []
    assert verdict().assurance.answered == (finding.request,)
    assert codes(verdict("newer")) == ["APPROVAL_REQUIRED"]
    assert codes(run.answer(finding.request, "reject") and verdict()) == ["NOT_AUTHORIZED"]


def test_where_proof_is_required():
    policy = policy_of(paths={"require_proof": ["*.py"]})
    assert codes(Simulator(policy).honest().done()) == []
    lost = authorized(policy).built(failed_before=("tests/test_gone.py::test_it",)).passed().closed()
    assert codes(lost.done()) == ["APPROVAL_REQUIRED"]
    run = Simulator(policy, plan_of(replace(SLUG, proof="preserve", writes=("slug.py", "README")))).honest()
    (finding,) = run.done().findings
    assert (finding.path, finding.role) == ("slug.py", "reviewer")
    assert codes(run.answer(finding.request, key=REVIEWER).done()) == []
    assert codes(run.answer(finding.request, "reject").done()) == ["NOT_AUTHORIZED"]


def test_a_requests_lines_leave_out_what_is_far_from_the_change():
    old = "".join(f"{n}\n" for n in range(20))
    assert Edit(old, old.replace("10\n", "ten\n")).lines(1) == ("9\n10\n11\n", "9\nten\n11\n")
    assert (
        Edit("x\n" + old, "x\n" + old.replace("10\n", "ten\n")).lines()
        == Edit(old, old.replace("10\n", "ten\n")).lines()
    )
    assert Edit(None, "a", ("", "100644")).lines() == ("", "a")
    assert (
        len(
            {
                Edit(a, b, modes).lines()
                for a, b, modes in (
                    (None, "", ("", "100644")),
                    ("", None, ("100644", "")),
                    ("", "", ("100644", "100755")),
                )
            }
        )
        == 3
    )


def test_a_ledger_with_no_plan_is_refused(run):
    first = run.ledger.splitlines()[0]
    ledger = b"%s\n%s\n" % (first, signed_line(SEED, 1, line_hash(first), run.at, Closed(run.plan.hash)))
    assert codes(run.done([run.evidence(ledger=ledger)])) == ["PLAN_TAMPERED"]


def test_a_file_that_was_settled_as_deleted_may_not_come_back():
    run = certified(Artifact("a.py", X, None))
    assert codes(run.done()) == []
    assert codes(with_file(run, "a.py", X, entry("y"))) == ["ARTIFACT_MISMATCH"]


def test_half_a_merged_run_is_not_pruned_by_editing_its_other_half():
    changes = [Artifact(f"{MERGED}/plan.json", X, None), Artifact(f"{MERGED}/ledger.jsonl", X, entry("y"))]
    assert [finding.path for finding in stray_files(changes, frozenset())] == [change.path for change in changes]


def test_a_paths_story_keeps_its_gaps_until_certify_starts_it_afresh():
    def built(before, after):
        run = authorized(None, plan_of(Task("t", "x", ("a.py",), proof="preserve")))
        return run.settle("t", artifacts=(Artifact("a.py", entry(before), entry(after)),)).closed().evidence().opened

    def story(*runs):
        return [(step.before, step.after) for step in signed_steps(runs)["a.py"]]

    runs = built("0", "1"), built("2", "3"), built("3", "4")
    assert story(*runs) == [(entry("0"), entry("1")), (entry("2"), entry("4"))]
    assert story(*runs, certified(Artifact("a.py", entry("4"), X)).evidence().opened) == [(entry("4"), X)]


def test_runs_that_name_no_other_are_in_order_of_their_opening():
    old, new = Simulator(at=1.0), Simulator(at=1.5, nonce="new")
    old.at += 100
    evidence = [run.adopt(run.plan).closed().evidence() for run in (new, old)]
    assert [run.history.run for run in in_order(evidence)] == [old.history.run, new.history.run]


def test_only_a_link_that_the_change_makes_is_followed():
    link = entry("x", SYMLINK)
    for before, after in ((link, link), (link, None), (link, X)):
        run = certified(Artifact("link", before, after))
        assert codes(run.done(facts=run.facts(links={"link": "../x"}))) == []


@pytest.mark.parametrize("code", ["SANDBOX_UNAVAILABLE", "NO_POLICY"])
def test_what_could_not_be_gathered_is_the_only_finding(run, code):
    for tested in (None, run.tested()):
        verdict = run.done(facts=run.facts(tested=tested, faults=[Finding(code, "", "")]))
        assert (verdict.merge_status, codes(verdict)) == ("unknown", [code])


def test_the_notes_say_what_was_not_judged(run):
    assert run.done().notes == run.done([]).notes == ()
    assert "changes nothing" in run.done([], run.facts(files={}, tested=None)).notes[0]
    assert "no suite ran" in run.done(facts=run.facts(tested=run.tested(runs=[]))).notes[0]
    tested = run.tested({EXISTING_TEST: "failed"})
    tested.runs[0].on_base.append(Report({EXISTING_TEST: Case("failed")}))
    verdict = run.done(facts=run.facts(tested=tested))
    assert (verdict.merge_status, verdict.notes) == ("ready", (f"{EXISTING_TEST} fails on the base too",))
    assert verdict.assurance.tests_passed == 1


def test_a_check_is_proof_enough_with_no_suite():
    policy = policy_of(suites=[], paths={"require_proof": ["*.py"]})
    run = authorized(policy, plan_of(replace(SLUG, tests=(), check=("try",)))).built(failed_before=("check",))
    verdict = run.passed().closed().done(facts=run.facts(tested=run.tested(cases={})))
    assert (verdict.merge_status, verdict.notes, verdict.assurance.tests_passed) == ("ready", (), 1)


def with_second_suite(run, listing, outcomes, **fields):
    """The verdict where a second suite does not start on the change."""
    tested = run.tested(outcomes, **fields)
    tested.runs.append(SuiteRuns(tested.suites[0], Report(fault="it did not start"), listing))
    return codes(run.done(facts=run.facts(tested=tested)))


def test_a_suite_that_does_not_start_hides_no_other_suites_regression(run):
    assert with_second_suite(run, Report(), {EXISTING_TEST: "failed"}) == ["REGRESSION", "TESTS_UNAVAILABLE"]
    missing = {"uninstalled": {"pytest": ["six"]}}
    assert with_second_suite(run, Report(), {EXISTING_TEST: "failed"}, **missing) == ["TESTS_UNAVAILABLE"] * 2


def test_a_suite_that_the_change_stops_is_not_blamed_on_the_tasks_tests(run):
    assert with_second_suite(run, Report({"b.py::test_b": Case("passed")}), {NEW_TEST: None}) == ["REGRESSION"]


def test_a_tasks_finding_hides_only_the_same_failure():
    run = Simulator(None, plan_of(replace(SLUG, tests=(EXISTING_TEST,), check=("try",)), files={})).honest()

    def found(outcomes, **fields):
        return codes(run.done(facts=run.facts(tested=run.tested({NEW_TEST: "passed"} | outcomes, **fields))))

    assert found({EXISTING_TEST: "failed"}) == ["TEST_FAILED", "REGRESSION"]
    assert found({EXISTING_TEST: None, "tests/test_calc.py::test_new": "failed"}) == [
        "VACUOUS_TEST",
        "REGRESSION",
        "TEST_FAILED",
    ]
    tested = run.tested(checks={})
    tested.runs[0].change = replace(tested.runs[0].change, patched=("Function.runtest",))
    assert codes(run.done(facts=run.facts(tested=tested))) == ["TEST_FAILED"] * 2


def test_a_test_that_new_settings_end_goes_to_a_person(run):
    steering = Simulator(None, plan_of(replace(SLUG, writes=("slug.py", "conftest.py")))).honest()
    for change, expected in ((run, "REGRESSION"), (steering, "APPROVAL_REQUIRED")):
        assert set(codes(change.done(facts=change.facts(tested=change.tested({EXISTING_TEST: None}))))) == {expected}


def test_a_later_run_frees_the_tests_that_it_retires(run):
    for retires, expected in ((("tests/test_slug.py",), []), (("tests/test_other.py",), ["VACUOUS_TEST"])):
        plan = plan_of(Task("more", "more", ("more.py",), proof="preserve"), retires=retires)
        later = Simulator(None, plan, previous=run.history.run).honest()
        facts = run.facts(files=run.facts().files | later.facts().files, tested=run.tested({NEW_TEST: None}))
        assert codes(run.done([run.evidence(), later.evidence()], facts)) == expected


def test_certified_tests_count_only_as_the_suites_find_them():
    work = Artifact("slug.py", None, X)
    run = authorized(None, plan_of(SLUG, files={}, change=tree_hash([work]))).settle("slug", artifacts=(work,))
    assert codes(run.passed().closed().done(facts=run.facts(tested=run.tested({NEW_TEST: "marked"})))) == []


def test_an_obligation_is_charged_to_the_task_that_lists_it():
    ours, theirs = (Obligation(name, f"tests/test_{name}.py::test_leak") for name in ("slug", "more"))
    more = Task("more", "more", ("more.py",), ("tests/test_more.py",), verifies=(obligation_hash(theirs),))
    plan = plan_of(replace(SLUG, verifies=(obligation_hash(ours),)), more, obligations=(ours, theirs))
    run = Simulator(None, plan).honest()
    (finding,) = run.done(facts=run.facts(tested=run.tested({ours.check: None}))).findings
    assert (finding.code, finding.task) == ("UNDISCHARGED_OBLIGATION", "slug")


def test_proof_is_a_new_tasks_own_test_that_failed_before_and_passes_now():
    policy = policy_of(paths={"require_proof": ["*.py"]})
    run = Simulator(policy).honest()
    skipped = run.tested({NEW_TEST: "marked", NEW_TEST + "2": "passed"})
    assert codes(run.done(facts=run.facts(tested=skipped))) == ["APPROVAL_REQUIRED"]
    preserving = Simulator(policy, plan_of(replace(SLUG, proof="preserve", check=("true",)))).honest()
    assert codes(preserving.done()) == ["APPROVAL_REQUIRED"]
    assert "STALE_LINEAGE" in codes(authorized(policy).passed().closed().done())


@pytest.mark.parametrize(("mode", "expected"), [("100644", []), ("100755", ["APPROVAL_REQUIRED"])])
def test_a_new_mode_needs_proof_and_no_change_does_not(mode, expected):
    run = Simulator(policy_of(paths={"require_proof": ["*.py"]})).honest()
    assert (
        codes(run.done(facts=run.facts(tested=run.tested(edits={"a.py": Edit("x", "x", ("100644", mode))}))))
        == expected
    )


def test_the_assurance_of_several_runs_claims_only_what_holds_for_all():
    first = Simulator(policy_of(advisory=["grok"])).review("grok").honest()
    later = certified(Artifact("a.py", None, X), previous=first.history.run)
    facts = first.facts(files=first.facts().files | later.facts().files, tested=None)
    assurance = first.done([first.evidence(), later.evidence(secrets={})], facts).assurance
    assert (assurance.proof, assurance.tests_by_author, assurance.model_reviewers) == ("new", True, ("claude",))
    assert (assurance.hmac_checked, assurance.tests_passed) == (False, 0)


def test_the_latest_certify_runs_proof_decides_for_all_certified_work_and_no_built_work():
    policy = policy_of(paths={"require_proof": ["a.py"]})

    def found(*steps):
        evidence, files, previous = [], {}, ""
        for path, proof, is_certified in steps:
            work = Artifact(path, files[path].after if path in files else None, X)
            plan = plan_of(Task("t", "x", (path,), proof=proof), change=tree_hash([work]) if is_certified else "")
            run = authorized(policy, plan, previous=previous)
            run.settle("t", artifacts=(work,), failed_before=(EXISTING_TEST,)).passed().closed()
            evidence, files[path], previous = [*evidence, run.evidence()], Artifact(path, None, X), run.history.run
        return codes(run.done(evidence, run.facts(files=files, tested=run.tested(edits={"a.py": Edit(None, "x")}))))

    assert found(("a.py", "preserve", True), ("b.py", "new", True)) == []
    assert found(("a.py", "new", True), ("b.py", "preserve", False)) == []
    for steps in (
        [("a.py", "new", True), ("b.py", "preserve", True)],
        [("a.py", "preserve", True), ("b.py", "new", False)],
        [("a.py", "preserve", True), ("a.py", "preserve", False), ("b.py", "new", True)],
    ):
        assert found(*steps) == ["APPROVAL_REQUIRED"]


def test_an_unchanged_file_steers_nothing(run):
    tested = run.tested({EXISTING_TEST: None}, edits={"a_test.go": Edit("x", "x")})
    assert codes(run.done(facts=run.facts(tested=tested))) == ["REGRESSION"]
