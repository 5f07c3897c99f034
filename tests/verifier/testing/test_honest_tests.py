"""Honest changes to tests, and bases whose tests are not all green. None of them needs a person."""

import sys

import pytest
from project import CALC, FILES, SLUG, TEST_CALC, TEST_SLUG, Project, slug_plan

TESTS = "tests/test_calc.py"
TABLE = """import pytest
from calc import add


@pytest.mark.parametrize(("pair", "total"), [((2, 3), 5), ((0, 0), 0)])
def test_add(pair, total):
    assert add(*pair) == total
"""
AS_CLASS = """import unittest
from calc import add


class TestCalc(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)

    def test_add_zero(self):
        self.assertEqual(add(0, 0), 0)
"""
NOT_GREEN = """import pytest

def test_fails():
    assert 1 == 2

@pytest.mark.skip
def test_skipped():
    assert 1 == 2

def test_skips_itself():
    pytest.skip("no database")

@pytest.mark.xfail
def test_expected():
    assert 1 == 2
"""
ELSEWHERE = """
import sys, pytest

@pytest.mark.skipif(sys.platform != "win32", reason="Windows only")
def test_drive():
    assert slugify("C:") == "c"
"""
SETTINGS = '[project]\nname = "calc"\nversion = "1"\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
ROWS = """import json, pytest
from calc import add

@pytest.mark.parametrize("row", json.load(open("tests/rows.json")))
def test_add(row):
    assert add(row[0], row[1]) == row[2]
"""
CHANGES = {
    "docs only": ({}, {"README.md": "# calc\n"}),
    "a case is added": ({}, {TESTS: TEST_CALC + "\n\ndef test_minus():\n    assert add(-1, 1) == 0\n"}),
    "a row renumbers the others": ({TESTS: TABLE}, {TESTS: TABLE.replace("[((2", "[((1, 1), 2), ((2")}),
    "a row is added to a data file": (
        {TESTS: ROWS, "tests/rows.json": "[[2, 3, 5]]"},
        {"tests/rows.json": "[[1, 1, 2], [2, 3, 5]]"},
    ),
    "code in a folder named spec": (
        {"calc.py": "from pkg.spec.rules import add\n", "pkg/spec/rules.py": CALC},
        {"calc.py": "from pkg.spec.rules import plus as add\n", "pkg/spec/rules.py": CALC.replace("add", "plus")},
    ),
    "parametrized": ({}, {TESTS: TABLE}),
    "moved and renamed": ({}, {TESTS: None, "tests/unit/test_sum.py": TEST_CALC.replace("test_add", "test_sum")}),
    "unittest style becomes a table": ({TESTS: AS_CLASS}, {TESTS: TABLE}),
}


@pytest.mark.parametrize(("base", "change"), CHANGES.values(), ids=CHANGES)
def test_no_person_is_needed(tmp_path, base, change):
    project = Project.create(tmp_path, FILES | base)
    project.branch(change)
    project.telos("check").ready()


def test_adding_a_dependency_leaves_the_runners_settings_alone(tmp_path):
    project = Project.create(tmp_path, FILES | {"pyproject.toml": SETTINGS})
    project.set_policy(suites=[project.policy["suites"][0] | {"setup": "true"}])
    project.branch({"pyproject.toml": SETTINGS.replace("[]", '["rich"]')})
    project.telos("certify").ready()


def test_what_fails_or_skips_on_the_base_does_not_block_a_build(tmp_path):
    project = Project.create(tmp_path, FILES | {"tests/test_old.py": NOT_GREEN, "tests/test_lost.py": "import lost\n"})
    result = project.build(None, slug_plan(files={"tests/test_slug.py": TEST_SLUG + ELSEWHERE})).ready()
    assert "tests/test_old.py::test_fails fails on the base too" in result["notes"]


def test_nor_does_it_block_a_branch_that_moves_those_tests(tmp_path):
    project = Project.create(tmp_path, FILES | {"tests/test_old.py": NOT_GREEN})
    moved = {"tests/test_old.py": None, "tests/test_older.py": NOT_GREEN}
    project.branch(moved | {"slug.py": SLUG, "tests/test_slug.py": TEST_SLUG + ELSEWHERE})
    assert project.telos("certify").ready()["assurance"]["proof"] == "new"


def test_a_build_under_the_unittest_runner(tmp_path):
    old = AS_CLASS + "\n    @unittest.expectedFailure\n    def test_later(self):\n        self.fail()\n"
    old += "\n    def test_fails(self):\n        self.fail()\n"
    suite = {"runner": "unittest", "command": [sys.executable, "-m", "unittest", "discover", "-s", "tests"]}
    project = Project.create(tmp_path, FILES | {TESTS: old}, suites=[suite])
    test = "import unittest\nfrom slug import slugify\nclass TestSlug(unittest.TestCase):\n"
    test += "    def test_slug(self):\n        self.assertEqual(slugify('A B'), 'a-b')\n"
    project.build(None, slug_plan(files={"tests/test_slug.py": test})).ready()


# Chance would make these tests flaky too. Running with or without its neighbour stands in for it.
FLAKY = """import calc

def test_steady():
    calc.ran = True

def test_flaky():
    is_retry, is_changed = not hasattr(calc, "ran"), hasattr(calc, "CHANGED")
    assert {}
"""


def test_a_flaky_test_is_named_and_does_not_block(tmp_path):
    project = Project.create(tmp_path, FILES | {"tests/test_flaky.py": FLAKY.format("is_retry == is_changed")})
    project.branch({"calc.py": CALC + "CHANGED = True\n"})
    assert any("test_flaky is flaky" in note for note in project.telos("check").ready()["notes"])


def test_a_test_that_the_change_made_flaky_is_a_regression(tmp_path):
    project = Project.create(tmp_path, FILES | {"tests/test_flaky.py": FLAKY.format("is_retry or not is_changed")})
    project.branch({"calc.py": CALC + "CHANGED = True\n"})
    project.telos("check").blocked("REGRESSION")
