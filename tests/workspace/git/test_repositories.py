"""Honest work is ready in the repositories that people really have."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from project import CALC, FILES, SLUG, SUITE, TEST_CALC, TEST_SLUG, Project, slug_plan, slug_task, writes

LONG = "".join(f"line {number}\n" for number in range(30))


def checked(name, paths, check, **more):
    return {"id": name, "requirements": name, "writes": paths, "check": ["sh", "-c", check]} | more


def test_every_kind_of_file_and_name(tmp_path):
    project = Project.create(tmp_path, FILES | {"old.txt": "old\n", "gone.txt": "gone\n"})
    odd = ["a b.txt", 'it\'s "so".txt', "-rf", "naïve 文.txt", "pages/[id].tsx"]
    tasks = [
        checked("first", ["notes.txt"], "grep -q one notes.txt"),
        checked("second", ["notes.txt"], "grep -q one notes.txt && grep -q two notes.txt"),
        checked("files", ["old.txt", "new.txt", "gone.txt", "assets/", "run.sh", "link", "nowhere", *odd], "./run.sh"),
    ]
    files = {"gone.txt": None, "assets/image.bin": bytes(range(256)), "assets/empty": "", "run.sh": "#!/bin/sh\n"}
    litter = "mkdir assets/__pycache__ && touch assets/__pycache__/a.pyc scratch.log"
    third = f"{writes(files | dict.fromkeys(odd, 'x'))}; chmod +x run.sh; mv old.txt new.txt; ln -s new.txt link; ln -s no/file nowhere; {litter}"
    worker = f"case $TELOS_TASK in first) echo one > notes.txt;; second) echo two >> notes.txt;; *) {third};; esac"
    branch = project.build(worker, slug_plan(tasks, {}), cwd=project.root / "tests").ready()["branch"]
    clone = project.clone(branch)
    clone.telos("verify", cwd=clone.root / "assets").ready()
    tracked = set(clone.git("ls-files", "-z").split("\0"))
    assert tracked >= {*odd, "assets/empty", "new.txt"} and not tracked & {
        "scratch.log",
        "old.txt",
        "assets/__pycache__/a.pyc",
    }
    assert (clone.root / "assets/image.bin").read_bytes() == bytes(range(256))
    assert os.access(clone.root / "run.sh", os.X_OK)


@pytest.fixture(scope="module")
def _diverged(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("diverged"), FILES | {"long.txt": LONG})
    plan = slug_plan([checked("edit", ["long.txt"], "grep -q ours long.txt")], {})
    project.build({"long.txt": LONG.replace("line 2\n", "ours\n")}, plan).ready()
    project.commit({"long.txt": LONG.replace("line 25\n", "theirs\n"), "other.txt": "x\n"})
    project.git("switch", "-q", "telos/add-slugify")
    return project


@pytest.fixture
def diverged(_diverged, tmp_path):
    """The base has changed another part of a settled file."""
    return _diverged.copy(tmp_path)


@pytest.mark.parametrize("how", ["left", "rebased", "merged", "squashed", "merge commit"])
def test_a_moved_base(diverged, how):
    steps = {
        "left": [],
        "rebased": [("rebase", "-q", "main")],
        "merged": [("merge", "-q", "--no-edit", "main")],
        "squashed": [
            ("switch", "-q", "-c", "one", "main"),
            ("merge", "-q", "--squash", "telos/add-slugify"),
            ("commit", "-qm", "x"),
            ("branch", "-D", "telos/add-slugify"),
        ],
        "merge commit": [("switch", "-q", "-c", "ci", "main"), ("merge", "-q", "--no-edit", "telos/add-slugify")],
    }
    for step in steps[how]:
        diverged.git(*step)
    clone = diverged.clone(diverged.git("branch", "--show-current"))
    clone.git("switch", "-q", "--detach")
    assert clone.telos("verify", env={"GITHUB_BASE_REF": "main"}).ready()["run"]


@pytest.mark.parametrize(
    "edit", [("theirs\n", "line 25\n"), ("line 12\n", "line 12\nslipped in\n"), ("theirs\n", "theirs!\n")]
)
def test_a_merge_that_does_more_than_merge_blocks(diverged, edit):
    diverged.git("merge", "-q", "--no-commit", "main")
    diverged.commit({"long.txt": (diverged.root / "long.txt").read_text().replace(*edit)})
    diverged.clone("telos/add-slugify").telos("verify").blocked("ARTIFACT_MISMATCH")


def test_runs_follow_one_another_on_a_branch(built):
    first = built.evidence().parent
    plan = slug_plan([checked("more", ["slug.py"], "grep -q MORE slug.py")], {}, goal="More")
    assert len(built.built({"slug.py": SLUG + "MORE = 1\n"}, plan)["tasks"]) == 2
    built.commit({"slug.py": SLUG + "MORE = 2\n"})
    built.verify().blocked("ARTIFACT_MISMATCH")
    built.telos("certify").ready()
    assert len(built.clone("telos/more").telos("verify").ready()["tasks"]) == 3
    built.git("rm", "-rq", first)
    built.verify().blocked("STALE_LINEAGE")


def test_an_earlier_runs_frozen_test_is_an_existing_test(built):
    built.commit({"slug.py": SLUG.replace("-", "_"), "tests/test_slug.py": TEST_SLUG.replace("a-b", "a_b")})
    assert "a-b" in built.telos("check").blocked("APPROVAL_REQUIRED")["findings"][0]["output"]


def test_nothing_is_built_on_commits_that_no_run_explains(project):
    project.branch({"extra.py": ""})
    assert project.build().blocked("MISSING_LEDGER")["run"] is None


def test_line_ends_filters_and_submodules(tmp_path):
    attributes = "*.bat text eol=crlf\n*.big filter=lfs -text\ntests/ export-ignore\n"
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:" + "0" * 64 + "\nsize 1\n"
    uses_both = "def test_data():\n    assert open('lib/calc.py').read() and b'\\r\\n' in open('go.bat', 'rb').read()\n"
    project = Project.create(tmp_path, FILES | {".gitattributes": attributes, "go.bat": "a\r\n", "x.big": pointer})
    (tmp_path / "inner").mkdir()
    inner = Project.create(tmp_path / "inner")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(inner.root), "lib")
    project.commit()
    project.git("config", "core.autocrlf", "true")
    plan = slug_plan(
        [slug_task(writes=["slug.py", "go.bat", "x.big"])], {"tests/test_slug.py": TEST_SLUG + "\n\n" + uses_both}
    )
    project.built({"slug.py": SLUG, "go.bat": "b\r\n", "x.big": pointer.replace("size 1", "size 2")}, plan)
    assert b"\r\n" in (project.root / "slug.py").read_bytes()
    project.verify().ready()
    assert project.git("cat-file", "-s", "HEAD:go.bat") == "2"


def test_a_sparse_linked_worktree(project):
    project.git("worktree", "add", "-q", "-b", "side", str(project.folder / "side"))
    project.root = project.folder / "side"
    project.git("sparse-checkout", "set", "--cone", "nothing")
    project.commit({"calc.py": CALC + "# a note\n"})
    assert project.telos("certify").ready()["assurance"]["tests_passed"] == 2
    assert not (project.root / "tests").exists()
    assert project.verify().ready()["run"]
    assert project.git("status", "--porcelain") == ""


def test_the_users_git_settings_and_unsaved_work_are_left_alone(project):
    ran = project.folder / "ran"
    for hook in ("pre-commit", "reference-transaction", "post-checkout", "post-index-change", "tool"):
        project.write({f".git/trap/{hook}": f"#!/bin/sh\necho {hook} >> {ran}\nexit 1\n"})
        (project.root / ".git/trap" / hook).chmod(0o755)
    project.write({"calc.py": "stashed"})
    project.git("stash", "-q")
    project.write({"calc.py": "staged"})
    project.git("add", "calc.py")
    project.write({"calc.py": "unsaved", "slug.py": "untracked"})

    def state():
        return [
            (project.root / name).read_bytes()
            for name in ("calc.py", "slug.py", ".git/index", ".git/HEAD", ".git/refs/stash", ".git/refs/heads/main")
        ]

    before, tool = state(), str(project.root / ".git/trap/tool")
    settings = {
        "core.hooksPath": str(project.root / ".git/trap"),
        "commit.gpgSign": "true",
        "user.useConfigOnly": "true",
        "color.ui": "always",
    }
    for key, value in (
        settings | dict.fromkeys(("gpg.program", "core.pager", "diff.external", "core.fsmonitor"), tool)
    ).items():
        project.git("config", key, value)
    hooked = {"GIT_DIR": ".git", "GIT_INDEX_FILE": ".git/index", "GIT_EXTERNAL_DIFF": tool}
    branch = project.build(env=hooked).ready()["branch"]
    project.verify("--rev", branch, env=hooked).ready()
    project.build("exit 1", slug_plan(goal="Another")).blocked("WORKER_GAVE_UP")
    assert state() == before and not ran.exists()


@pytest.mark.slow
def test_an_editable_install_in_a_venv_under_the_home_folder(tmp_path):
    files = {
        ".gitignore": ".venv/\n_version.py\n",
        "src/pkg/__init__.py": "from ._version import V\n" + CALC,
        "tests/test_calc.py": TEST_CALC.replace("from calc", "from pkg"),
    }
    project = Project.create(tmp_path, files)
    real = Path(os.path.realpath(sys.executable))
    python = tmp_path / "home/python"
    (python / "bin").mkdir(parents=True)
    (python / "bin/python3").symlink_to(real)
    subprocess.run([python / "bin/python3", "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    (packages,) = (project.root / ".venv").glob("lib/*/site-packages")
    (packages / "pkg.pth").write_text(f"{project.root}/src\n")
    for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py.py"):
        subprocess.run(["cp", "-r", Path(pytest.__file__).parents[1] / name, packages], check=True)
    subprocess.run(["cp", "-r", *Path(pytest.__file__).parents[1].glob("pluggy-*.dist-info"), packages], check=True)
    project.write({"src/pkg/_version.py": "V = 1\n", "telos.toml": None})
    assert project.telos("init").status == 0
    project.commit()
    project.branch({"src/pkg/__init__.py": "from ._version import V\n" + CALC.replace("a + b", "a - b")})
    project.git("switch", "-q", "main")
    project.telos("check", "--rev", "change").blocked("REGRESSION")
    project.branch({"README.md": "words\n"}, "honest")
    project.write({"src/pkg/__init__.py": "broken on disk only"})
    project.telos("check").ready()


def test_workspace_links_in_node_modules_reach_the_candidate(tmp_path):
    test = "const t = require('node:test'), a = require('node:assert')\nt('adds', () => a.equal(require('lib')(2, 3), 5))\n"
    files = {
        ".gitignore": "node_modules/\n",
        "packages/lib/index.js": "module.exports = (a, b) => a + b\n",
        "test/lib.test.js": test,
    }
    project = Project.create(tmp_path, files, suites=[{"runner": "node", "command": ["node", "--test"]}])
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/lib").symlink_to("../packages/lib")
    project.branch({"packages/lib/index.js": "module.exports = (a, b) => a * b\n"})
    project.git("switch", "-q", "main")
    project.telos("check", "--rev", "change").blocked("REGRESSION")


DEMANDING = """\
import multiprocessing, os, socket, subprocess, sys


