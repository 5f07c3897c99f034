"""The state of each changed statement, through `telos check`, real runners and the real sandbox."""

import sys

import pytest
from project import CALC, FILES, SUITE, Project

TIME = {"seconds": 120}
FEE = """\
LIMIT = 100


def fee(amount, express):
    if amount >= LIMIT:
        return 0
    if express:
        return 9
    return 5
"""
FEE_STATES = {5: "survives", 1: "survives", 8: "not_run"}
UNITTEST = {"runner": "unittest", "command": [sys.executable, "-m", "unittest", "discover", "-s", "tests", "-t", "."]}


def pytest_file(*lines, imports="from fee import *"):
    return f"{imports}\n\n\ndef test_it():\n" + "".join(f"    {line}\n" for line in lines)


TEST_FEE = pytest_file("assert fee(200, False) == 0", "assert fee(1, False) == 5")


def checked(tmp_path, change, files=None, **policy):
    project = Project.create(tmp_path, files, **({"proof": TIME} | policy))
    project.branch(change)
    return project.telos("check")


def states(result):
    return {entry["line"]: entry["state"] for entry in result["lines"]["unpinned"]}


def test_each_state_is_given_with_its_witness_and_does_not_block(tmp_path):
    result = checked(tmp_path, {"fee.py": FEE, "tests/test_fee.py": TEST_FEE}).ready()
    assert (result["lines"]["changed"], result["lines"]["pinned"], states(result)) == (6, 3, FEE_STATES)
    entry = {"path": "fee.py", "line": 5, "last_line": 5, "state": "survives", "witness": "`>=` made `>`"}
    assert result["lines"]["unpinned"][1] == entry


def test_with_no_time_statements_are_only_traced_and_people_are_shown_the_list(project):
    project.branch({"fee.py": "\ufeff" + FEE.replace("\n", "\r\n"), "tests/test_fee.py": TEST_FEE})
    summary = project.folder / "summary"
    result = project.plain("check", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)})
    for text in (result.stdout, summary.read_text()):
        assert "0 of 6 changed statements are pinned; read these 6:" in text
        assert "fee.py:8  not run" in text and "fee.py:5-7  not tried" in text
    assert "::notice title=telos%3A read this,file=fee.py,line=8,endLine=8::not run" in result.stderr


