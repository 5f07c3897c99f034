"""Runs the team, with puppets for agents. What the puppets logged is the truth about who was called."""

import json
import shlex
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

PRODUCT = Path(__file__).resolve().parents[1]
SPEC = json.loads((PRODUCT / "tests/spec.json").read_text(encoding="utf-8"))
ROLES = {role["name"]: role for role in SPEC["roles"]}
FIRST = SPEC["roles"][0]["name"]


def new_task():
    return f'Résumé "{uuid.uuid4()}"; it\'s $HOME'


def route(start, end="done"):
    """The shortest list of roles from `start` to `end`, with both, or None."""
    routes = {start: [start]}
    for _ in ROLES:
        for name, way in list(routes.items()):
            for to in ROLES[name]["hands_to"] if name != "done" else ():
                routes.setdefault(to, [*way, to])
    return routes.get(end)


def run_team(task, *options):
    command = [sys.executable, PRODUCT / "team.py", task, *options]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.stdout, done.stderr
    outcome = json.loads(done.stdout)
    assert done.returncode == (outcome["status"] != "done")
    assert outcome["result"] == (outcome["transcript"][-1]["message"] if outcome["status"] == "done" else None)
    return outcome


def play(scratch, script, team=None):
    """Gives the outcome, with the `task`, the `requests` that agents got, the roles `called`, and their `folder`."""
    folder, task = Path(tempfile.mkdtemp(dir=scratch)), new_task()
    (folder / "script").write_text(json.dumps(script))
    options = ["--agent", shlex.join([sys.executable, "-SE", str(PRODUCT / "tests/puppet.py"), str(folder)])]
    if team:
        (folder / "team.json").write_text(json.dumps(team))
        options += ["--team", folder / "team.json"]
    outcome = run_team(task, *options)
    requests = [json.loads(line) for line in (folder / "calls").read_text().splitlines()]
    return outcome | {"task": task, "requests": requests, "called": [r["role"] for r in requests], "folder": folder}


def trio(**budget):
    """New names and their team: a lead and a partner that hand to each other, and the lead's fallback."""
    lead, partner, spare = names = [f"role-{uuid.uuid4().hex[:6]}" for _ in range(3)]
    wiring = ((lead, [partner], spare), (partner, [lead, "done"], ""), (spare, ["done"], lead))
    roles = [{"name": name, "instructions": "Help.", "hands_to": to, "fallback": f} for name, to, f in wiring]
    usual = {"turns": 12, "seconds": 100, "turn_seconds": 60, "retries": 1}
    return *names, {"roles": roles, "budget": usual | budget}
