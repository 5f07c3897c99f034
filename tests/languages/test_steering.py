"""Which changes need an owner."""

import pytest

from telos.gate.edits import Edit
from telos.gate.policy import Paths, Policy, Seat
from telos.gate.protection import protection_findings
from telos.gate.requests import People
from telos.languages.steering import SteeringFiles
from telos.merkle_dag.plan import Suite

POLICY = Policy(1, {}, seats={"own": Seat("command", command=("sh", "seat.sh"))}, paths=Paths(("migrations/**",)))
SUITES = [
    Suite("pytest", ("python", "-m", "pytest", "-c", "ci.cfg", "tests/test_a.py"), setup="sh prepare.sh a.txt"),
    Suite("command", ("sh", "-c", "mypy && make && python -m tools.lint && npm test"), cwd="sub"),
]


def asked(path, before="", after="x", modes=("", ""), suites=SUITES):
    edit = Edit(before, after, modes)
    steers = SteeringFiles(POLICY, suites, ["plugin.py"]).of(path, edit)
    return list(protection_findings(People(POLICY, ()), {path: edit}, {path: steers}))


@pytest.mark.parametrize(
    ("reason", "paths"),
    [
        ("it is the policy", "telos.toml Telos.TOML"),
        ("it defines CI", ".github/workflows/a.yml .gitlab-ci.yml .ci/run Jenkinsfile .github/CODEOWNERS"),
        ("it steers", "a/conftest.py pytest.ini a/.pytest.ini a/pytest.toml a/sitecustomize.py a/b.pyc pytest.py"),
        ("it steers", "src/_pytest/a.py a.pth x.egg-info/entry_points.txt jest.config.js .npmrc node_modules/a"),
        ("it steers", "mypy.ini .mypy.ini sub/Makefile"),
        ("a suite or a seat runs it", "seat.sh ci.cfg prepare.sh plugin.py sub/tools/lint.py"),
        ("the policy protects it", "migrations/1.sql"),
    ],
)
def test_whole_files(reason, paths):
    for path in paths.split():
        (finding,) = asked(path)
        assert (finding.code, finding.role, finding.path) == ("APPROVAL_REQUIRED", "owner", path)
        assert reason in finding.message


@pytest.mark.parametrize(
    "path", ["a.py", "tests/test_a.py", "a.txt", "a/telos.toml", "a/pytest.py", "ruff.toml", "justfile"]
)
def test_other_files_are_free(path):
    assert not asked(path)


def test_a_mode_or_a_link_counts_and_no_change_does_not():
    assert not asked("conftest.py", "x", "x")
    assert asked("conftest.py", "x", "x", ("100644", "100755"))
    assert asked("setup.cfg", None, "a", ("", "120000"))
    assert not asked("a.cfg", None, "a", ("", "120000"))


@pytest.mark.parametrize(
    ("path", "template", "steers"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["{}"]\n[tool.pytest]\nx = 1', False),
        ("pyproject.toml", '\ufeff[tool.ruff]\r\nx = "{}"', False),
        ("a/pyproject.toml", '[tool.pytest.ini_options]\naddopts = "{}"', True),
        ("pyproject.toml", '[tool.mypy]\nx = "{}"', True),
        ("pyproject.toml", '[project.entry-points.pytest11]\nx = "{}"', True),
        ("pyproject.toml", '[tool.poetry.plugins.pytest11]\nx = "{}"', True),
        ("pyproject.toml", '[build-system]\nbackend-path = ["{}"]', True),
        ("pyproject.toml", '[project]\ndependencies = ["pytest @ file:{}"]', True),
        ("pyproject.toml", "not toml {}", True),
        ("setup.cfg", "[metadata]\nversion = {}\n[tool:pytest]\nx = 1", False),
        ("setup.cfg", "[tool:pytest]\nx = {}", True),
        ("setup.cfg", "[options.entry_points]\npytest11 =\n  x = {}", True),
        ("tox.ini", "[testenv]\ndeps = {}", False),
        ("tox.ini", "[pytest]\nx = {}", True),
        ("a.py", "func TestMain(m) {\n\t{}\n}", False),
        ("package.json", '{"mypy": "{}"}', True),
        ("package.json", '{"devDependencies": {"other": "file:{}"}}', False),
        ("setup.py", "setup(version='{}')", False),
        ("setup.py", "setup(pytest11=\n'{}')", True),
        ("package.json", '{"version": "{}", "devDependencies": {"jest": "{}"}}', False),
        ("package.json", '{"jest": {"x": "{}"}}', True),
        ("package.json", '{"scripts": {"lint": "{}"}}', True),
        ("package.json", '{"devDependencies": {"jest": "file:{}"}}', True),
        ("a_test.go", "func TestMain(m) {\n}\nfunc TestA(t) {\n\t{}\n}", False),
        ("a_test.go", "func TestMain(m) {\n\t{}\n}", True),
    ],
)
def test_only_the_steering_parts_of_a_mixed_file_count(path, template, steers):
    assert bool(asked(path, template.replace("{}", "a"), template.replace("{}", "b"))) is steers


@pytest.mark.parametrize(("script", "steers"), [("lint", False), ("pretest", True), ("postinstall", True)])
def test_where_no_suite_runs_scripts_only_hooks_count(script, steers):
    assert bool(asked("package.json", "{}", f'{{"scripts": {{"{script}": "x"}}}}', suites=[])) is steers


def test_a_script_that_is_the_suite_is_protected_whatever_its_name():
    assert asked("test_all.py", suites=[Suite("command", ("python", "test_all.py"))])


def test_all_of_tox_ini_steers_a_suite_that_runs_tox():
    suites = [Suite("command", ("tox",))]
    assert asked("tox.ini", "", "[testenv]\nx = 1", suites=suites)
    assert not asked("setup.cfg", "", "[testenv]\nx = 1", suites=suites)


def test_a_new_mixed_file_or_a_blank_line_steers_nothing():
    assert not asked("package.json", None, '{"name": "a"}')
    assert not asked("tox.ini", "[pytest]\nx = 1", "[pytest]\n\nx = 1")


def test_a_request_holds_the_settings_that_steer_and_nothing_else():
    (finding,) = asked("pyproject.toml", "", '[tool.pytest]\nb = "é"\na = 1')
    assert finding.output == '--- change\n+{\n+ "tool.pytest": {\n+  "a": 1,\n+  "b": "é"\n+ }\n+}'


def test_a_known_runners_launcher_has_no_settings_that_steer():
    assert not asked(".pythonrc", suites=SUITES[:1])