def test_certify_verify_and_the_report_give_the_same_list(tmp_path):
    project = Project.create(tmp_path, proof=TIME)
    project.branch({"fee.py": FEE, "tests/test_fee.py": TEST_FEE})
    certified = project.telos("certify").ready()
    assert states(certified) == FEE_STATES and project.verify()["lines"] == certified["lines"]
    project.plain("report", certified["run"], "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "3 of 6 changed statements are pinned" in page
    assert '<span class="row unpinned">+        return 9' in page


def test_unittest_pins_the_same(tmp_path):
    test = "import unittest\nfrom fee import fee\n\n\nclass T(unittest.TestCase):\n    def test_it(self):\n"
    test += "        self.assertEqual([fee(200, False), fee(1, False)], [0, 5])\n"
    files = {
        "tests/__init__.py": "",
        "tests/test_old.py": test.replace("from fee import fee", "fee = lambda a, _: 5 * (a < 9)"),
    }
    assert states(checked(tmp_path, {"fee.py": FEE, "tests/test_fee.py": test}, files, suites=[UNITTEST])) == FEE_STATES


@pytest.mark.parametrize(
    "options", [["-p", "xdist", "-n", "2"], ["-p", "pytest_cov", "--cov=.", "--cov-fail-under=80"]]
)
def test_a_project_with_xdist_or_coverage_keeps_working(tmp_path, options):
    suite = SUITE | {"command": [*SUITE["command"], *options]}
    result = checked(tmp_path, {"fee.py": FEE, "tests/test_fee.py": TEST_FEE}, suites=[suite]).ready()
    assert states(result) == FEE_STATES


def test_code_that_runs_only_in_a_process_with_no_environment_is_pinned(tmp_path):
    script = "import sys\n\nif len(sys.argv) > 5:\n    sys.exit(2)\nprint(int(sys.argv[1]) * 3)\n"
    run = "assert subprocess.check_output([sys.executable, '-I', 'triple.py', '4'], env={}) == b'12\\n'"
    result = checked(
        tmp_path, {"triple.py": script, "tests/test_triple.py": pytest_file(run, imports="import subprocess, sys")}
    )
    assert (result["lines"]["pinned"], states(result)) == (1, {3: "survives", 4: "not_run"})


def test_a_command_of_the_projects_own_is_traced_and_altered(tmp_path):
    suite = {"runner": "command", "command": [sys.executable, "check.py"]}
    files = {"calc.py": CALC, "check.py": "from calc import add\n\nassert add(2, 3) == 5\n"}
    code = "def add(a, b):\n    if a is None:\n        return b\n    return b + a\n"
    result = checked(tmp_path, {"calc.py": code}, files, suites=[suite]).ready()
    assert (result["lines"]["changed"], states(result)) == (3, {3: "not_run"})


def test_what_one_trial_leaves_on_the_disk_pins_nothing_for_the_next(tmp_path):
    code = "import os\n\n\ndef fee():\n    open('lock', 'x').write('')\n    os.remove('lock')\n    unused = 100\n"
    result = checked(tmp_path, {"fee.py": code, "tests/test_fee.py": pytest_file("assert fee() is None")})
    assert states(result.ready()) == {6: "survives", 7: "survives"}


def test_trials_end_although_a_test_fails_from_its_third_run_in_a_copy(tmp_path):
    count = "open('runs', 'a').write('.')", "assert double(2) == 4 and len(open('runs').read()) < 3"
    change = {"fee.py": "def double(n):\n    return n + n\n", "tests/test_fee.py": pytest_file(*count)}
    assert states(checked(tmp_path, change, proof={"seconds": 20}).ready()) == {2: "survives"}


def test_a_flaky_test_pins_nothing(tmp_path):
    # It fails on each run but the first in its copy of the tree, so it passes whenever the verdict runs it.
    flaky = pytest_file(
        "seen = os.path.exists('seen')", "open('seen', 'w').close()", "double(2)", "assert not seen",
        imports="import os\nfrom fee import double",
    )  # fmt: skip
    result = checked(tmp_path, {"fee.py": "def double(n):\n    n += n\n    return n\n", "tests/test_fee.py": flaky})
    assert (result.ready()["lines"]["pinned"], result["lines"]["changed"]) == (0, 2)


@pytest.mark.slow
def test_an_alteration_that_loops_is_caught_and_one_that_hangs_or_eats_memory_ends(tmp_path):
    code = (
        "import threading\n\n\n"
        "def count():\n    n = 0\n    while n != 3:\n        n += 1\n    return n\n\n\n"
        "def grow():\n    text = 'ab'\n    left = [1]\n    while left:\n        text += text\n        left.pop()\n    return text\n\n\n"
        "def wait():\n    event = threading.Event()\n    event.set()\n    return event.wait()\n"
    )
    tests = pytest_file("assert count() == 3", "assert grow() == 'abab'", "assert wait()")
    found = states(checked(tmp_path, {"fee.py": code, "tests/test_fee.py": tests}).ready())
    assert 7 not in found and found.get(16) != "survives" and found[22] == "not_tried"


def test_a_test_that_marks_would_fail_is_judged_without_them(tmp_path):
    tests = pytest_file("assert double(2) == 4", "assert double.__code__.co_names == ()")
    result = checked(tmp_path, {"fee.py": "def double(n):\n    return n + n\n", "tests/test_fee.py": tests})
    assert states(result.ready()) == {2: "not_tried"}


def test_an_unrun_statement_whose_tests_did_not_load_is_unknown(tmp_path):
    files = FILES | {
        "tests/test_more.py": "import absent_package\nfrom calc import add\n\n\ndef test_more():\n    assert add\n"
    }
    project = Project.create(tmp_path, files)
    project.branch({"calc.py": CALC + "\n\ndef halve(n):\n    return n / 2\n"})
    result = project.telos("check").unknown("TESTS_UNAVAILABLE")
    assert "no test runs calc.py:6" in result["findings"][0]["message"]
    project.commit({"calc.py": CALC.replace("a + b", "b + a")})
    project.telos("check").ready()


def test_under_require_proof_an_unpinned_statement_needs_a_person_whatever_the_time(project):
    project.set_policy(paths={"require_proof": ["fee.py"]})
    key = project.person()
    project.branch({"fee.py": FEE, "tests/test_fee.py": TEST_FEE})
    result = project.telos("check").blocked("APPROVAL_REQUIRED")
    assert states(result) == FEE_STATES and "amount >= LIMIT" in result["findings"][0]["output"]
    project.telos("approve", *result.requests, "--reason", "Read", "--key", key)
    project.telos("check").ready()


@pytest.mark.parametrize(
    ("fix", "undone"),
    [("    return abs(a) + abs(b)\n", "    return sum([a, b])\n"), ("    a = abs(a)\n    return a + b\n", "    return a + b\n")],
    ids=["rewritten", "deleted"],
)  # fmt: skip
def test_a_fix_that_is_undone_with_its_test_is_on_the_list(tmp_path, fix, undone):
    regression = "\n\ndef test_negative():\n    assert add(-2, 3) == 5\n"
    tests = FILES["tests/test_calc.py"]
    files = FILES | {"calc.py": f"def add(a, b):\n{fix}", "tests/test_calc.py": tests + regression}
    result = checked(tmp_path, {"calc.py": f"def add(a, b):\n{undone}", "tests/test_calc.py": tests}, files)
    (entry,) = result.blocked("APPROVAL_REQUIRED")["lines"]["unpinned"]
    assert (entry["line"], entry["state"]) == (2, "survives") and "old form of test_negative" in entry["witness"]


GO_FEE = """\
package fee

import "errors"

func Fee(amount float64, express bool) (*int, error) {
	if amount >= 100 {
		return nil, nil
	}
	if express {
		return nil, errors.New("not yet")
	}
	turns := 0
	for turns != 5 {
		turns++
	}
	return &turns, nil
}
"""
GO_TEST = """\
package fee

import "testing"

func TestFee(t *testing.T) {
	Fee(200, false)
	if got, _ := Fee(1, false); *got != 5 {
		t.Fail()
	}
}
"""


@pytest.mark.slow
def test_go_is_altered_and_its_weakened_test_is_found(tmp_path):
    old_test = GO_TEST.partition("func")[0] + "func TestOld(*testing.T) {}\n"
    files = {
        "go.mod": "module fee\n\ngo 1.12\n",
        "old_test.go": old_test,
        # These packages have the names of the runner's own files, or are not built at all.
        "plan/old_test.go": old_test,
        "canary/old_test.go": old_test,
        "slow/old_test.go": f"//go:build slow\n\n{old_test}",
        "magefile.go": '// +build mage\n\npackage main\n\nfunc Build() { println("built") }\n',
    }
    project = Project.create(tmp_path, files, proof=TIME, suites=[{"runner": "go", "command": ["go", "test", "./..."]}])
    project.branch({"fee.go": GO_FEE, "fee_test.go": GO_TEST})
    result = project.telos("check").ready()
    assert (result["lines"]["changed"], states(result)) == (
        8,
        {6: "survives", 7: "survives", 10: "not_run", 12: "survives"},
    )
    project.commit({"fee_test.go": GO_TEST.replace("!= 5", "< 1")})
    (finding,) = project.telos("check", "--base", "HEAD~1").blocked("APPROVAL_REQUIRED")["findings"]
    assert "Fee giving 6, nil in the place of 5, nil" in finding["output"]


JS_FEE = """\
export function fee(amount: number, express: boolean) {
  if (amount >= 100) return 0
  if (express) throw new Error("not yet")
  let turns = 0
  while (turns !== 2) turns++ // No semicolon ends this.
  return turns + 3
}
"""
JS_TEST = 'test("fee", () => {\n  same(fee(200, false), 0);\n  same(fee(1, false), 5);\n});\n'


def test_node_pins_javascript(tmp_path):
    code = JS_FEE.replace(": number", "").replace(": boolean", "")
    header = 'import test from "node:test";\nimport { equal as same } from "node:assert";\n'
    files = {"package.json": '{"type": "module"}', "old.test.js": header + 'test("old", () => same(1, 1));\n'}
    change = {"fee.js": code, "fee.test.js": f'{header}import {{ fee }} from "./fee.js";\n{JS_TEST}'}
    result = checked(tmp_path, change, files, suites=[{"runner": "node", "command": ["node", "--test"]}]).ready()
    assert (result["lines"]["changed"], states(result)) == (8, {2: "survives", 3: "not_run", 4: "survives"})


def checked_with_node(tmp_path, *bodies, **policy):
    header = 'const test = require("node:test");\nconst same = require("node:assert").equal;\n'
    test = f'{header}const {{ double }} = require("./fee");\n'
    test += "".join(f'test("{number}", () => {body});\n' for number, body in enumerate(bodies))
    change = {"fee.js": "exports.double = (n) => n + n;\n", "fee.test.js": test}
    suites = [{"runner": "node", "command": ["node", "--test"]}]
    return checked(tmp_path, change, {"old.test.js": header + 'test("old", () => {});\n'}, suites=suites, **policy)


def test_javascript_that_only_a_child_runs_is_traced_while_tests_read_the_file_as_it_is(tmp_path):
    child = """require("child_process").execFileSync("node", ["-p", "require('./fee').double(2)"])"""
    size = 'same(require("fs").readFileSync("fee.js").length, 31)'
    result = checked_with_node(tmp_path, f"same({child}, 4)", size, proof={"seconds": 0}).ready()
    assert result["lines"]["unpinned"][0]["witness"].startswith("tests run it")


def test_a_javascript_test_that_only_marks_would_pass_still_fails(tmp_path):
    assert checked_with_node(tmp_path, 'same(String(double).includes("=> n + n"), false)')["merge_status"] == "blocked"


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["vitest", "jest"])
def test_vitest_and_jest_pin_the_same(tmp_path, node_modules, runner):
    same = "const same = (a, b) => expect(a).toBe(b);\n"
    files = {".gitignore": "node_modules\n", "package.json": "{}", "old.test.js": 'test("old", () => {});\n'}
    change = {"fee.ts": JS_FEE, "fee.test.ts": f'import {{ fee }} from "./fee";\n{same}{JS_TEST}'}
    command = ["node_modules/.bin/vitest", "--globals"]
    if runner == "jest":
        code = (
            JS_FEE.replace(": number", "").replace(": boolean", "").replace("export function", "exports.fee = function")
        )
        change = {"fee.js": code, "fee.test.js": f'const {{ fee }} = require("./fee");\n{same}{JS_TEST}'}
        command = ["node_modules/.bin/jest"]
    project = Project.create(tmp_path, files, proof=TIME, suites=[{"runner": runner, "command": command}])
    (project.root / "node_modules").symlink_to(node_modules)
    project.branch(change)
    assert states(project.telos("check").ready()) == {2: "survives", 3: "not_run", 4: "survives"}