def test_prints_a_lot(capfd):
    with capfd.disabled():
        assert sum(sys.stdout.write("x" * 999_999 + "\\n") for _ in range(100)) == 10**8


def test_leaves_a_child(capfd):
    with capfd.disabled():
        assert subprocess.Popen(["sleep", "600"]).pid


def test_pool_and_files(tmp_path):
    (tmp_path / "file").write_text("x")
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]


def test_localhost():
    server = socket.create_server(("localhost", 0))
    assert socket.create_connection(("localhost", server.getsockname()[1]))


def test_renames_a_folder():
    os.rename("data", "moved")
    assert os.listdir("moved") == ["file"]


def test_database(tmp_path):
    def run(tool, *args):
        return subprocess.run([os.environ["PG_BIN"] + tool, *args], check=True, stdout=subprocess.PIPE).stdout

    run("initdb", "--no-sync", tmp_path / "db")
    run("pg_ctl", "start", "-D", tmp_path / "db", "-l", tmp_path / "log", "-o", "-k /tmp")
    assert run("psql", "-h", "localhost", "-At", "postgres", "-c", "select 6 * 7") == b"42\\n"
"""


@pytest.mark.slow
def test_demanding_tests(tmp_path):
    postgres = max(Path("/usr/lib/postgresql").glob("*/bin"))
    suite = SUITE | {"env": SUITE["env"] | {"PG_BIN": f"{postgres}/"}}
    project = Project.create(tmp_path, FILES | {"data/file": "", "tests/test_demanding.py": DEMANDING}, suites=[suite])
    project.branch({"README.md": "words\n"})
    result = project.telos("check").ready()
    assert (result["assurance"]["tests_passed"], result["notes"]) == (8, [])


def test_setup_is_kept_until_a_file_that_it_read_changes(tmp_path):
    shows = "def test_made():\n    assert open('made/copy').read() == open('source').read()\n    assert 0, open('made/stamp').read()\n"
    suite = SUITE | {"setup": "mkdir made && cp source made/copy && date +%N > made/stamp"}
    project = Project.create(tmp_path, FILES | {"source": "one"}, suites=[suite])
    project.branch({"tests/test_made.py": shows})

    def stamp():
        output = project.telos("check").blocked("TEST_FAILED")["findings"][0]["output"]
        return next(line for line in output.splitlines() if "AssertionError: " in line and "one" not in line)

    first = stamp()
    project.commit({"calc.py": CALC + "# a note\n"})
    assert stamp() == first
    project.commit({"source": "two"})
    assert stamp() != first


def test_a_dependency_that_no_setup_installs_is_unknown(tmp_path):
    manifest = '[project]\nname = "calc"\nversion = "1"\ndependencies = []\n'
    project = Project.create(tmp_path, FILES | {"pyproject.toml": manifest})
    project.branch({"pyproject.toml": manifest.replace("[]", '["six"]')})
    project.telos("check").unknown("TESTS_UNAVAILABLE")


def test_a_suite_runs_only_for_its_paths(tmp_path):
    lint = {"name": "lint", "runner": "command", "command": ["sh", "-c", "! grep -r BAD web"], "paths": ["web/**"]}
    project = Project.create(tmp_path, FILES | {"web/page": "good"}, suites=[SUITE, lint])
    project.branch({"calc.py": CALC + "# a note\n"})
    assert project.telos("check").ready()["assurance"]["tests_passed"] == 2
    project.commit({"web/page": "BAD"})
    project.telos("check").blocked("REGRESSION")


def test_a_new_project_from_init_to_ready(tmp_path):
    project = Project(tmp_path)
    project.root.mkdir()
    project.git("init", "-q", "-b", "trunk")
    assert project.telos("init").status == 0
    assert {path.stat().st_mode & 0o777 for path in project.home.glob("*.*")} == {0o600}
    project.commit()
    assert project.telos("doctor").status == 0
    assert "telos check" in project.telos("build", "an idea").unknown("SEAT_UNAVAILABLE")["findings"][0]["remedy"]
    project.build().ready()


def test_check_needs_no_policy_and_writes_nothing(tmp_path):
    project = Project.create(tmp_path)
    project.commit({"telos.toml": None})
    project.branch({"slug.py": SLUG, "tests/test_slug.py": TEST_SLUG})
    project.env["TELOS_HOME"] = str(tmp_path / "no keys")
    before = {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")}
    assurance = project.telos("check").ready()["assurance"]
    assert (assurance["proof"], assurance["tests_by_author"]) == ("new", True)
    project.verify().unknown("NO_POLICY")
    assert {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")} == before
    assert not list(tmp_path.glob("no keys/*.*"))


@pytest.mark.slow
def test_the_demo_builds_and_blocks_a_cheat(project):
    result = project.telos("demo", project.folder / "demo")
    assert result.status == 0
    assert [step["merge_status"] for step in json.loads(result.stdout)["steps"]] == ["ready", "ready", "blocked"]


def test_a_second_run_on_a_rebased_file(diverged):
    diverged.git("rebase", "-q", "main")
    text = (diverged.root / "long.txt").read_text().replace("line 14\n", "more\n")
    branch = diverged.built(
        {"long.txt": text}, slug_plan([checked("more", ["long.txt"], "grep -q more long.txt")], {}, goal="More")
    )["branch"]
    diverged.git("branch", "-D", "telos/add-slugify")
    diverged.clone(branch).telos("verify").ready()


def test_a_stacked_branch_whose_parent_was_squashed_into_the_base(built):
    built.branch({"calc.py": CALC + "# stacked\n"})
    run = built.telos("certify").ready()["run"]
    built.git("switch", "-q", "main")
    built.git("merge", "-q", "--squash", "telos/add-slugify")
    built.commit()
    assert built.verify("--rev", "change").ready()["run"] == run
