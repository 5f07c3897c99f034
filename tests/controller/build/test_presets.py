"""The presets, with scripted programs laid out as npm installs the real ones."""

import select
import socket

import pytest
from project import SLUG, writes

from telos.controller.build.agent_commands import agent_of_line
from telos.gate.errors import Unavailable

VARIABLES = {
    "claude": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "codex": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
}
ENV = {name: f"value-of-{name.lower()}" for pair in VARIABLES.values() for name in pair}


def install(prefix, name, script):
    """Like a Node program, it finds its module only beside its real path. Returns the folder for PATH."""
    package = prefix / "lib/node_modules/@vendor" / name
    package.mkdir(parents=True)
    (package / "module.sh").write_text(script)
    (package / "cli.js").write_text('#!/bin/sh -e\n. "$(dirname "$(readlink -f "$0")")/module.sh"\n')
    (package / "cli.js").chmod(0o755)
    (prefix / "bin").mkdir()
    (prefix / "bin" / name).symlink_to(f"../lib/node_modules/@vendor/{name}/cli.js")
    return prefix / "bin"


def with_program(project, name, script):
    return {"PATH": f"{install(project.folder / 'npm', name, script)}:{project.env['PATH']}"}


@pytest.mark.parametrize("name", VARIABLES)
def test_a_preset_gets_the_brief_its_url_and_only_its_own_credential(project, name):
    with socket.create_server(("127.0.0.1", 0)) as model:
        port = model.getsockname()[1]
        script = f"bash -c ': > /dev/tcp/127.0.0.1/{port}'; grep -c 'slugify joins'; "
        script += "env | grep value-of | cut -d= -f1 | sort | xargs; exit 1"
        env = ENV | {VARIABLES[name][1]: f"http://127.0.0.1:{port}/value-of-url"} | with_program(project, name, script)
        result = project.build(name, env=env).blocked("WORKER_GAVE_UP")
        assert select.select([model], [], [], 0)[0]
    assert result["findings"][0]["output"].splitlines()[1] == " ".join(VARIABLES[name])


def test_a_missing_key_spends_no_attempt_and_the_builder_is_kept_from_the_breakout(project):
    project.seats(["claude", "codex"])
    path = with_program(project, "claude", writes({"slug.py": SLUG}))
    (project.folder / "npm/bin/not-a-link").touch()
    stopped = project.build("claude", env=path).unknown("SEAT_UNAVAILABLE")
    assert "ANTHROPIC_API_KEY" in stopped["findings"][0]["remedy"]
    assert not [event for event in project.events(stopped["run"]) if "worker" in event]
    built = project.telos("build", "--run", stopped["run"], env=ENV | path).ready()
    assert [event["worker"] for event in project.events(built["run"], "settled")] == ["claude"]
    assert built["assurance"]["breakout"] == "codex"


def test_a_missing_program_names_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Unavailable) as caught:
        agent_of_line("codex")
    assert "npm install -g @openai/codex" in caught.value.remedy


def test_a_shell_line_is_no_preset_and_finds_a_program_from_npm(project):
    env = ENV | with_program(project, "claude", 'echo "ran with [$ANTHROPIC_API_KEY]"; exit 1')
    result = project.build("claude --print", env=env).blocked("WORKER_GAVE_UP")
    assert "ran with []" in result["findings"][0]["output"]
