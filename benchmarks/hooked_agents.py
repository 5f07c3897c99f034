"""Runs the real `claude`, `codex` and `gemini` programs with the stop hook, against a scripted model on loopback.

Each starts on a change that breaks a test, and its model says that it is done. Once the model is shown the hook's
finding, the script mends the file in its place, and the model says so again.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

CODE = "def add(a, b):\n    return a + b\n"
TEST = "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
SAID = "Done."
COMMANDS = {
    "claude": ["claude", "--print", "--strict-mcp-config", "Finish"],
    "codex": ["codex", "exec", "--dangerously-bypass-hook-trust", "Finish"],
    "gemini": ["gemini", "--model", "gemini-scripted", "--prompt", "Finish"],
}
CODEX_SETTINGS = """model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.apps = false
features.plugins = false
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", env_key = "KEY", wire_api = "responses" }}
projects."{repo}".trust_level = "trusted"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
}
Event = dict[str, Any]


def anthropic_events() -> Iterator[Event]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": SAID}}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def openai_events() -> Iterator[Event]:
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": SAID}]}
    yield {"type": "response.created", "response": {"id": "resp_1"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "resp_1"}}


def gemini_events() -> Iterator[Event]:
    yield {"candidates": [{"content": {"role": "model", "parts": [{"text": SAID}]}, "finishReason": "STOP"}]}


def model_for(repo: Path, sent_back: list[bool]) -> type[BaseHTTPRequestHandler]:
    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = self.rfile.read(int(self.headers["Content-Length"]))
            sent_back.append(b"passes on the base" in request)
            if sent_back[-1]:
                (repo / "calc.py").write_text(f"# Adds.\n{CODE}")
            scripts = {"/messages": anthropic_events, "/responses": openai_events, "/models/": gemini_events}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in next(script for path, script in scripts.items() if path in self.path)():
                name = f"event: {event.get('type')}\n" * ("type" in event)
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_: object) -> None:
            pass

    return Model


def broken_branch(repo: Path, env: dict[str, str], agent: str) -> None:
    repo.mkdir()
    (repo / "calc.py").write_text(CODE)
    (repo / "test_calc.py").write_text(TEST)
    commit = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm Start"
    script = f"git init -qb main && telos hook install {agent} && {commit} && git switch -qc work"
    subprocess.run(script, shell=True, cwd=repo, env=env, check=True, stdout=subprocess.DEVNULL)
    (repo / "calc.py").write_text(CODE.replace("+", "-"))


def environment(home: Path, url: str) -> dict[str, str]:
    for folder in (".codex", ".gemini"):
        (home / folder).mkdir()
    (home / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=url, repo=home / "repo"))
    (home / ".gemini/settings.json").write_text(json.dumps(GEMINI_SETTINGS))
    search = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    switches = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
    env = {"HOME": str(home), "PATH": search, "GEMINI_CLI_TRUST_WORKSPACE": "true"} | dict.fromkeys(switches, "1")
    env |= dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "KEY"), "scripted")
    return env | dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), url)


def trial(agent: str, home: Path) -> str:
    repo = home / "repo"
    sent_back: list[bool] = []
    with ThreadingHTTPServer(("127.0.0.1", 0), model_for(repo, sent_back)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = environment(home, f"http://127.0.0.1:{server.server_port}")
        broken_branch(repo, env, agent)
        ended = subprocess.run(COMMANDS[agent], cwd=repo, env=env, stdin=subprocess.DEVNULL, timeout=300, check=False)
        server.shutdown()
    return f"{agent}: {len(sent_back)} calls, {sum(sent_back)} with the hook's finding, exit status {ended.returncode}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="+", choices=COMMANDS, help="programs on your PATH")
    for agent in parser.parse_args().agents:
        with tempfile.TemporaryDirectory() as home:
            print(trial(agent, Path(home)), flush=True)


if __name__ == "__main__":
    main()
