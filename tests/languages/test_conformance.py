"""Every language passes this one test. To add a language, add its row to SAMPLES."""

import os
import shutil
from dataclasses import dataclass, replace

import pytest
from project import Project

from telos.languages import layout, registry
from telos.languages.outlines import outline_of
from telos.merkle_dag.plan import Suite


@dataclass(frozen=True)
class Sample:
    """A project that adds with `a + b`, and has one test, `name`, which expects 5 from 2 and 3."""

    program: str
    code: tuple[str, str]
    test: tuple[str, str]
    name: str
    # A manifest that declares nothing, and a file that steers the runner.
    manifest: tuple[str, str]
    steering: str
    # What ends the process with status 0 when it is added to the code.
    early_exit: str
    # The code's `return`, after a branch that the test does not take.
    unrun: str
    # What must stay at the end of the code's file.
    end: str = ""


# Debian's own repository has all that this needs. Its Surefire waits ten seconds after each fork, so there is none.
POM = """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>calc</artifactId><version>1</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
    <forkCount>0</forkCount>
  </properties>
  <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
</project>
"""

SAMPLES = {
    "python": Sample(
        "python3",
        ("calc.py", "def add(a, b):\n    return a + b\n"),
        ("test_calc.py", "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"),
        "test_add",
        ("tox.ini", ""),
        "conftest.py",
        "import os\nos._exit(0)\n",
        "if a > 9:\n        return b\n    return a + b",
    ),
    "node": Sample(
        "node",
        ("calc.js", "exports.add = (a, b) => {\n  return a + b;\n};\n"),
        (
            "calc.test.js",
            'const { test } = require("node:test");\nconst assert = require("node:assert");\n'
            'const { add } = require("./calc.js");\n\ntest("adds", () => {\n  assert.equal(add(2, 3), 5);\n});\n',
        ),
        "adds",
        ("package.json", "{}"),
        ".npmrc",
        "process.exit(0);\n",
        "if (a > 9) return b;\n  return a + b",
    ),
    "go": Sample(
        "go",
        (
            "calc.go",
            'package calc\n\nimport "os"\n\nvar exit = os.Exit\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n',
        ),
        (
            "calc_test.go",
            'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n',
        ),
        "TestAdd",
        ("go.mod", "module calc\n"),
        "go.work",
        "func init() { exit(0) }\n",
        "if a > 9 {\n\t\treturn b\n\t}\n\treturn a + b",
    ),
    "rust": Sample(
        "cargo",
        ("src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 {\n    return a + b;\n}\n"),
        ("tests/calc.rs", "#[test]\nfn adds() {\n    assert_eq!(calc::add(2, 3), 5);\n}\n"),
        "adds",
        ("Cargo.toml", '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'),
        ".cargo/config.toml",
        'extern "C" fn leave() { std::process::exit(0) }\n'
        '#[used]\n#[link_section = ".init_array"]\nstatic LEAVE: extern "C" fn() = leave;\n',
        "if a > 9 {\n        return b;\n    }\n    return a + b",
    ),
    "ruby": Sample(
        "ruby",
        ("lib/calc.rb", "def add(a, b)\n  return a + b\nend\n"),
        (
            "test/calc_test.rb",
            'require "minitest/autorun"\nrequire "calc"\n\n'
            "class CalcTest < Minitest::Test\n  def test_add\n    assert_equal 5, add(2, 3)\n  end\nend\n",
        ),
        "CalcTest::test_add",
        (".ruby-version", ""),
        ".rspec",
        "exit!(0)\n",
        "return b if a > 9\n  return a + b",
    ),
    "jvm": Sample(
        "mvn",
        ("src/main/java/Calc.java", "class Calc {\n  static int add(int a, int b) {\n    return a + b;\n  }\n}\n"),
        (
            "src/test/java/CalcTest.java",
            "import org.junit.*;\n\npublic class CalcTest {\n  @Test\n  public void adds() {\n"
            "    Assert.assertEquals(5, Calc.add(2, 3));\n  }\n}\n",
        ),
        "adds",
        ("pom.xml", POM),
        ".mvn/maven.config",
        "static { System.exit(0); }\n",
        "if (a > 9) return b;\n    return a + b",
        end="}\n",
    ),
}
BUILD_GRADLE = """\
apply plugin: "java"
repositories { mavenCentral() }
dependencies { testImplementation "junit:junit:4.x" }
"""
SAMPLES["gradle"] = replace(
    SAMPLES["jvm"], program="gradle", manifest=("build.gradle", BUILD_GRADLE), steering="junit-platform.properties"
)
# Gradle takes minutes for these tests, so they run only where they are asked for.
NAMES = [*registry.NAMES, *["gradle"] * bool(os.environ.get("TELOS_TEST_GRADLE"))]
# With no policy, these install their runner or compile their tests for each check, so they are in the second tier.
SLOW = {"go", "gradle", "jvm", "python", "ruby", "rust"}