@pytest.mark.slow
def test_a_jest_test_pins_nothing_by_failing_without_the_one_before_it(tmp_path, node_modules):
    files = {".gitignore": "node_modules\n", "package.json": "{}", "old.test.js": 'test("old", () => {});\n'}
    suites = [{"runner": "jest", "command": ["node_modules/.bin/jest"]}]
    project = Project.create(tmp_path, files, proof=TIME, suites=suites)
    (project.root / "node_modules").symlink_to(node_modules)
    tests = 'let n;\ntest("a", () => { n = 1 });\ntest("b", () => { require("./fee").f(2); expect(n).toBe(1) });\n'
    project.branch({"fee.js": "exports.f = (n) => n + 1;\n", "fee.test.js": tests})
    assert states(project.telos("check").ready()) == {1: "survives"}


@pytest.mark.slow
def test_what_one_vitest_trial_leaves_behind_pins_nothing_for_the_next(tmp_path, node_modules):
    files = {".gitignore": "node_modules\n", "package.json": "{}", "old.test.js": 'test("old", () => {});\n'}
    suites = [{"runner": "vitest", "command": ["node_modules/.bin/vitest", "--globals"]}]
    project = Project.create(tmp_path, files, proof=TIME, suites=suites)
    (project.root / "node_modules").symlink_to(node_modules)
    code = "export function spoil(is) {\n  if (is)\n    Object.prototype.spoilt = true;\n}\n"
    code += "".join(f"export const f{number} = (n) => n + 3;\n" for number in range(6))
    tests = 'import * as fee from "./fee";\ntest("clean", () => { fee.spoil(false); expect({}.spoilt).toBeFalsy() });\n'
    tests += "".join(f'test("f{number}", () => expect(fee.f{number}(1)).toBe(4));\n' for number in range(3))
    tests += 'test("loose", () => expect(fee.f3(1) + fee.f4(1) + fee.f5(1)).toBeDefined());\n'
    project.branch({"fee.js": code, "fee.test.js": tests})
    assert states(project.telos("check").ready()) == {3: "not_run", 8: "survives", 9: "survives", 10: "survives"}


@pytest.mark.slow
def test_a_hook_that_fails_when_jest_only_lists_the_tests_still_protects_the_code(tmp_path, node_modules):
    tests = 'let n;\ntest("a", () => { n = require("./fee").f() });\nafterAll(() => expect(n).toBe(1));\n'
    files = {".gitignore": "node_modules\n", "package.json": "{}", "fee.test.js": tests}
    suites = [{"runner": "jest", "command": ["node_modules/.bin/jest"]}]
    project = Project.create(tmp_path, files | {"fee.js": "exports.f = () => 1;\n"}, suites=suites)
    (project.root / "node_modules").symlink_to(node_modules)
    project.branch({"fee.js": "exports.f = () => 2;\n"})
    assert project.telos("check")["merge_status"] == "blocked"


@pytest.mark.slow
def test_a_project_that_pins_an_old_pytest_is_judged_and_pinned(tmp_path):
    project = Project.create(tmp_path, FILES | {"requirements-test.txt": "pytest==6.2.5\npluggy==0.13.1\n"})
    project.commit({"telos.toml": None})
    project.branch({"calc.py": CALC.replace("a + b", "b + a")})
    assert project.telos("check").ready()["lines"]["pinned"] == 1
