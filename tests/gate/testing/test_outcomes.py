"""Reports, selectors, what a task's tests prove, and which files are the tests' own."""

import pytest

from telos.gate.testing.outcomes import Case, Report, selected, selectors_of
from telos.gate.testing.proof import picked_cases, task_findings
from telos.languages.layout import is_test_file, is_test_side
from telos.merkle_dag.plan import Task


def test_a_report_works_only_with_a_pass_and_no_fault():
    passing = {"a": Case("passed"), "b": Case("failed")}
    assert Report(passing).works
    assert not Report(passing, fault="forged").works
    assert not Report({"a": Case("suspect"), "b": Case("marked")}).works
    assert (Report(passing).outcome("b"), Report(passing).outcome("c")) == ("failed", None)


def test_a_test_is_picked_by_whole_parts_of_its_id():
    test = "t/a.py::C::f[x::y]"
    assert selectors_of(test) == {"t", "t/", "t/a.py", "t/a.py::C", "t/a.py::C::f", test}
    assert selectors_of("a.py") == {"a.py"}
    assert selected([test, "t/a.py::Cd"], ["t/a.py::C", "t/a"]) == {"t/a.py::C": [test], "t/a": []}


def test_a_file_that_did_not_load_answers_for_its_tests():
    assert picked_cases({"a.py": Case("failed")}, ["a.py::f", "b.py"]) == {
        "a.py::f": {"a.py": Case("failed")},
        "b.py": {},
    }


def findings(*outcomes, check=(), result=None):
    cases = {f"a.py::f{n}": Case(outcome) for n, outcome in enumerate(outcomes)}
    return list(task_findings(Task("t", "r", (), check=check), ["a.py"], {"a.py": cases}, result))


@pytest.mark.parametrize(
    ("outcomes", "codes"),
    [
        (["passed", "marked"], []),
        (["marked"], ["TEST_FAILED"]),
        (["passed", "skipped"], ["TEST_FAILED"]),
        (["passed", "suspect"], ["TEST_FAILED"]),
        (["passed", "listed"], ["TEST_FAILED"]),
        (["failed"] * 3, ["TEST_FAILED"] * 3),
        (["failed"] * 7, ["TEST_FAILED"]),
        ([], ["VACUOUS_TEST"]),
    ],
)
def test_every_test_must_pass_or_be_marked_beside_a_pass(outcomes, codes):
    assert [finding.code for finding in findings(*outcomes)] == codes


@pytest.mark.parametrize(("result", "tests"), [(None, ["check"]), (Case("failed"), ["check"]), (Case("passed"), [])])
def test_a_check_must_have_run_and_passed(result, tests):
    assert [finding.test for finding in findings("passed", check=("true",), result=result)] == tests


@pytest.mark.parametrize(
    ("paths", "kind"),
    [
        ("test_a.py p/a_test.py p/tests.py a_test.go a.spec.tsx test-a.mjs ATest.java a_spec.rb", "test"),
        ("tests/a.json p/conftest.py p/testdata/a a.snap a.golden testutils.py p/test-helpers/a.js", "support"),
        ("contest.py latest/a.py p/testing/a.py p/spec/a.py README.md vectors/a.json attest_a.py", "code"),
    ],
)
def test_files_are_told_apart_by_name(paths, kind):
    for path in paths.split():
        expected = (kind == "test", kind in ("test", "support"))
        assert (is_test_file(path), is_test_side(path)) == expected, path


def test_a_failed_check_shows_its_output():
    assert findings("passed", check=("true",), result=Case("failed", "why"))[0].output == "why"
