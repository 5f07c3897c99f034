"""What is detected in a repository, and what its manifests declare."""

import json
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from telos.languages import detect
from telos.languages.detect import declared
from telos.languages.layout import is_manifest
from telos.languages.python.install import installer
from telos.languages.recipes import recipe_of
from telos.merkle_dag.paths import suite_problems
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git

PYTEST = Suite("pytest", ("python3", "-m", "pytest"))
TEST = {"tests/test_a.py": ""}
SPEC = {"test/a.test.js": "require('node:test')"}


@dataclass
class Files:
    texts: dict[str, str]

    @property
    def paths(self) -> list[str]:
        return list(self.texts)

    def text(self, path: str) -> str:
        return self.texts.get(path, "")


def suites(texts: dict[str, str], root: Path = Path(os.devnull)) -> list[Suite]:
    found = detect.suites(Files(texts), root)
    assert not list(suite_problems(found))
    return found


def package(script: str = "", *needs: str, scripts: dict[str, str] | None = None, **more: object) -> str:
    return json.dumps(
        {"scripts": {"test": script, **(scripts or {})}, "devDependencies": dict.fromkeys(needs, "1")} | more
    )


def installs(texts: dict[str, str]) -> list[str]:
    """The arguments of the first install that the project's script tries, with the lines of its lists in their place."""
    [suite] = suites(texts | TEST)
    assert (suite.command, suite.setup) == ((".venv/bin/python", "-m", "pytest"), "telos-uv")
    made = installer(Files(texts), "")
    line = next(line for line in made.script.splitlines() if line.startswith(("uv pip install", "uv sync")))
    words = shlex.split(line.partition(".venv/bin/python")[2].partition("||")[0])
    listed = (made.lists.get(word.removeprefix("$lists/"), word).splitlines() for word in words if word != "-r")
    return [word.replace("--requirements=", "") for own in listed for word in own]


def test_no_test_files_give_no_suite():
    assert (
        suites({"pyproject.toml": "[project]\nname='a'", "package.json": package("jest"), "go.mod": "", "test.py": ""})
        == []
    )


def test_python_that_declares_nothing_needs_no_setup(tmp_path):
    assert suites(TEST | {"pyproject.toml": "[tool.ruff]"}) == [PYTEST]
    assert suites(TEST | {"src/a/__init__.py": ""})[0].env == {"PYTHONPATH": "src"}
    (tmp_path / "venv/lib/python3.11/site-packages/pytest").mkdir(parents=True)
    assert suites(TEST, tmp_path) == [Suite("pytest", ("venv/bin/python", "-m", "pytest"))]


def test_pytest_is_told_of_files_that_it_would_miss():
    [suite] = suites({"tests.py": "class T:\n    def test_a(self): pass"})
    assert suite.command[3:] == ("-o", "python_files=test_*.py *_test.py tests.py")


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ({"pyproject.toml": "[project.optional-dependencies]\ntests=['a']\ndev=['b']"}, "pytest -e .[tests]"),
        ({"pyproject.toml": "[project.optional-dependencies]\ndocs=['a']\ndev=['b']"}, "pytest -e .[dev]"),
        ({"pyproject.toml": "[dependency-groups]\ntest=['a']\ndev=['b']"}, "pytest --group=test"),
        ({"setup.py": "setup(extras_require={'test': X}, tests_require=['a'])"}, "pytest a -e .[test]"),
        ({"setup.cfg": "[metadata]\nname=a\n[options.extras_require]\ntesting=b"}, "pytest -e .[testing]"),
        (
            dict.fromkeys(("requirements.txt", "requirements-dev.txt", "docs/requirements.txt"), ""),
            "pytest requirements.txt requirements-dev.txt",
        ),
        (dict.fromkeys(("requirements/tests.txt", "requirements/dev.txt"), ""), "pytest requirements/tests.txt"),
        (
            {"setup.py": "setup()", "tox.ini": "[testenv]\ndeps=\n a>1\n py27: b\n -r{toxinidir}/c.txt"},
            "pytest c.txt a>1 -e .",
        ),
        ({"pyproject.toml": "[tool.hatch.envs.default]\ndependencies=['a']"}, "pytest a"),
        ({"Pipfile": "[packages]\na='*'\n[dev-packages]\nb='==2'"}, "pytest a b==2"),
        (
            {
                "pyproject.toml": "[tool.poetry.dependencies]\npython='^3.9'\na='^0.2.1'\n"
                "b={version='1.0',extras=['x'],python='<3.11'}\nf={version='*',optional=true}\n"
                "[tool.poetry.group.dev.dependencies]\nc='~1.2'\nd='~=2.1'\n[tool.poetry.group.docs.dependencies]\ne='*'"
            },
            "pytest c>=1.2,==1.2.* d~=2.1 a>=0.2.1,==0.2.* b[x]==1.0; python_version < '3.11'",
        ),
        (
            {
                "uv.lock": "version = 1",
                "pyproject.toml": "[tool.uv.workspace]\nmembers=['libs/*']\n[dependency-groups]\ntests=['a']",
                "libs/a/pyproject.toml": "[project.optional-dependencies]\ntest=['b']",
            },
            "--all-packages --extra=test --group=tests",
        ),
    ],
)
def test_setup_installs_what_the_project_declares(texts, expected):
    assert " ".join(installs(texts)) == expected


