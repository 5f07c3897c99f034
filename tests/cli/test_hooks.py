"""The stop hooks, spoken to as each agent speaks to them."""

import json
import subprocess

import pytest
from project import CALC, TELOS, TEST_CALC

BROKEN = {"calc.py": CALC.replace("+", "-")}


def stop(project, agent="claude", **event):
    event = {"session_id": "one", "cwd": str(project.root), "stop_hook_active": False} | event
    if agent == "cursor":
        event = {
            "conversation_id": "two",
            "status": "completed",
            "loop_count": 0,
            "workspace_roots": [str(project.root)],
        }
    done = subprocess.run(
        [TELOS, "hook", "run", agent], input=json.dumps(event), env=project.env, cwd="/", capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_an_agent_is_sent_back_with_a_broken_test_but_not_for_ever_nor_for_a_request(project):
    project.seats(["claude"])
    assert stop(project) == {}
    project.write(BROKEN)
    reply = stop(project)
    assert (
        reply["decision"] == "block"
        and "tests/test_calc.py::test_add" in reply["reason"]
        and "-1 == 5" in reply["reason"]
    )
    assert "test_add" in stop(project, "cursor")["followup_message"]
    assert stop(project, "codex").keys() == {"decision", "reason"}
    assert stop(project, stop_hook_active=True).keys() == {"systemMessage"}
    project.write(
        {"calc.py": CALC, "tests/test_calc.py": TEST_CALC.partition("\n\ndef test_add_zero")[0], "new.py": "X = 1\n"}
    )
    assert "1 request for a person" in stop(project, "gemini", stop_hook_active=True)["systemMessage"]
    assert not project.calls("claude") and project.git("status", "--short").endswith("?? new.py")


def test_an_agent_that_keeps_failing_is_let_go(project):
    project.set_policy(suites=[{"runner": "command", "command": ["test", "!", "-e", "fault"]}])
    replies = []
    for turn in range(5):
        project.write({"fault": str(turn)})
        replies.append(stop(project, stop_hook_active=turn > 0).get("decision"))
    assert replies == ["block"] * 4 + [None]
    assert "not a git repository" in stop(project, cwd=str(project.folder))["systemMessage"]


def test_the_worktree_is_judged_with_the_branchs_commits(project):
    project.branch({"notes": "Words"})
    project.write({"tests/test_new.py": "def test_new():\n    assert 1 == 2\n"})
    project.telos("check", "--worktree").blocked("TEST_FAILED")


@pytest.mark.parametrize(
    ("agent", "path", "event", "timeout"),
    [
        ("claude", ".claude/settings.json", "Stop", 3600),
        ("codex", ".codex/hooks.json", "Stop", 3600),
        ("gemini", ".gemini/settings.json", "AfterAgent", 3_600_000),
        ("cursor", ".cursor/hooks.json", "stop", 3600),
    ],
)
def test_installing_keeps_the_settings_and_is_safe_to_repeat(project, agent, path, event, timeout):
    project.write({path: "{ // Mine\n}"})
    assert project.telos("hook", "install", agent).status == 2 and (project.root / path).read_text() == "{ // Mine\n}"
    own = {"theme": "é", "hooks": {event: [{"command": "mine"}]}}
    project.write({path: "\ufeff" + json.dumps(own, indent=4).replace("\n", "\r\n")})
    assert [project.telos("hook", "install", agent).status for _ in range(2)] == [0, 0]
    settings = json.loads((project.root / path).read_text())
    mine, added = settings["hooks"][event]
    hook = added if agent == "cursor" else added["hooks"][0]
    assert (settings["theme"], mine, hook["command"], hook["timeout"]) == (
        "é",
        {"command": "mine"},
        f"telos hook run {agent}",
        timeout,
    )
