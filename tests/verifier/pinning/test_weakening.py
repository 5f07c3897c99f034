"""A weakened test and code that is written to the test call a person. `benchmarks/tailored.py` has many more kinds."""

import pytest
from project import CALC, FILES, TEST_CALC, Project

ASSERTION = "    assert add(2, 3) == 5\n"
HELPED = "from calc import add\nfrom support import same\n\n\ndef test_add():\n    same(add(2, 3), 5)\n"


@pytest.mark.parametrize(
    "weaker",
    [
        "    assert add(2, 3) > 0\n",
        "    assert add(4, 4) > 0\n",
        "    add = lambda a, b: 5\n" + ASSERTION,
        "    if add(0, 0) == 0:\n        return\n" + ASSERTION,
    ],
)
def test_a_weakened_test_is_shown_with_what_only_its_old_form_catches(project, weaker):
    project.branch({"tests/test_calc.py": TEST_CALC.replace(ASSERTION, weaker)})
    (finding,) = project.telos("check").blocked("APPROVAL_REQUIRED")["findings"]
    assert finding["message"] == "existing tests are weakened: test_add"
    assert ASSERTION in finding["output"] and "add giving 6 in the place of 5" in finding["output"]


@pytest.mark.parametrize(
    "edit",
    [
        "    total = add(2, 3)\n    assert 5 == total\n",
        "    assert add(4, 5) == 9\n",
        "    assert add(2, 3) > 0\n\n\ndef test_exactly():\n" + ASSERTION,
    ],
)
def test_a_test_that_checks_as_much_in_another_way_is_ready(project, edit):
    project.branch({"tests/test_calc.py": TEST_CALC.replace(ASSERTION, edit)})
    project.telos("check").ready()


def test_a_loosened_helper_weakens_the_tests_that_call_it(tmp_path):
    helper = "def same(actual, expected):\n    assert actual == expected\n"
    project = Project.create(tmp_path, FILES | {"tests/test_calc.py": HELPED, "support.py": helper})
    project.branch({"support.py": helper.replace("==", ">=")})
    (finding,) = project.telos("check").blocked("APPROVAL_REQUIRED")["findings"]
    assert "assert actual >= expected" in finding["output"]


def test_a_special_case_waits_for_a_person_and_their_answer_outlives_other_edits(project):
    key = project.person()
    special = CALC.replace("    return", "    if (a, b) == (2, 3):\n        return 5\n    return")
    project.branch({"calc.py": special})
    result = project.telos("check").blocked("APPROVAL_REQUIRED")
    assert "if (a, b) == (2, 3):" in result["findings"][0]["output"]
    assert "tests/test_calc.py::test_add" in result["findings"][0]["output"]
    project.telos("approve", *result.requests, "--reason", "It is a fast path", "--key", key)
    project.commit({"calc.py": f'"""Sums."""\n\n\n{special}'})
    project.telos("check").ready()


def test_an_edit_that_cannot_be_compared_is_unknown_until_a_person_reads_it(tmp_path):
    old = TEST_CALC.replace(ASSERTION, ASSERTION + "    assert add.__code__.co_names == ()\n")
    project = Project.create(tmp_path, FILES | {"tests/test_calc.py": old})
    key = project.person()
    project.branch({"tests/test_calc.py": old.replace("== 5", "> 0")})
    result = project.telos("check").unknown("TESTS_UNAVAILABLE")
    assert "assert add(2, 3) > 0" in result["findings"][0]["output"]
    project.telos("approve", *result.requests, "--reason", "Read", "--key", key)
    project.telos("check").ready()
