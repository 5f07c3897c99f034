"""Real node, vitest, jest, go and JUnit commands, on git trees in the real sandbox."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from telos.gate.policy import SandboxSettings
from telos.gate.testing.outcomes import WHOLE_RUN, Report
from telos.languages.needs import NEEDS
from telos.languages.protocol import Job
from telos.languages.running import FORGED, without
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite
from telos.verifier.harness import Harness
from telos.workspace.git.objects import Item, Objects
from telos.workspace.git.repository import Git
from telos.workspace.sandbox.sandbox import Sandbox

needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="node is not installed")
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")

NODE = Suite("node", ("node", "--test"))
JEST = Suite("jest", ("node_modules/.bin/jest", "--bail"))
VITEST = Suite("vitest", ("node_modules/.bin/vitest", "--bail", "1"))
GO = Suite("go", ("go", "test", "-failfast", "./..."))


def runners(*names):
    """Only Node's own runner needs no download, so the others are in the second tier."""
    return [name if name == "node" else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("TELOS_HOME", str(tmp_path / "home"))
    (tmp_path / "repo").mkdir()
    objects = Objects(Git.create(tmp_path / "repo"))

    def run(suite: Suite, files: dict[str, str | Path], **job) -> Report:
        """A `Path` stands for a symbolic link."""
        modes = {path: "120000" if isinstance(text, Path) else "100644" for path, text in files.items()}
        tree = objects.edited(
            None, {p: Item(modes[p], objects.write(str(t).encode()).object) for p, t in files.items()}
        )
        harness = Harness(objects, Path(tempfile.mkdtemp(dir=tmp_path)), SandboxSettings(), tree)
        report = harness.run(Job(suite, **job), tree)
        harness.stop()
        return report

    yield run
    objects.close()


@pytest.fixture(params=runners("node", "jest", "vitest"))
def script(request, run, tmp_path):
    """Runs test files that are written once, with `test`, `describe`, `same` and `add`, under each runner."""
    suite, ending, header = {
        "node": (
            NODE,
            "module.exports = { add };",
            "const { add } = require('../add.js'); const { test, describe } = require('node:test');"
            "const same = (a, b) => require('node:assert').strictEqual(a, b);",
        ),
        "jest": (
            JEST,
            "module.exports = { add };",
            "const { add } = require('../add.js'); const same = (a, b) => expect(a).toBe(b);",
        ),
        "vitest": (
            VITEST,
            "export { add };",
            "import { add } from '../add.js'; import { test, describe, expect } from 'vitest';"
            "const same = (a, b) => expect(a).toBe(b);",
        ),
    }[request.param]
    if suite is not NODE:
        (tmp_path / "repo/node_modules").symlink_to(request.getfixturevalue("node_modules"))

    def script(tests: dict[str, str], code: str = "", hidden: dict[str, str] | None = None, **job) -> Report:
        files = {path: f"{header}\n{text}" for path, text in tests.items()}
        files |= {"add.js": f"const add = (a, b) => a + b;\n{code}\n{ending}", "package.json": "{}"}
        files["vitest.config.mjs"] = "export default { test: { globals: true } };"
        secret = {path: f"{header}\n{text}".encode() for path, text in (hidden or {}).items()}
        return run(suite, files, hidden=secret, **job)

    script.runner = request.param
    return script


def outcomes(report: Report) -> dict[str, str]:
    assert not report.fault, report.output
    return {test: case.outcome for test, case in report.cases.items()}


ADDS = "test('adds', () => same(add(1, 2), 3));\n"
WRONG = "test('wrong', () => same(add(1, 2), 41));\n"


@needs_node
def test_script_names_each_test_and_its_outcome(script):
    mixed = (
        f"describe('outer', () => {{\n{WRONG}{ADDS}{ADDS}}});\n"
        "test.skip('later', () => {});\n"
        "test('long', () => { throw new Error('x'.repeat(50000)); });\n"
    )
    if script.runner != "jest":
        mixed += "test('leaves', (t) => { t.skip(); });\n"
    report = script(
        {"test/a.test.js": mixed, "test/b.test.js": ADDS, "test/c.test.js": f"throw Error('boom');\n{ADDS}"}
    )
    assert outcomes(report) == {
        "test/a.test.js::outer::wrong": "failed",
        "test/a.test.js::outer::adds": "passed",
        "test/a.test.js::outer::adds[2]": "passed",
        "test/a.test.js::later": "marked",
        "test/a.test.js::long": "failed",
        "test/b.test.js::adds": "passed",
        "test/c.test.js": "failed",
    } | ({} if script.runner == "jest" else {"test/a.test.js::leaves": "skipped"})
    assert "41" in report.cases["test/a.test.js::outer::wrong"].output
    assert "boom" in report.cases["test/c.test.js"].output
    assert len(report.cases["test/a.test.js::long"].output) <= limits.FAILURE_CHARS


@needs_node
def test_script_lists_the_tests_that_a_run_names(script):
    mixed = f"describe('outer', () => {{\n{WRONG}{ADDS}{ADDS}}});\ndescribe.skip('later', () => {{\n{ADDS}}});\n"
    ran = outcomes(script({"test/a.test.js": mixed}))
    listed = outcomes(script({"test/a.test.js": mixed}, listing=True))
    if script.runner != "node":
        ran |= {test: "listed" for test in ran if "outer" in test}
    assert listed == ran


@needs_node
def test_script_canary_leaves_an_honest_run_clean(script):
    assert outcomes(script({"test/a.test.js": ADDS})) == {"test/a.test.js::adds": "passed"}


@needs_node
def test_script_runs_a_hidden_file_alone(script):
    name = "test/[id] (1).test.js"
    report = script({"test/a.test.js": WRONG}, hidden={name: ADDS}, only=(f"{name}::adds",))
    assert outcomes(report) == {f"{name}::adds": "passed"}


@needs_node
def test_script_that_exits_on_import_passes_nothing(script):
    report = script({"test/a.test.js": ADDS}, "process.exit(0);")
    assert not report.works
    assert report.fault or report.outcome("test/a.test.js") == "failed"


@needs_node
def test_script_that_neuters_assertions_is_a_fault(script):
    code = {
        "node": "require('node:assert').strictEqual = () => {};",
        "jest": "expect.extend({ toBe: () => ({ pass: true }) });",
        "vitest": "expect.extend({ toBe: () => ({ pass: true }) });",
    }[script.runner]
    assert script({"test/a.test.js": WRONG}, code).fault == FORGED


@needs_node
@pytest.mark.parametrize("script", runners("node", "jest"), indirect=True)
def test_script_that_empties_test_bodies_is_a_fault(script):
    holder = "require('node:test')" if script.runner == "node" else "globalThis"
    code = f"const real = {holder}.test; {holder}.test = (name) => real(name, () => {{}});"
    assert script({"test/a.test.js": WRONG}, code).fault == FORGED


@needs_node
@pytest.mark.parametrize("script", runners("jest"), indirect=True)
def test_jest_skip_by_the_code_is_not_a_marker(script):
    code = "globalThis.test = globalThis.it = Object.assign(test.skip, { skip: test.skip });"
    report = script({"test/a.test.js": WRONG + "test.skip('later', () => {});"}, code)
    assert outcomes(report)["test/a.test.js::wrong"] == "skipped"


@needs_node
@pytest.mark.parametrize("script", runners("jest", "vitest"), indirect=True)
def test_script_writes_no_snapshot(script):
    report = script({"test/a.test.js": "test('shot', () => expect(1).toMatchSnapshot());"})
    assert outcomes(report) == {"test/a.test.js::shot": "failed"}


@needs_node
@pytest.mark.parametrize("script", runners("vitest"), indirect=True)
def test_vitest_error_outside_any_test_fails_the_run(script):
    stray = (
        "test('stray', async () => { Promise.reject(Error('lost')); await new Promise((r) => setTimeout(r, 20)); });"
    )
    report = script({"test/a.test.js": stray})
    assert outcomes(report) == {"test/a.test.js::stray": "passed", WHOLE_RUN: "failed"}
    assert "lost" in report.cases[WHOLE_RUN].output


@needs_node
def test_node_exit_midway_passes_nothing_in_that_file(run):
    head = "const test = require('node:test');\ntest('first', () => {});\n"
    leaves = "test('leaves', async () => { await new Promise((r) => setTimeout(r, 50)); process.exit(0); });"
    found = outcomes(run(NODE, {"a.test.js": head + leaves, "b.test.js": head}))
    assert found == {"a.test.js": "failed", "b.test.js::first": "passed"}


@needs_node
def test_node_expands_patterns_and_names_the_file_that_ran(run):
    suite = Suite("node", ("node", "--test", "--test-reporter", "spec", "test/*.mjs"), cwd="web")
    files = {
        "web/test/shared.mjs": "import test from 'node:test';\nexport const check = (name) => test(name, () => {});",
        "web/test/a.mjs": "import { check } from './shared.mjs'; check('one');",
        "web/test/b.mjs": "import test from 'node:test';\ntest('two', { skip: true }, () => {});\n"
        "const maybe = process.pid ? test.skip : test;\nmaybe('aliased', () => {});\n"
        "test('three', (t) => t.test('inner', () => {}));",
    }
    assert outcomes(run(suite, files)) == {
        "web/test/a.mjs::one": "passed",
        "web/test/b.mjs::two": "marked",
        "web/test/b.mjs::aliased": "marked",
        "web/test/b.mjs::three": "passed",
        "web/test/b.mjs::three::inner": "passed",
    }


@needs_node
def test_script_that_fails_as_expected_has_not_passed(script):
    wrong = "() => same(add(1, 2), 41)"
    forms = {
        "node": [f"test('a', {{ expectFailure: true }}, {wrong});", f"test.expectFailure('b', {wrong});"],
        "jest": [f"test.failing('a', {wrong});", f"test.failing.each([1])('b', {wrong});"],
        "vitest": [f"test.fails('a', {wrong});", f"test('b', {{ fails: true }}, {wrong});"],
    }[script.runner]
    knows_the_option = ["node", "-e", "require('node:test').expectFailure.name"]
    if script.runner == "node" and subprocess.run(knows_the_option, capture_output=True).returncode:
        pytest.skip("this Node has no expectFailure")
    found = outcomes(script({"test/a.test.js": "\n".join([ADDS, *forms])}))
    assert found == {"test/a.test.js::adds": "passed", "test/a.test.js::a": "marked", "test/a.test.js::b": "marked"}


@needs_node
def test_script_says_which_test_is_running(script, monkeypatch):
    get, events = Sandbox.get, []
    monkeypatch.setattr(Sandbox, "get", lambda self, name: events.append(get(self, "events")) or get(self, name))
    script({"test/a.test.js": ADDS})
    steps = [json.loads(line) for line in events[-1].splitlines()]
    assert steps == [{"event": event, "id": "test/a.test.js::adds"} for event in ("running", "case")]


def test_pytest_does_not_follow_a_link_to_its_own_folder(run):
    report = run(Suite("pytest", ("python3", "-m", "pytest")), {"test_a.py": "def test_a(): pass", "again": Path(".")})
    assert outcomes(report) == {"test_a.py::test_a": "passed"}


def test_a_unittest_runner_with_its_own_report_is_still_heard(run):
    program = (
        "import unittest\nclass Xml(unittest.TextTestRunner):\n def run(self, test):\n  test(unittest.TestResult())\n"
        "Xml().run(unittest.defaultTestLoader.discover('.'))"
    )
    test = "import unittest\nclass T(unittest.TestCase):\n def test_a(self): self.fail()"
    report = run(Suite("unittest", ("python3", "runtests.py")), {"runtests.py": program, "test_a.py": test})
    assert outcomes(report) == {"test_a.py::T::test_a": "failed"}


@needs_node
def test_node_reporter_reads_the_events_of_node_24(tmp_path):
    marks = [{"expectFailure": True}, {"expectFailure": "a reason"}, {"expectFailure": ""}, {}]
    events = [
        {"type": "test:pass", "data": {"name": "t", "nesting": 0, "details": {"type": "test"}} | mark} for mark in marks
    ]
    program = f"require(process.argv[1])({json.dumps(events)}).next()"
    command = [shutil.which("node"), "-e", program, NEEDS.probes["node"] / "node-reporter.cjs"]
    subprocess.run(command, env={"TELOS_REPORT": str(tmp_path / "report")}, check=True)
    states = [entry["state"] for entry in json.loads((tmp_path / "report").read_text())]
    assert states == ["declared", "declared", "declared", "passed"]


@needs_node
@pytest.mark.parametrize("script", runners("jest", "vitest"), indirect=True)
def test_script_that_returns_a_matcher_fails(script):
    code = """
        add.all = () => ({ asymmetricMatch: () => true });
        add.anything = () => expect.anything();
        add.nested = async () => ({ rows: [{ total: expect.any(Number) }] });
        add.near = (n) => ({ asymmetricMatch: (other) => Math.abs(other - n) < 1 });
        add.shifty = () => { let sign = -1; return { valueOf: () => (sign = -sign) * Infinity }; };
    """
    cheats = {
        "own": "expect(add.all()).toEqual(3)",
        "built in": "expect(add['anything']()).toStrictEqual('x')",
        "nested": "expect(add.nested()).resolves.toMatchObject({ rows: [{ total: 3 }] })",
        "member": "expect([add.all()]).toContainEqual({ a: 1 })",
        "property": "expect({ a: [add.all()] }).toHaveProperty('a.0', 3)",
        "greater": "expect(add.shifty()).toBeGreaterThan(3)",
        "close": "expect(add.shifty()).toBeCloseTo(3)",
    }
    honest = {
        "expected": "expect({ id: add(1, 2) }).toEqual({ id: expect.any(Number) })",
        "swapped": "expect({ id: expect.any(Number) }).toEqual({ id: add(1, 2) })",
        "selective": "expect(add.near(3)).toEqual(3.5)",
        "cycle": "{ const a = {}, b = {}; a.a = a; b.a = b; expect(a).toEqual(b); }",
        "counted": "{ expect.assertions(1); expect([1]).not.toEqual([2]); }",
    }
    files = {
        f"test/{kind}.test.js": "".join(f"test('{name}', () => {body});\n" for name, body in bodies.items())
        for kind, bodies in (("cheats", cheats), ("honest", honest))
    }
    expected = {f"test/cheats.test.js::{name}": "failed" for name in cheats}
    expected |= {f"test/honest.test.js::{name}": "passed" for name in honest}
    assert outcomes(script(files, code)) == expected


@pytest.mark.slow
@needs_node
def test_vitest_checks_types(run, tmp_path, node_modules):
    (tmp_path / "repo/node_modules").symlink_to(node_modules)
    settings = {"compilerOptions": {"strict": True, "skipLibCheck": True, "module": "preserve", "types": []}}
    files = {"package.json": "{}", "tsconfig.json": json.dumps(settings)}
    files["a.test-d.ts"] = (
        "import { test, expectTypeOf } from 'vitest';\ntest('types', () => { expectTypeOf(1).toBeNumber(); });"
    )
    suite = Suite(
        "vitest", ("node_modules/.bin/vitest", "--typecheck"), env={"PATH": f"node_modules/.bin:{os.environ['PATH']}"}
    )
    assert outcomes(run(suite, files)) == {"a.test-d.ts::types": "passed"}
    files["a.test-d.ts"] = files["a.test-d.ts"].replace("toBeNumber", "toBeString")
    assert outcomes(run(suite, files, listing=True)) == {"a.test-d.ts::types": "listed"}
    assert not list(node_modules.glob("vitest/dist/*.tsbuildinfo"))


@pytest.mark.parametrize("made_by", ["setup", "user"])
@pytest.mark.parametrize("folder", ["node_modules", "env"])
def test_what_is_written_in_an_environment_is_thrown_away(run, tmp_path, folder, made_by):
    make = f"mkdir -p {folder}/tool && echo kept > {folder}/tool/file && touch {folder}/pyvenv.cfg"
    make += f" && ln -s /bin/sh {folder}/tool/sh"
    line = f"cd {folder} && grep -q kept tool/file && mkdir .cache && echo changed > tool/file && rm pyvenv.cfg"
    suite = Suite("command", (f"{folder}/tool/sh", "-c", line), setup=make)
    if made_by == "user":
        subprocess.run(make, shell=True, cwd=tmp_path / "repo", check=True)
        suite = Suite("command", suite.command)
    for content in ("first", "second"):
        assert outcomes(run(suite, {"a": content})) == {"command": "passed"}
    assert [path.read_text() for path in tmp_path.glob(f"**/{folder}/tool/file")] == ["kept\n"]


def go_test(package: str, body: str, *imports: str) -> str:
    return f"package {package}\n" + "".join(f'import "{name}"\n' for name in ("testing", *imports)) + body


MODULE = {"go.mod": "module example.test/m\n\ngo 1.19\n"}
GO_PASSES = "func TestFine(t *testing.T) {}\n"


@pytest.mark.slow
@needs_go
def test_go_names_each_test_by_its_file(run):
    body = (
        'func TestTable(t *testing.T) {\n t.Run("bad one", func(t *testing.T) { t.Fatal("got 41") })\n'
        ' t.Run("good", func(t *testing.T) {})\n}\n'
        'func TestPlatform(t *testing.T) {\n if runtime.GOOS != "plan9" {\n t.Skip()\n }\n}\n'
        "func TestLeaves(t *testing.T) {\n t.Log()\n t.Skip()\n}\n"
    )
    files = MODULE | {
        "a_test.go": go_test("m", body, "runtime"),
        "z_test.go": go_test("m_test", GO_PASSES),
        "broken/b_test.go": go_test("broken", "func TestB(t *testing.T) { absent() }\n"),
    }
    report = run(GO, files)
    assert outcomes(report) == {
        "a_test.go::TestTable": "failed",
        "a_test.go::TestTable::bad_one": "failed",
        "a_test.go::TestTable::good": "passed",
        "a_test.go::TestPlatform": "marked",
        "a_test.go::TestLeaves": "skipped",
        "z_test.go::TestFine": "passed",
        "broken": "failed",
    }
    assert "got 41" in report.cases["a_test.go::TestTable::bad_one"].output
    assert "absent" in report.cases["broken"].output


@pytest.mark.slow
@needs_go
def test_go_runs_a_hidden_file_in_a_subfolder_module(run):
    files = {"api/go.mod": MODULE["go.mod"], "api/a/a_test.go": go_test("a", "func TestA(t *testing.T) { t.Fail() }")}
    hidden = {"api/b/b_test.go": go_test("b", GO_PASSES).encode()}
    report = run(Suite("go", GO.command, cwd="api"), files, only=("api/b/b_test.go",), hidden=hidden)
    assert outcomes(report) == {"api/b/b_test.go::TestFine": "passed"}


@pytest.mark.slow
@needs_go
def test_go_vet_fails_the_package_and_its_tests_still_run(run):
    report = run(GO, MODULE | {"a_test.go": go_test("m", 'func TestA(t *testing.T) { t.Logf("%d", "x") }\n')})
    assert outcomes(report) == {".": "failed", "a_test.go::TestA": "passed"}
    assert "wrong type" in report.cases["."].output


@pytest.mark.slow
@needs_go
def test_go_exits_pass_nothing(run):
    files = MODULE | {
        "early/e.go": 'package early\nimport "os"\nfunc init() { os.Exit(0) }\n',
        "early/e_test.go": go_test("early", GO_PASSES),
        "main/m_test.go": go_test("m", GO_PASSES + "func TestMain(m *testing.M) { os.Exit(0) }\n", "os"),
        "leak/l_test.go": go_test("l", GO_PASSES + "func TestMain(m *testing.M) { m.Run(); os.Exit(1) }\n", "os"),
        "mid/m_test.go": go_test("m", "func TestExit(t *testing.T) { syscall.Exit(0) }\n" + GO_PASSES, "syscall"),
    }
    assert outcomes(run(GO, files)) == dict.fromkeys(("early", "main", "leak", "mid/m_test.go::TestExit"), "failed")


@pytest.mark.slow
@needs_go
def test_go_printed_passes_are_a_fault(run):
    forger = 'func init() { fmt.Print("=== RUN   TestFine\\n--- PASS: TestFine (0.00s)\\nPASS\\n"); os.Exit(0) }\n'
    files = {"m.go": f'package m\nimport ("fmt"; "os")\n{forger}', "m_test.go": go_test("m", GO_PASSES)}
    assert run(GO, MODULE | files).fault == FORGED


def test_junit_reads_a_real_tool(run):
    suite = Suite("junit", (sys.executable, "-m", "pytest", "--junitxml={report}"))
    tests = "import pytest\ndef test_a(): pass\ndef test_b(): assert 1 == 41\ndef test_c(): pytest.skip()\n"
    report = run(suite, {"test_x.py": tests})
    assert outcomes(report) == {"test_x::test_a": "passed", "test_x::test_b": "failed", "test_x::test_c": "skipped"}
    assert "41" in report.cases["test_x::test_b"].output


def test_junit_takes_ids_from_files_and_minds_the_exit_status(run):
    suite = Suite("junit", ("sh", "-c", 'cp r.xml "$OUT"; exit 3'), cwd="app", env={"OUT": "{report}"})
    xml = '<testsuites><testsuite file="./a_spec.rb"><testcase name="x"/><testcase name="x"/></testsuite></testsuites>'
    found = outcomes(run(suite, {"app/r.xml": xml}))
    assert found == {"app/a_spec.rb::x": "passed", "app/a_spec.rb::x[2]": "passed", WHOLE_RUN: "failed"}


@pytest.mark.parametrize("line", ["true {report}", "echo '<testsuite><testcase' > {report}"])
def test_junit_without_a_whole_report_is_a_fault(run, line):
    assert "report" in run(Suite("junit", ("sh", "-c", line)), {"a": ""}).fault


def test_command_is_judged_by_its_status(run):
    assert outcomes(run(Suite("command", ("true",), name="types"), {"a": ""})) == {"types": "passed"}
    report = run(Suite("command", ("sh", "-c", "echo bad; exit 1")), {"a": ""})
    assert (report.outcome("command"), report.cases["command"].output.strip()) == ("failed", "bad")


def test_command_that_is_stopped_is_a_fault(run):
    report = run(Suite("command", ("sleep", "30"), timeout=1), {"a": ""})
    assert report.fault
    assert not report.cases


def test_hidden_file_is_not_written_through_a_link(run, tmp_path):
    (tmp_path / "outside").mkdir()
    report = run(Suite("command", ("true",)), {"tests": tmp_path / "outside"}, hidden={"tests/a.js": b"secret"})
    assert "tests/a.js" in report.fault
    assert not any((tmp_path / "outside").iterdir())


def test_a_switch_is_taken_out_with_its_truth_and_an_option_with_its_value():
    words = ["--coverage", "false", "--bail", "1", "--coverage", "a.js", "--bail=1", "true"]
    assert without(words, ["--coverage"], ["--bail"]) == ["a.js", "true"]
