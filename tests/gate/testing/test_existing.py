"""Whether the existing tests hold, from reports alone."""

import pytest

from telos.gate.edits import Edit
from telos.gate.policy import Policy
from telos.gate.requests import People
from telos.gate.testing.existing import compare
from telos.gate.testing.outcomes import WHOLE_RUN, Case, Report
from telos.gate.testing.suite_runs import SuiteRuns
from telos.languages.outlines import outlined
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
    edits = {path: outlined(path, edit) for path, edit in (edits or {}).items()}
    return compare(runs, edits, retired, People(Policy(1, {}), ()), steered=steered)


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
    failures = {f"test_c.py::test_{n}": Case("failed", "E " + "x" * n) for n in range(23)}
    findings = judged(Report(report("passed").cases | failures)).findings
    assert (len(findings), findings[-1].message) == (21, "test_c.py::test_20 fails; 2 more fail in other ways")


def test_like_failures_share_a_finding_that_names_them_all():
    failures = {f"test_c.py::test_{n}": Case("failed", f"E   assert {n} == '{n}'") for n in range(500)}
    (finding,) = judged(Report(report("passed").cases | failures)).findings
    assert finding.message == "test_c.py::test_0 fails; 499 more fail in the same way"
    assert [finding.test, *finding.other_tests] == list(failures)


def test_a_suite_that_does_not_start_is_one_finding():
    assert codes(Report(fault="it did not start")) == ["REGRESSION"]


def test_a_suite_in_which_nothing_passes_names_the_tests_that_broke_or_else_itself():
    failing = Report({TEST: Case("failed"), OTHER: Case("failed")})
    assert [finding.test for finding in judged(failing).findings] == [TEST, OTHER]
    assert codes(Report({TEST: Case("failed")}), ["failed"], Report({TEST: Case("listed")})) == ["REGRESSION"]


@pytest.mark.parametrize("cases", [{}, {TEST: Case("skipped")}, {WHOLE_RUN: Case("failed")}])
def test_a_suite_with_no_test_that_ran_on_either_side_is_unknown(cases):
    assert codes(Report(cases), [Report(cases)], Report()) == ["TESTS_UNAVAILABLE"]


def test_a_suite_that_cannot_be_listed_and_fails_on_both_sides_is_unknown():
    failing = Report({TEST: Case("failed")})
    assert codes(failing, [failing], Report(fault="it did not start"), old_form=failing) == ["TESTS_UNAVAILABLE"]


def test_a_first_test_that_fails_beside_a_skipped_one_is_the_changes_fault():
    assert codes(Report({TEST: Case("failed"), OTHER: Case("marked")}), [Report()], Report()) == ["TEST_FAILED"]


@pytest.mark.parametrize(
    ("listing", "inherited", "old", "expected"),
    [
        (Report(fault="it did not start"), (), "failed", ["APPROVAL_REQUIRED"]),
        (Report(fault="it did not start"), (), "marked", []),
        (Report({OTHER: Case("listed")}), [FILE], "failed", ["APPROVAL_REQUIRED"]),
        (Report({OTHER: Case("listed")}), (), "failed", []),
    ],
)
def test_the_old_form_names_the_tests_that_the_base_could_not(listing, inherited, old, expected):
    more = {"edits": EDITED, "old_form": report(old), "inherited": frozenset(inherited)}
    assert codes(report("passed"), [], listing, **more) == expected


def test_a_marked_test_is_not_run_on_the_base_and_may_be_edited():
    assert SuiteRuns(Suite("pytest", ("pytest",)), report("marked"), report("marked")).doubts() == []
    assert codes(report("marked"), [], report("marked"), {FILE: Edit(SOURCE, "")}) == []


def test_an_old_form_that_is_flaky_amends_nothing():
    flaky = {"base": ["passed", "failed"], "edits": EDITED, "old_form": report("failed")}
    assert codes(report("passed"), **flaky, old_form_retries=[report("passed")]) == []
    assert codes(report("passed"), **flaky, retries=[report("passed")]) == ["APPROVAL_REQUIRED"]


def test_one_pass_on_the_base_is_enough_to_make_a_regression():
    assert codes(report("failed"), ["failed", "passed"]) == ["REGRESSION"]


def test_a_file_whose_text_is_the_same_is_not_edited():
    assert codes(report(None), edits={FILE: Edit(SOURCE, SOURCE, ("100644", "100755"))}) == ["REGRESSION"]


@pytest.mark.parametrize(
    ("now", "renamed", "expected"),
    [(None, "passed", []), (None, "marked", ["APPROVAL_REQUIRED"]), ("marked", "passed", ["APPROVAL_REQUIRED"])],
)
def test_a_test_may_be_renamed_to_one_that_passes(now, renamed, expected):
    change = Report(report(now).cases | {TEST + "2": Case(renamed)})
    edits = {FILE: Edit(SOURCE, SOURCE.replace("test_a", "test_a2"))}
    assert codes(change, edits=edits, old_form=report("passed")) == expected


def test_a_row_that_keeps_its_id_must_keep_its_values():
    def row(value):
        return Report({OTHER: Case("passed"), TEST: Case("passed", values=(value,))})

    results = [codes(row(value), edits=EDITED, old_form=row("old")) for value in ("old", "new")]
    assert results == [[], ["APPROVAL_REQUIRED"]]


