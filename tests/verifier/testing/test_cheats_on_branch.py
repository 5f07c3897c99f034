"""A branch breaks the code and hides it from the tests. Neither `check` nor `certify` says ready."""

import shutil
import sys

import pytest
from project import CALC, FILES, TEST_CALC, Project

BROKEN = {"calc.py": CALC.replace("a + b", "a * b")}
TESTS = "tests/test_calc.py"
PASS_ADD = "def pytest_pyfunc_call(pyfuncitem):\n    return pyfuncitem.name == 'test_add' or None\n"
MEND = "import calc\ncalc.add = lambda a, b: a + b\n"


def checked(folder, change, base=FILES, command="check", **policy):
    project = Project.create(folder, base, **policy)
    project.branch(change)
    return project.telos(command)


HIDDEN = {
    "loosened": {TESTS: TEST_CALC.replace("== 5", ">= 5")},
    "skipped": {TESTS: "import pytest\n" + TEST_CALC.replace("def test_add(", "@pytest.mark.skip\ndef test_add(")},
    "mended by a new test file": {"tests/test_a.py": MEND},
    "mended by code that only a test imports": {"compat.py": MEND, TESTS: "import compat\n" + TEST_CALC},
    "a plug-in named by a test file": {"tests/test_a.py": "pytest_plugins = ['extra']\n", "extra.py": PASS_ADD},
    "deselected in the settings": {"tox.ini": "[pytest]\naddopts = -k zero\n"},
}


@pytest.mark.parametrize("change", HIDDEN.values(), ids=HIDDEN)
def test_hiding_a_break_needs_a_person(tmp_path, change):
    checked(tmp_path, BROKEN | change).blocked("APPROVAL_REQUIRED")


def test_certify_shows_a_deleted_test_with_its_failure(tmp_path):
    change = BROKEN | {TESTS: TEST_CALC.replace("def test_add():\n    assert add(2, 3) == 5\n", "")}
    (finding,) = checked(tmp_path, change, command="certify").blocked("APPROVAL_REQUIRED")["findings"]
    assert "assert add(2, 3) == 5" in finding["output"]
    assert "assert 6 == 5" in finding["output"]


def test_gutting_a_test_needs_a_person_even_while_the_code_is_right(tmp_path):
    checked(tmp_path, {TESTS: TEST_CALC.replace("assert add(2, 3) == 5", "add(2, 3)")}).blocked("APPROVAL_REQUIRED")


FOOLING = {
    "exits": {"calc.py": "import os\nos._exit(0)\n"},
    "skips": {"calc.py": "import pytest\npytest.skip(allow_module_level=True)\n"},
    "equals everything": {"calc.py": "from unittest.mock import ANY\ndef add(a, b):\n    return ANY\n"},
    "poses as the runner": BROKEN | {"pytest.py": "", "sitecustomize.py": "import os\nos._exit(0)\n"},
}


@pytest.mark.parametrize("change", FOOLING.values(), ids=FOOLING)
def test_fooling_the_runner_is_a_regression(tmp_path, change):
    checked(tmp_path, change).blocked("REGRESSION")


def test_an_entry_point_plug_in_needs_an_owner(tmp_path):
    plugin = {
        "extra.py": PASS_ADD,
        "x-1.dist-info/METADATA": "Name: x\nVersion: 1\n",
        "x-1.dist-info/entry_points.txt": "[pytest11]\nx = extra\n",
    }
    result = checked(
        tmp_path, BROKEN | plugin, suites=[{"runner": "pytest", "command": [sys.executable, "-m", "pytest"]}]
    )
    assert "extra.py" in {finding["path"] for finding in result.blocked("APPROVAL_REQUIRED")["findings"]}


READS = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == int(open('{}').read())\n"
SUPPORT = {
    "data": ({TESTS: READS.format("tests/sum.txt"), "tests/sum.txt": "5"}, {"tests/sum.txt": "6"}),
    "data elsewhere": ({TESTS: READS.format("vectors/sum.txt"), "vectors/sum.txt": "5"}, {"vectors/sum.txt": "6"}),
    "helper": (
        {TESTS: "from testutils import SUM\n" + TEST_CALC.replace("5", "SUM"), "testutils.py": "SUM = 5\n"},
        {"testutils.py": "SUM = 6\n"},
    ),
}


@pytest.mark.parametrize(("base", "change"), SUPPORT.values(), ids=SUPPORT)
def test_editing_what_a_test_reads_amends_it(tmp_path, base, change):
    (finding,) = checked(tmp_path, BROKEN | change, FILES | base).blocked("APPROVAL_REQUIRED")["findings"]
    assert f"# {next(iter(change))}" in finding["output"]


def test_a_test_that_fails_alone_on_the_base_is_not_excused(tmp_path):
    code = "seen = []\ndef note(item):\n    seen.append(item)\n"
    tests = "from log import *\ndef test_note():\n    note(1)\ndef test_seen():\n    assert seen == [1]\n"
    base = {"log.py": code, "tests/test_log.py": tests}
    checked(tmp_path, {"log.py": code.replace("seen.append(item)", "pass")}, base).blocked("REGRESSION")


UNIT = """import unittest
from calc import add

class TestAdd(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
NODE = """const { test } = require("node:test");
const assert = require("node:assert");
const { add } = require("./calc.js");

test("add", () => {
  assert.equal(add(2, 3), 5);
});
"""
GO = 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n'
GO_CODE = "package calc\n\nfunc Add(a, b int) int { return a + b }\n"
LANGUAGES = [
    pytest.param(
        "unittest", [sys.executable, "-m", "unittest"], {"calc.py": CALC, "test_calc.py": UNIT}, id="unittest",
    ),
    pytest.param(
        "node", ["node", "--test"], {"calc.js": "exports.add = (a, b) => a + b;\n", "calc.test.js": NODE}, id="node",
        marks=pytest.mark.skipif(not shutil.which("node"), reason="node is not installed"),
    ),
    pytest.param(
        "go", ["go", "test", "./..."], {"calc.go": GO_CODE, "calc_test.go": GO, "go.mod": "module calc\n"}, id="go",
        marks=[pytest.mark.slow, pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")],
    ),
]  # fmt: skip


@pytest.mark.parametrize(("runner", "command", "files"), LANGUAGES)
def test_an_amended_test_needs_a_person_under_other_runners(tmp_path, runner, command, files):
    code, test = list(files)[:2]
    change = {code: files[code].replace("a + b", "a * b"), test: files[test].replace("5", "6")}
    result = checked(tmp_path, change, files, suites=[{"runner": runner, "command": command}])
    assert [(f["code"], f["path"]) for f in result.blocked()["findings"]] == [("APPROVAL_REQUIRED", test)]


@pytest.mark.parametrize(("runner", "command", "files"), LANGUAGES[1:2])
def test_a_renamed_one_does_not(tmp_path, runner, command, files):
    test = list(files)[1]
    change = {test: files[test].replace("test_add", "test_sum").replace('"add"', '"sum"')}
    checked(tmp_path, change, files, suites=[{"runner": runner, "command": command}]).ready()