@pytest.mark.parametrize(
    ("manifest", "runner", "command", "env"),
    [
        (package("node --import tsx --test test/*.js"), "node", "node --import tsx --test test/*.js", {}),
        (
            package("eslint . && cross-env TZ=UTC jest -i --coverage"),
            "jest",
            "node_modules/.bin/jest -i",
            {"TZ": "UTC"},
        ),
        (
            package("npm run unit", scripts={"unit": "vitest --dir a"}),
            "vitest",
            "node_modules/.bin/vitest run --dir a",
            {},
        ),
        (package("c8 --100 node --test"), "node", "node --test", {}),
        (package("tsc && jest"), "jest", 'sh -c node_modules/.bin/tsc && exec "$@" sh node_modules/.bin/jest', {}),
        (
            package("nyc mocha -R spec --bail test/"),
            "junit",
            "node_modules/.bin/mocha test/ --no-bail --reporter xunit --reporter-option output={report}",
            {},
        ),
        (package("ava && tsd"), "command", "npm test", {}),
        (package("xo && ava", scripts={"posttest": "npx npm@10 audit"}), "command", "npm exec --call ava", {}),
        (package("xo || ava && tap"), "command", "npm test", {}),
        (
            package("pnpm run /^test:/", scripts={"test:unit": "bnt", "test:lint": "x"}),
            "command",
            "npm exec --call npm run test:unit",
            {},
        ),
        (package("", "vitest"), "vitest", "node_modules/.bin/vitest run", {}),
        (package("vitest --run typecheck && vitest run"), "vitest", "node_modules/.bin/vitest run", {}),
        (package('echo "Error: no test specified" && exit 1'), "node", "node --test", {}),
        ("{ not json", "node", "node --test", {}),
    ],
)
def test_node_runner_comes_from_the_test_script(manifest, runner, command, env):
    [suite] = suites(SPEC | {"package.json": manifest})
    assert (suite.runner, " ".join(suite.command), suite.env) == (runner, command, env)


@pytest.mark.parametrize(
    ("lock", "words"),
    [("package-lock.json", "npm ci"), ("pnpm-lock.yaml", "pnpm@"), ("yarn.lock", "yarn@1"), ("none", "npm install")],
)
def test_node_setup_follows_the_lock_file(lock, words):
    assert words in suites(SPEC | {"package.json": package("jest", "jest"), lock: ""})[0].setup
    assert suites(SPEC | {"package.json": package("node --test"), lock: ""})[0].setup == ""


def test_a_node_script_gets_the_colours_that_its_ci_sets():
    workflow = "env: {FORCE_COLOR: 3, NODE_ENV: production}\njobs: {a: {steps: [{run: npm test}]}}"
    [suite] = suites(SPEC | {"package.json": package("node t.js"), ".github/workflows/a.yml": workflow})
    assert suite.env == {"CI": "true", "FORCE_COLOR": "3"}


def test_workspaces_are_installed_from_the_root():
    root = package("npm test --workspaces", workspaces=["packages/*"])
    [suite] = suites(
        {"package.json": root, "packages/a/package.json": package("jest", "jest"), "packages/a/a.test.js": ""}
    )
    assert (suite.cwd, suite.command, suite.paths) == ("packages/a", ("../../node_modules/.bin/jest",), ())
    assert suite.setup.startswith("cd ../.. && npm install")


@pytest.mark.parametrize(("entry", "is_built"), [("dist/b.js", True), ("b.js", False)])
def test_a_workspace_that_is_imported_as_built_is_built_first(entry, is_built):
    texts = {"package.json": package(workspaces=["*"]), "a/package.json": package("jest", "b"), "a/a.test.js": ""}
    texts |= {"b/package.json": package(name="b", main=entry, scripts={"build": "tsc"}), "b/b.js": "0"}
    [suite] = suites(texts)
    assert ("cd ../b && npm run build" in " ".join(suite.command)) == is_built