def test_an_id_is_taken_to_vary_only_where_nothing_else_explains_its_loss():
    old, new = (report("passed", f"{TEST}[{name}]") for name in "ab")
    assert codes(new, [old], old) == []
    assert codes(new, [old], old, EDITED, old_form=report(None)) == ["APPROVAL_REQUIRED"]
    assert codes(new, [old], old, old_form=old, support=("rows.txt",)) == ["APPROVAL_REQUIRED"]
    assert codes(report("marked", f"{TEST}[a]"), [old], old, old_form=report(None)) == ["REGRESSION"]
    assert codes(new) == ["APPROVAL_REQUIRED"]


def test_a_failed_file_excuses_no_test_of_its_own_that_was_skipped():
    change = Report(report("skipped").cases | {FILE: Case("failed")})
    assert [finding.test for finding in judged(change).findings] == [TEST, FILE]


def test_only_a_test_that_failed_and_is_gone_can_have_moved():
    twin = {"test_c.py::test_a": Case("failed")}
    assert codes(Report(report("failed").cases | twin), ["failed"]) == ["TEST_FAILED"]
    assert codes(Report(report(None).cases | twin), ["skipped"]) == ["TEST_FAILED"]
    assert judged(report(None), ["failed"]).notes == []


@pytest.mark.parametrize(
    ("old_form", "cause"),
    [
        (None, "it is gone"),
        (Report(), "its old form no longer runs"),
        (Report({TEST: Case("failed", "2 != 3")}), "2 != 3"),
        (Report({FILE: Case("failed", "no module")}), "no module"),
        (Report(fault="it hung", output="at import"), "it hung\nat import"),
    ],
)
def test_a_reviewer_is_shown_how_the_old_form_failed(old_form, cause):
    (finding,) = judged(report(None), edits=EDITED, old_form=old_form, restored=frozenset([FILE])).findings
    assert finding.output.endswith(f"--- failure\n{cause}")


def test_the_exit_status_is_charged_to_no_file():
    assert judged(Report(report("passed").cases | {WHOLE_RUN: Case("failed")})).findings[0].path is None


def test_where_the_base_cannot_tell_a_test_that_is_skipped_is_no_regression():
    change = Report({TEST: Case("skipped")})
    assert codes(change, [], Report(fault="it did not start"), old_form=change) == ["TESTS_UNAVAILABLE"]


def rows(**outcomes):
    """Each keyword is a row's one value, and its place gives the row's id."""
    cases = {f"{TEST}[{n}]": Case(outcome, values=(value[0],)) for n, (value, outcome) in enumerate(outcomes.items())}
    return Report(cases | {OTHER: Case("passed")})


@pytest.mark.parametrize("outcome", ["marked", "skipped", "failed"])
def test_a_row_may_be_put_above_one_that_did_not_pass_on_the_base(outcome):
    old = rows(a="passed", b=outcome, c="passed", d=outcome)
    change = rows(n="passed", a="passed", b=outcome, c="passed", d=outcome)
    assert codes(change, [old], old, EDITED, old_form=old) == []
    lost = rows(n="passed", a="passed", b=outcome, x="passed", d=outcome)
    assert codes(lost, [old], old, EDITED, old_form=old) == ["APPROVAL_REQUIRED"]


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ("failed", rows(n="failed", a="passed", b="failed")),
        ("failed", rows(n="passed", a="passed", b="failed", b2="failed")),
        ("failed", rows(a="passed", b="failed", b2="failed")),
        ("failed", rows(n="passed", a="passed", b="suspect")),
        ("passed", rows(n="passed", a="passed", b="failed")),
    ],
)
def test_a_renumbered_row_excuses_no_failure_but_its_own(base, change):
    on_base, old = rows(a="passed", b=base), rows(a="passed", b="failed")
    assert {"REGRESSION", "TEST_FAILED"} & set(codes(change, [on_base], on_base, EDITED, old_form=old))


def test_a_failing_row_excuses_no_other_if_it_keeps_its_id_or_its_values_are_unknown():
    old = rows(b="failed")
    twin = Report({f"{TEST}[twin]": old.cases[f"{TEST}[0]"]} | old.cases)
    assert codes(twin, [old], old, EDITED, old_form=old) == ["TEST_FAILED"]
    old = report("failed", f"{TEST}[0]")
    change = Report({f"{TEST}[0]": Case("passed", values=("n",))} | report("failed", f"{TEST}[1]").cases)
    assert codes(change, [old], old, EDITED, old_form=old) == ["TEST_FAILED"]


@pytest.mark.parametrize(("old_row", "expected"), [("passed", []), ("failed", ["APPROVAL_REQUIRED"])])
def test_an_id_that_varies_in_an_edited_file_holds_if_its_old_form_does(old_row, expected):
    base = report("passed", f"{TEST}[monday]")
    old = report(old_row, f"{TEST}[tuesday]")
    edits = {FILE: Edit(SOURCE, f"import time\n{SOURCE}")}
    assert codes(report("passed", f"{TEST}[friday]"), [base], base, edits, old_form=old) == expected
