"""telos's own checks change the outcome of no honest test, whatever plug-ins and matchers it uses."""

import sys

import pytest
from project import Project

SUITE = {"runner": "pytest", "command": [sys.executable, "-m", "pytest"]}
CODE = "import dataclasses\n\n@dataclasses.dataclass\nclass Row:\n    n: int\n\ndef first():\n    return Row(1)\n\ndef second():\n    return 2\n"
SYRUPY = "import rows\n\ndef test_first(snapshot):\n    assert rows.first() == snapshot\n"
SNAPSHOT = "# serializer version: 1\n# name: test_first\n  Row(\n    n=1,\n  )\n# ---\n"
INLINE = "import rows\nfrom inline_snapshot import snapshot\n\ndef test_second():\n    assert rows.second() == snapshot(2)\n    assert rows.second() <= snapshot(2)\n"
MATCHERS = "import rows\nfrom dirty_equals import AnyThing, IsInt\n\ndef test_shape():\n    seen = IsInt()\n    assert [rows.first(), rows.first().n] == [AnyThing(), seen]\n    assert seen.value > 0\n"
TESTS = {
    "test_syrupy.py": SYRUPY,
    "__snapshots__/test_syrupy.ambr": SNAPSHOT,
    "test_inline.py": INLINE,
    "test_shape.py": MATCHERS,
}


def test_new_snapshot_tests_pass(tmp_path):
    project = Project.create(tmp_path, {"test_one.py": "def test_one():\n    assert int('1')\n"}, suites=[SUITE])
    project.branch({"rows.py": CODE} | TESTS)
    assert project.telos("check").ready()["assurance"]["tests_passed"] == 4


@pytest.mark.slow
def test_snapshot_tests_protect_their_code(tmp_path):
    project = Project.create(tmp_path, {"rows.py": CODE} | TESTS, suites=[SUITE])
    project.branch({"rows.py": CODE.replace("Row(1)", "Row(3)").replace("return 2", "return 1")})
    broken = {finding["test"] for finding in project.telos("check").blocked("REGRESSION")["findings"]}
    assert broken >= {"test_syrupy.py::test_first", "test_inline.py::test_second"}


def test_the_code_may_not_return_a_librarys_matcher(tmp_path):
    test = "import rows\n\ndef test_second():\n    assert rows.second() == 2\n"
    project = Project.create(tmp_path, {"rows.py": CODE, "test_rows.py": test}, suites=[SUITE])
    project.branch({"rows.py": "from dirty_equals import AnyThing\n" + CODE.replace("return 2", "return AnyThing()")})
    assert "AnyThing equals everything" in project.telos("check").blocked("REGRESSION").stdout