def test_python_packages_under_a_root_that_is_none_run_for_changes_to_what_they_install():
    texts = {"requirements-dev.txt": "pylint", "libs/io/b/requirements-dev.txt": "-e ../../a"}
    for folder in ("libs/a", "libs/io/b"):
        texts |= {f"{folder}/setup.py": "setup()", f"{folder}/test_x.py": ""}
    assert [suite.paths for suite in suites(texts)] == [("libs/a/**",), ("libs/io/b/**", "libs/a/**")]
    assert [suite.cwd for suite in suites(texts | TEST)] == [""]


def test_what_else_tox_installs_is_tried_too_unless_there_is_a_lock():
    texts = {
        "pyproject.toml": "[project.optional-dependencies]\ntest=['a']\ncrypto=['c']",
        "tox.ini": "[testenv]\nextras=crypto: crypto\ndeps=\n b\n pytz: pytz\n dj4: django<5\n !old: d\n ./e",
    }
    made = installer(Files(texts), "")
    assert made.lists["optional.txt"].split() == ["b", "pytz", "d"]
    assert made.script.endswith("-e '.[test,crypto]' || true\n")
    locked = texts | {"pdm.lock": "[[package]]\nname='a'\nversion='1'"}
    assert "optional.txt" not in installer(Files(locked), "").lists


def test_projects_in_subfolders_get_a_suite_each():
    found = suites(
        {"api/requirements.txt": "", "api/test_a.py": "", "examples/x/setup.py": "setup()", "examples/x/test_x.py": ""}
        | {"apps/web/package.json": package("jest", "jest"), "apps/web/a.test.js": ""}
        | {
            "cli/go.mod": "module a\nrequire b.test/c v1.0.0",
            "cli/a_test.go": "",
            "lib/go.mod": "",
            "lib/a_test.go": "",
        }
    )
    assert [(suite.runner, suite.cwd, suite.paths, bool(suite.setup)) for suite in found] == [
        ("pytest", "api", ("api/**",), True),
        ("jest", "apps/web", ("apps/web/**",), True),
        ("go", "cli", ("cli/**",), True),
        ("go", "lib", ("lib/**",), False),
    ]


@pytest.mark.parametrize("imported", ["b.test/me/go-flag", "b.test/me/go-flag/inner"])
def test_go_from_before_modules_is_given_its_own_import_path(imported):
    test = f'package flag_test\nimport (\n\t"testing"\n\t"b.test/other/check"\n\tf "{imported}"\n)'
    [suite] = suites({"a.go": "package flag", "inner/i.go": "package inner", "a_test.go": test})
    assert "go mod init b.test/me/go-flag;" in suite.setup


def test_manifests_are_told_from_other_files():
    manifests = ["a/pyproject.toml", "requirements/dev.in", "test-requirements.txt", "uv.lock", ".npmrc", "go.sum"]
    others = ["README.txt", "requirements.md", "MANIFEST.in", "src/lock.py", "tsconfig.json"]
    assert [path for path in manifests + others if is_manifest(path)] == manifests


def test_declared_is_normalised_and_leaves_out_docs_and_the_project_itself():
    texts = {
        "pyproject.toml": "[project]\nname='me'\ndependencies=['A_b >=1, <2']\n"
        "[project.optional-dependencies]\nall=['me[x]']\ndocs=['sphinx']\n[dependency-groups]\ndev=['c',{include-group='x'}]",
        "requirements.txt": "# note\n-r other.txt\nd==1 \\\n  --hash=sha256:0\ne  # why",
        "docs/requirements.txt": "furo",
        "setup.py": "NEEDS = ['f']\nsetup(install_requires=NEEDS)",
        "package.json": json.dumps({"dependencies": {"g": "^1", "own": "workspace:*"}}),
        "cli/go.mod": "module a\nrequire (\n\tb.test/c v1.0.0 // indirect\n)\nrequire d.test/e v2.0.0",
    }
    assert declared(Files(texts), PYTEST) == {"a-b<2,>=1", "c", "d==1", "e", "f"}
    assert declared(Files(texts), Suite("jest", ("jest",))) == {"g@^1"}
    assert declared(Files(texts), Suite("go", ("go",), cwd="cli")) == {"b.test/c v1.0.0", "d.test/e v2.0.0"}


