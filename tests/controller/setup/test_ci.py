"""Runs the workflows' own shell text against a local repository, under the variables that the services set.

Only the install script is replaced, since it needs a package index: its stand-in links to the telos under test.
"""

import html
import json
import os
import re
import shlex
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from code_hosts import TOKEN, CodeHost
from markdown_it import MarkdownIt
from project import SLUG, TELOS, TEST_SLUG, Project, Result, slug_plan, slug_task

from telos.cli.annotations import announce
from telos.controller.setup.workflows import write_workflow
from telos.gate.verdict import Finding, Verdict

ROOT = Path(__file__).parents[3]
COMMIT = "0123456789abcdef" * 2 + "01234567"
BROKEN = {"calc.py": "def add(a, b):\n    return 0\n"}


def load(path):
    return yaml.safe_load(path.read_text())


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the action, as URL@COMMIT."""
    copy = Project(tmp_path_factory.mktemp("source"))
    shutil.copytree(ROOT / "scripts/ci", copy.root / "scripts/ci")
    shutil.copy(ROOT / "action.yml", copy.root)
    copy.git("init", "-q")
    copy.commit({"scripts/ci/install": f'#!/bin/sh\nmkdir -p "$1/bin" && ln -s {shlex.quote(TELOS)} "$1/bin/telos"\n'})
    return f"file://{copy.root}@{copy.git('rev-parse', 'HEAD')}"


class Runner:
    """A machine with no keys, for which the project's folder is the server."""

    def __init__(self, project, source):
        self.project, self.source = project, source
        machine = Project(project.folder / f"runner{len(list(project.folder.glob('runner*')))}")
        self.workspace, self.temp = machine.root, machine.folder / "temp"
        self.workspace.mkdir()
        self.temp.mkdir()
        self.env = machine.env | {"CI": "true", "TMPDIR": str(self.temp)}
        self.summary = self.temp / "summary.md"

    def shell(self, text, env):
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", text]
        done = subprocess.run(command, cwd=self.workspace, env=self.env | env, capture_output=True, text=True)
        return Result(done.returncode, done.stdout, done.stderr)

    def github(self, name, event, keyless=False, **inputs):
        write_workflow(self.temp, "github", keyless=keyless)
        workflow = load(self.temp / ".github/workflows/telos.yml")
        assert name in workflow[True]  # YAML reads `on` as true.
        event = event | {"repository": {"default_branch": "main"}}
        (self.temp / "event.json").write_text(json.dumps(event))
        context = {"github": {"event": event, "token": TOKEN}, "vars": {"TELOS_SOURCE": self.source}}
        self.env |= {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(self.temp / "event.json"),
            "GITHUB_BASE_REF": event.get("pull_request", {}).get("base", {}).get("ref", ""),
            "GITHUB_SERVER_URL": f"file://{self.project.folder}",
            "GITHUB_REPOSITORY": "repo",
            "GITHUB_WORKSPACE": str(self.workspace),
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "RUNNER_TEMP": str(self.temp),
            "RUNNER_ENVIRONMENT": "self-hosted",
        }
        return self.steps(workflow["jobs"]["telos"]["steps"], context, {"python": "python3"} | inputs)

    def steps(self, steps, context, inputs):
        for step in steps:
            if "run" in step:
                env = {name: expanded(value, context) for name, value in step.get("env", {}).items()}
                result = self.shell(step["run"], env)
            elif step["uses"].startswith("./"):
                self.env["GITHUB_ACTION_PATH"] = str(self.workspace / step["uses"])
                action = load(self.workspace / step["uses"] / "action.yml")
                given = {name: expanded(value["default"], context) for name, value in action["inputs"].items()} | inputs
                given |= step.get("with", {})
                result = self.steps(action["runs"]["steps"], context | {"inputs": given}, {})
            if result.status:
                break
        return result

    def pull_request(self, target="main", **inputs):
        head = self.project.git("rev-parse", "HEAD")
        event = {
            "pull_request": {"base": {"ref": target}, "head": {"sha": head}, "number": 7, "user": {"login": "amy"}}
        }
        return self.github("pull_request_target", event, **inputs)

    def merge_request(self):
        write_workflow(self.temp, "gitlab")
        job = load(self.temp / load(self.temp / ".gitlab-ci.yml")["include"][0]["local"])["telos"]
        url = f"file://{self.project.root}"
        variables = {name: value.replace("$CI_DEFAULT_BRANCH", "main") for name, value in job["variables"].items()}
        variables |= {
            "GITLAB_CI": "true",
            "CI_PIPELINE_SOURCE": "merge_request_event",
            "CI_SERVER_URL": f"file://{self.project.folder}",
            "CI_PROJECT_URL": url,
            "CI_MERGE_REQUEST_PROJECT_URL": url,
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
            "CI_COMMIT_SHA": self.project.git("rev-parse", "HEAD"),
            "CI_JOB_TOKEN": "the-job-token",
        }
        if not (link := self.project.folder / "repo.git").exists():
            link.symlink_to("repo/.git")
        return self.shell("\n".join(job["script"]), variables | ({"TELOS_SOURCE": self.source} if self.source else {}))


