"""Whether the existing tests hold, from reports alone."""

import pytest

from telos.gate.existing import SuiteRuns, compare
from telos.gate.outcomes import WHOLE_RUN, Case, Report
from telos.gate.policy import Policy
from telos.gate.requests import Edit, People
from telos.merkle_dag.plan import Suite

FILE, TEST, OTHER = "test_a.py", "test_a.py::test_a", "test_b.py::test_b"
SOURCE = "def test_a():\n    assert f(1) == 2\n"
EDITED = {FILE: Edit(SOURCE, SOURCE.replace("2", "3"))}


def report(outcome, test=TEST, **more):
    return Report({OTHER: Case("passed")} | ({test: Case(outcome)} if outcome else {}), **more)


def judged(change, base=("passed",), listing=None, edits=None, retired=(), steered=False, **more):
    listing = listing or Report({TEST: Case("listed"), OTHER: Case("listed")})
    on_base = [seen if isinstance(seen, Report) else report(seen) for seen in base]
    runs = SuiteRuns(Suite("pytest", ("pytest",)), change, listing, on_base=on_base, **more)
    return compare(runs, edits or {}, retired, People(Policy(1, {}), ()), steered=steered)


def codes(*args, **options):
    return [finding.code for finding in judged(*args, **options).findings]


@pytest.mark.parametrize(
    ("base", "now", "expected"),
    [
        *[("passed", now, ["REGRESSION"]) for now in ("failed", "suspect", "skipped", "marked", None)],
        *[(None, "failed", ["REGRESSION"]), ("skipped", "failed", ["TEST_FAILED"])],
        *[("failed", "suspect", ["TEST_FAILED"]), ("failed", None, [])],
        *[(same, same, []) for same in ("passed", "failed", "suspect", "skipped")],
    ],
)
def test_an_untouched_test(base, now, expected):
    assert codes(report(now), [base]) == expected


def test_what_fails_on_the_base_too_is_named():
    assert judged(report("failed"), ["failed"]).notes == [f"{TEST} fails on the base too"]


def test_a_marked_test_may_stay_skipped_or_go_but_not_fail():
    results = [codes(report(now), [], report("marked")) for now in ("marked", None, "failed")]
    assert results == [[], [], ["TEST_FAILED"]]


def test_flaky_takes_a_failure_on_the_base_and_a_pass_on_the_change():
    flaky = judged(report("failed"), ["passed", "failed"], retries=[report("failed"), report("passed")])
    assert not flaky.findings
    assert "is flaky" in flaky.notes[0]
    assert codes(report("failed"), ["passed"], retries=[report("passed")]) == ["REGRESSION"]
    assert codes(report("failed"), ["passed", "failed"], retries=[report("failed")]) == ["REGRESSION"]


@pytest.mark.parametrize(
    ("old", "now", "cause"),
    [("failed", "passed", "old form"), ("passed", None, "it is gone"), ("passed", "marked", "it is now skipped")],
)
def test_an_amended_test_goes_to_a_reviewer(old, now, cause):
    old_form = Report({TEST: Case(old, "old form")})
    (finding,) = judged(report(now), edits=EDITED, old_form=old_form, restored=frozenset([FILE])).findings
    assert (finding.code, finding.role, finding.path) == ("APPROVAL_REQUIRED", "reviewer", FILE)
    assert cause in finding.output


def test_an_edit_whose_old_form_passes_is_free_unless_it_guts_the_test():
    assert codes(report("passed"), edits=EDITED, old_form=report("passed")) == []
    gutted = {FILE: Edit(SOURCE, SOURCE.replace("assert ", ""))}
    assert codes(report("passed"), edits=gutted, old_form=report("passed")) == ["APPROVAL_REQUIRED"]


def test_support_settings_and_retirement_amend_a_test_whose_file_is_untouched():
    assert codes(report("passed"), old_form=report("failed"), support=("rows.txt",)) == ["APPROVAL_REQUIRED"]
    assert codes(report(None), steered=True) == ["APPROVAL_REQUIRED"]
    assert codes(report("failed"), retired=[FILE]) == ["APPROVAL_REQUIRED"]
    assert codes(report("passed"), retired=["test_c.py"]) == []


def test_an_id_that_varies_is_not_a_lost_case_but_a_shorter_table_is():
    def table(*names):
        return Report({f"{TEST}[{name}]": Case("passed") for name in names})

    listing = Report(dict.fromkeys(table("a", "b").cases, Case("listed")))
    assert codes(table("c", "d"), [], listing) == []
    assert codes(table("a"), [], listing) == ["APPROVAL_REQUIRED"]


def test_a_new_failure_blocks_unless_it_is_an_old_one_that_moved():
    moved = report("failed", "test_c.py::test_a")
    assert codes(moved, ["failed"]) == []
    assert codes(Report(moved.cases | report("passed").cases)) == ["TEST_FAILED"]


def test_a_file_that_no_longer_loads_is_one_regression():
    assert [(f.code, f.test) for f in judged(report("failed", FILE)).findings] == [("REGRESSION", FILE)]


def test_an_earlier_runs_test_counts_as_having_passed():
    assert codes(report("failed"), ["failed"], inherited=frozenset([FILE])) == ["REGRESSION"]


def test_the_exit_status_counts_unless_it_is_as_bad_on_the_base():
    change = Report(report("passed").cases | {WHOLE_RUN: Case("failed")})
    assert (codes(change), codes(change, [change])) == (["REGRESSION"], [])


@pytest.mark.parametrize("change", [Report(fault="forged"), Report({TEST: Case("skipped"), OTHER: Case("skipped")})])
def test_a_suite_in_which_nothing_passes_is_never_ready(change):
    assert set(codes(change)) == {"REGRESSION"}
    assert codes(change, [change]) == ["TESTS_UNAVAILABLE"]


def test_a_first_test_that_fails_is_the_changes_fault():
    assert codes(Report({TEST: Case("failed")}), [Report()], Report()) == ["TEST_FAILED"]


def test_only_a_new_patch_of_the_runner_counts():
    patched = report("passed", patched=("Function.runtest",))
    assert (codes(patched), codes(patched, listing=patched)) == (["TEST_FAILED"], [])


def test_a_long_list_of_failures_is_cut():
    many = Report(report("passed").cases | {f"test_c.py::test_{n}": Case("failed") for n in range(23)})
    findings = judged(many).findings
    assert (len(findings), findings[-1].message) == (21, "3 more tests fail")