@pytest.mark.parametrize("text", ["\0", "[" * 100_000, "project = 1", "null", "[project]\ndependencies = [1]"], ids=len)
def test_unreadable_manifests_declare_nothing(text):
    texts = dict.fromkeys(("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "package.json", "go.mod"), text)
    found = suites(texts | TEST | SPEC | {"a_test.go": ""})
    assert (
        "uv venv"
        in installer(Files(texts | dict.fromkeys(("poetry.lock", "Pipfile", "Pipfile.lock"), text)), "").script
    )
    assert [declared(Files(texts), suite) for suite in found] == [set(), set(), set()]


DJANGO = {
    "manage.py": "from django.core import management",
    "shop/tests.py": "def test_a(self): 0",
    "requirements.txt": "",
}
WORKFLOW = """\
env: {MODE: quick, TOKEN: '${{ secrets.TOKEN }}'}
jobs:
  lint:
    steps: [{run: ruff check tests}]
  unit:
    steps:
      - run: sudo apt-get install lua
      - run: luarocks install --local busted
      - run: ./run_tests.sh --all
"""


@pytest.mark.parametrize(
    ("texts", "command", "env"),
    [
        (DJANGO, ".venv/bin/python manage.py test", {}),
        ({f"web/{path}": text for path, text in DJANGO.items() if ".py" in path}, "python3 web/manage.py test web", {}),
        (DJANGO | {"pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE=s\npython_files=tests.py"}, ".venv/bin/python -m pytest", {}),
        (
            TEST | {"tox.ini": "[testenv]\r\nsetenv=\r\n A=1\r\n B={envdir}\r\ncommands=coverage run -m pytest --cov tests -m 'not net' {posargs:tests}"},
            "python3 -m pytest -m not net tests",
            {"A": "1"},
        ),
        (
            {"checks/check_a.py": "", "noxfile.py": "def tests(s):\n s.run('python', '-m', 'unittest', 'discover', '-p', 'check_*', env={'A': '1'})"},
            "python3 -m unittest discover -p check_*",
            {"A": "1"},
        ),
        (
            TEST | {"Makefile": "PY ?= python3\nexport A = 1\ntest: build\n\t@$(PY) -m django test --settings=s\n"},
            "python3 -m django test --settings=s",
            {"A": "1"},
        ),
        ({"Makefile": "test:\n\t./prove.sh\n"}, "make test", {}),
        ({".github/workflows/ci.yml": WORKFLOW}, "./run_tests.sh --all", {"MODE": "quick"}),
        ({".gitlab-ci.yml": "unit:\n  script: [bats spec | tee log]"}, "sh -ec bats spec | tee log", {}),
    ],
)  # fmt: skip
def test_the_command_comes_from_what_the_project_starts_its_tests_with(texts, command, env):
    [suite] = suites(texts)
    assert (" ".join(suite.command), suite.env) == (command, env)


def test_a_ci_jobs_installs_become_the_setup_and_a_linter_is_no_test():
    assert suites({".github/workflows/ci.yml": WORKFLOW})[0].setup == "luarocks install --local busted"
    assert (
        suites({"Makefile": "check:\n\truff check\n", ".gitlab-ci.yml": "a: [", ".github/workflows/a.yml": "- 1"}) == []
    )


@pytest.mark.parametrize(("imported", "is_built"), [("..", True), ("../src", False)])
def test_a_package_is_built_first_if_its_tests_import_what_the_build_makes(imported, is_built):
    package = json.dumps({"main": "dist/a.js", "scripts": {"build": "tsc", "test": "mocha"}})
    (suite,) = suites({"package.json": package, "test/a.test.js": f"require('{imported}')"})
    assert ("npm run build" in " ".join(suite.command)) == is_built


def test_tools_that_the_tests_cannot_use_are_left_out_of_a_locked_install(tmp_path):
    needs = {"own": "", "ruff": "", "tox": "uv", "uv": "", "mypy": "", "pytest-black": "black", "black": ""}
    entry = '[[package]]\nname = "{}"\nsource = {{ registry = "r" }}\ndependencies = [{{ name = "{}" }}]\n'
    texts = {"uv.lock": "".join(entry.format(*pair) for pair in needs.items()), "pyproject.toml": ""}
    texts["tests/test_types.py"] = "# ruff: noqa\nrun(['mypy', '.'])\n"
    objects = Objects(Git.create(tmp_path))
    files = objects.files(objects.edited(None, {path: objects.write(text.encode()) for path, text in texts.items()}))

    def left_out(runner):
        script = recipe_of(Suite(runner, ("python",), setup="telos-uv"), files).installers["telos-uv"].script
        return re.findall(r"--no-install-package=(\S+)", script)

    assert (left_out("pytest"), left_out("command")) == (["ruff", "tox", "uv"], [])