def expanded(text, context):
    """GitHub's expressions, as far as the steps use them: dotted names joined by `||`."""

    def value(name):
        found = context
        for key in name.strip().split("."):
            found = found.get(key, {})
        return found or ""

    return re.sub(r"\$\{\{(.*?)\}\}", lambda match: next(filter(None, map(value, match[1].split("||"))), ""), text)


def installed_from(monkeypatch, folder, origin):
    (folder / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda name: metadata.PathDistribution(folder))


@pytest.fixture(autouse=True)
def _from_a_folder(monkeypatch, tmp_path_factory):
    installed_from(monkeypatch, tmp_path_factory.mktemp("dist"), {"url": "file:///telos", "dir_info": {}})


def test_an_honest_pull_request_is_ready_after_the_base_has_moved(built, source):
    built.git("switch", "-q", "main")
    built.commit({"other.py": "X = 1\n"})
    built.git("switch", "-q", "-")
    runner = Runner(built, source)
    result = runner.pull_request()
    assert result.status == 0, result
    assert "frozen tests failed before the change" in runner.summary.read_text()
    assert not (runner.temp / "telos-base/slug.py").exists()
    assert "the-job-token" not in (runner.temp / "telos-base/.git/config").read_text()


def test_a_change_cannot_bring_its_own_policy_or_telos(built, source):
    passing = "raise SystemExit(0)\n"
    policy = (built.root / "telos.toml").read_text() + "\n[build]\nattempts = 9\n"
    built.commit(BROKEN | {"telos.toml": policy, "telos/__init__.py": passing, "sitecustomize.py": passing})
    built.git("tag", "origin/main")
    runner = Runner(built, source)
    result = runner.pull_request()
    assert result.status == 1, result
    assert re.search(r"(?m)^::error title=telos%3A UNDECLARED_CHANGE,file=calc\.py::", result.stderr)
    assert "## telos: blocked" in runner.summary.read_text()


def test_only_a_listed_branch_may_judge(built, source):
    built.git("branch", "lax", "main")
    result = Runner(built, source).pull_request("lax")
    assert result.status == 3 and "lax is not a branch whose policy is trusted" in result.stderr
    assert Runner(built, source).pull_request("lax", branches="main lax").status == 0


def test_a_merge_group_is_judged_against_the_entry_before_it(built, source):
    first = built.git("branch", "--show-current")
    built.git("switch", "-q", "main")
    task = slug_task(id="two", writes=["two.py"], tests=["tests/test_two.py"])
    built.built({"two.py": SLUG}, slug_plan([task], {"tests/test_two.py": TEST_SLUG.replace("from slug", "from two")}))
    second = built.git("branch", "--show-current")
    built.git("switch", "-q", "-c", "gh-readonly-queue/main/pr-2", "main")
    for branch in (first, second):
        built.git("merge", "-q", "--no-ff", "-m", "Queued", branch)

    def queued(parent):
        group = {"base_ref": "refs/heads/main", "base_sha": parent, "head_sha": built.git("rev-parse", "HEAD")}
        return Runner(built, source).github("merge_group", {"merge_group": group})

    parent = built.git("rev-parse", "HEAD^")
    result = queued(parent)
    assert result.status == 0 and "frozen tests" in result.stdout, result
    built.commit(BROKEN)
    assert queued(parent).status == 1