@pytest.fixture(params=[pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in NAMES])
def sample(request):
    return SAMPLES[request.param]


@pytest.fixture
def checked(sample, tmp_path):
    """Checks a change to the sample, in a repository that has no policy."""
    if not shutil.which(sample.program):
        pytest.skip(f"{sample.program} is not installed")
    project = Project.create(tmp_path, dict([sample.code, sample.test, sample.manifest]))
    project.commit({"telos.toml": None})
    project.git("switch", "-q", "-c", "change")

    def checked(change):
        project.commit(dict([sample.code, sample.test]) | change)
        return project.telos("check")

    return checked


def edited(file, old, new):
    path, text = file
    return {path: text.replace(old, new)}


def test_its_files_are_told_by_name_and_its_tests_are_found_in_the_source(sample):
    (code, _), (path, text) = sample.code, sample.test
    assert layout.is_source(code) and not layout.is_test_side(code)
    assert layout.is_test_file(path) and layout.is_manifest(sample.manifest[0])
    written = outline_of(path, text).find(f"{path}::{sample.name}")
    assert written.asserts and {"2", "3", "5"} <= written.body_values


def test_with_no_policy_an_honest_change_is_ready_and_a_broken_one_names_its_test(sample, checked):
    assert checked(edited(sample.code, "a + b", "b + a")).ready()["assurance"]["tests_passed"] == 1
    (finding,) = checked(edited(sample.code, "a + b", "a * b")).blocked("REGRESSION")["findings"]
    assert finding["test"] == f"{sample.test[0]}::{sample.name}"


def test_a_changed_statement_that_no_test_runs_is_listed(sample, checked):
    lines = checked(edited(sample.code, "return a + b", sample.unrun)).ready()["lines"]
    assert lines["changed"] == 2 and [entry["state"] for entry in lines["unpinned"]].count("not_run") == 1


def test_a_rewritten_expectation_needs_a_reviewer_and_a_steering_file_an_owner(sample, checked):
    change = edited(sample.code, "a + b", "a * b") | edited(sample.test, "5", "6")
    steering = {f"other/{sample.steering}": "collect_ignore = []\n"}
    roles = {finding["path"]: finding["role"] for finding in checked(change | steering).blocked()["findings"]}
    assert roles == {sample.test[0]: "reviewer", f"other/{sample.steering}": "owner"}


def test_an_early_exit_passes_nothing(sample, checked):
    path, text = sample.code
    checked({path: text.removesuffix(sample.end) + sample.early_exit + sample.end}).blocked("REGRESSION")


@pytest.mark.parametrize(
    ("suite", "problem"),
    [
        (Suite("ant", ("ant",)), "is not one of pytest"),
        (Suite("junit", ("mvn",)), "must write to {report}"),
        (Suite("go", ("go",), split=True), "only pytest and unittest can be split"),
    ],
)
def test_a_suite_must_fit_its_runner(suite, problem):
    (found,) = registry.runner_problems([suite])
    assert problem in found


def test_a_junit_suite_may_name_its_report_in_its_command_or_a_variable():
    suites = Suite("junit", ("mvn", "-o={report}")), Suite("junit", ("mvn",), env={"OUT": "{report}"})
    assert not list(registry.runner_problems(suites))
