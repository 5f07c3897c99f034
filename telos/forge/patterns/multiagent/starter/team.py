"""Passes a task from role to role until it is done, has failed or is over budget."""

import argparse
import json
import shlex
import sys
import time
from collections import Counter
from pathlib import Path

from turn import Fault, take_turn

HERE = Path(__file__).parent


def work(team, task, command):
    budget, roles = team["budget"], {role["name"]: role for role in team["roles"]}
    deadline = time.monotonic() + budget["seconds"]
    transcript, faults, strikes = [], [], Counter()

    def ended(status, result=None):
        return {"status": status, "result": result, "transcript": transcript, "faults": faults}

    def available(name):
        """The role, or the first of its fallbacks that is not out. Fallbacks may form a ring."""
        for _ in roles:
            if name and strikes[name] <= budget["retries"]:
                return name
            name = name and roles[name].get("fallback")
        return None

    name = team["roles"][0]["name"]
    for left in range(budget["turns"], 0, -1):
        seconds = min(budget["turn_seconds"], deadline - time.monotonic())
        request = {"task": task, "role": name, "roles": team["roles"], "turns_left": left, "transcript": transcript}
        try:
            turn = take_turn(command, roles[name], request, seconds)
        except Fault as fault:
            faults.append({"role": name, "why": str(fault)})
            strikes[name] += 1
        else:
            transcript.append(turn)
            if turn["to"] == "done":
                return ended("done", turn["message"])
            strikes[name] = 0
            name = turn["to"]
        if time.monotonic() >= deadline:
            break
        if not (name := available(name)):
            return ended("failed")
    return ended("over-budget")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task")
    parser.add_argument("--team", type=Path, default=HERE / "team.json")
    parser.add_argument("--agent", type=shlex.split, default=[sys.executable, str(HERE / "agent.py")])
    options = parser.parse_args()
    outcome = work(json.loads(options.team.read_text(encoding="utf-8")), options.task, options.agent)
    print(json.dumps(outcome, indent=2))
    sys.exit(outcome["status"] != "done")