def test_a_fork_with_no_evidence_is_ready_only_with_the_key(project, source):
    project.git("switch", "-q", "--detach")
    project.commit({"slug.py": SLUG, "tests/test_slug.py": TEST_SLUG})
    project.git("update-ref", "refs/pull/1/head", "HEAD")
    assert Runner(project, source).pull_request().status == 1
    runner, key = Runner(project, source), (project.home / "controller.key").read_text()
    result = runner.pull_request(**{"signing-key": key})
    assert result.status == 0, result
    assert (runner.temp / "telos.bundle").stat().st_size
    assert key not in result.stdout + result.stderr + runner.summary.read_text()


def test_a_keyless_check_turns_green_after_a_review(project, source):
    project.commit({"telos.toml": None})
    project.branch({"pytest.ini": "[pytest]\n"})
    with CodeHost() as host:
        runners = [Runner(project, source) for _ in range(2)]
        for runner in runners:
            runner.env["GITHUB_API_URL"] = host.url
        assert runners[0].pull_request(keyless=True).status == 1
        host.reviews.append(("ana", "APPROVED", project.git("rev-parse", "HEAD")))
        review, again = (load(runners[0].temp / f".github/workflows/telos-{name}.yml") for name in ("review", "again"))
        assert again[True]["workflow_run"]["workflows"] == [review["name"]]
        context = {"github": {"token": TOKEN, "event": {"workflow_run": {"head_sha": COMMIT}}}}
        assert runners[0].steps(again["jobs"]["again"]["steps"], context, {}).status == 0
        assert f"head_sha={COMMIT}" in host.asked[-2] and host.reruns == ["/repos/repo/actions/runs/55/rerun"]
        assert runners[1].pull_request(keyless=True).status == 0


def test_the_source_of_a_telos_from_a_clone_is_that_clones_remote(project, monkeypatch):
    installed_from(monkeypatch, project.folder, {"url": project.root.as_uri(), "dir_info": {}})
    commit = project.git("rev-parse", "HEAD")
    assert f"TELOS_SOURCE to URL@{commit}" in write_workflow(project.folder, "github")[1]
    project.git("remote", "add", "origin", "git@git.example.org:team/telos.git")
    write_workflow(project.folder, "gitlab", keyless=True)
    job = load(project.folder / ".gitlab/telos.yml")["telos"]
    assert job["variables"]["TELOS_SOURCE"] == f"https://git.example.org/team/telos.git@{commit}"
    assert "check --pull-request" in job["script"][-1]


def test_a_merge_request_on_gitlab(built, source):
    result = Runner(built, source).merge_request()
    assert result.status == 0 and "frozen tests" in result.stdout, result
    built.commit(BROKEN)
    result = Runner(built, source).merge_request()
    assert result.status == 1 and "UNDECLARED_CHANGE" in result.stdout, result


@pytest.mark.parametrize("job", [Runner.pull_request, Runner.merge_request])
@pytest.mark.parametrize("value", ["", "file:///telos@main"])
def test_a_job_fails_until_a_commit_of_telos_is_named(built, job, value):
    result = job(Runner(built, value))
    assert result.status == 3 and "Set the CI variable TELOS_SOURCE" in result.stderr


def test_an_event_with_no_change_is_not_a_pass(built, source):
    result = Runner(built, source).github("merge_group", {})
    assert result.status == 3 and "no change to judge" in result.stderr


@pytest.mark.parametrize(("runner", "is_changed"), [("github-hosted", True), ("self-hosted", False)])
def test_the_kernel_setting_is_changed_only_on_a_throwaway_runner(tmp_path, runner, is_changed):
    for name, line in {"sysctl": f'echo "$@" >> {tmp_path}/calls; echo 1', "id": "echo 0"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "calls").touch()
    env = {"PATH": f"{tmp_path}:{Path(TELOS).parent}:{os.environ['PATH']}", "RUNNER_ENVIRONMENT": runner}
    subprocess.run([ROOT / "scripts/ci/sandbox"], env=env, check=True)
    assert ("-w kernel.apparmor_restrict_unprivileged_userns=0" in (tmp_path / "calls").read_text()) == is_changed


def test_no_expression_stands_in_shell_text_and_every_action_is_pinned(tmp_path):
    write_workflow(tmp_path, "github", keyless=True)
    workflows = [load(path) for top in (ROOT, tmp_path) for path in top.glob(".github/workflows/*.yml")]
    jobs = [load(ROOT / "action.yml")["runs"], *(job for workflow in workflows for job in workflow["jobs"].values())]
    assert len(jobs) >= 4
    for step in (step for job in jobs for step in job["steps"]):
        assert "${{" not in step.get("run", "")
        assert re.fullmatch(r"\./.*|.*@[0-9a-f]{40}", step.get("uses", "./"))


@pytest.mark.parametrize(
    ("url", "written"),
    [
        ("https://git.example.org/team/telos.git", "https://git.example.org/team/telos.git"),
        ("https://ana:secret@git.example.org/telos", "https://git.example.org/telos"),
        ("ssh://git@git.example.org/telos", "ssh://git@git.example.org/telos"),
        ("file:///home/ana/telos", None),
        ("https://git.example.org/${{secrets.KEY}}", None),
    ],
)
def test_the_source_is_where_this_telos_came_from(tmp_path, monkeypatch, url, written):
    installed_from(monkeypatch, tmp_path, {"url": url, "vcs_info": {"vcs": "git", "commit_id": COMMIT}})
    notes = write_workflow(tmp_path, "github") + write_workflow(tmp_path, "gitlab")
    github = load(tmp_path / ".github/workflows/telos.yml")["jobs"]["telos"]["steps"][0]["env"]["TELOS_SOURCE"]
    gitlab = load(tmp_path / ".gitlab/telos.yml")["telos"]["variables"]["TELOS_SOURCE"]
    assert [github, gitlab] == ([f"{written}@{COMMIT}"] * 2 if written else ["${{ vars.TELOS_SOURCE }}", ""])
    assert any("TELOS_SOURCE" in note for note in notes) == (not written)


def test_no_file_is_overwritten(tmp_path):
    (tmp_path / ".github/workflows").mkdir(parents=True)
    own = [tmp_path / ".github/workflows/telos.yml", tmp_path / ".gitlab-ci.yml"]
    for path in own:
        path.write_text("mine")
    assert "left as it is" in write_workflow(tmp_path, "github")[0]
    assert any("`- local: .gitlab/telos.yml`" in note for note in write_workflow(tmp_path, "gitlab"))
    assert [path.read_text() for path in own] == ["mine", "mine"]


@pytest.fixture
def summary(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    return tmp_path / "summary.md"


def test_text_from_tests_stays_text(summary, capsys):
    text = "a,line=1::b%0A\r::add-mask::x\n::stop-commands::y ##[error]z\n\n</pre>\n\n# Ready <img src=x> [a](b) \udc80"
    finding = Finding("TEST_FAILED", text, text, task=text, path=text, output=text)
    summary.write_text("earlier\n\n")
    announce(Verdict(merge_status="blocked", findings=(finding,), notes=(text,)))
    out, err = capsys.readouterr()
    assert not out and "##[" not in err
    assert re.fullmatch(r"\n::error title=[^:,\n\r]+,file=[^:,\n\r]+::a,line=1::b%250A[^\n\r]+\n", err)
    page = MarkdownIt().render(summary.read_text())
    assert re.findall(r"<(\w+)", page) == ["p", "h2", "p", "pre", "pre"]
    assert "# Ready <img src=x> [a](b)" in html.unescape(page)


def test_a_huge_verdict_fits_what_github_shows(summary, capsys):
    finding = Finding("TESTS_UNAVAILABLE", '"' * 50_000, "mend it")
    announce(Verdict(merge_status="unknown", findings=(finding,) * 300))
    assert capsys.readouterr().err.count("::warning ") == 10
    assert summary.stat().st_size < 2**20 and "275 more findings" in summary.read_text()


def test_nothing_is_announced_elsewhere(summary, monkeypatch, capsys):
    monkeypatch.delenv("GITHUB_ACTIONS")
    announce(Verdict(merge_status="blocked", findings=(Finding("REGRESSION", "fails", "mend it"),)))
    assert capsys.readouterr() == ("", "") and not summary.exists()
