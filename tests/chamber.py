"""A project whose scripted seats answer through the vendors' real SDKs. The commands run in this process."""

import io
import os
from collections import defaultdict
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from unittest.mock import patch

from project import APPROVE, SLUG, Project, Result, slug_plan
from standin import StandIn

from telos.cli.main import run
from telos.gate.policy import USUAL_SEATS

_ROLES = {"tasks": "plan", "edits": "work", "tests": "breakout", "decision": "review"}


def edits(files):
    return {"edits": [{"path": path, "content": content} for path, content in files.items()]}


def says(decision, *concerns, **more):
    return {"decision": decision, "rationale": "scripted", "concerns": list(concerns)} | more


def claim(kind, path="", value="", **more):
    evidence = {"kind": kind, "path": path, "value": value} | more
    return {"scope": "plan", "claim": f"{kind} {path} {value}", "class": "evidence", "evidence": evidence}


class Chamber(Project):
    """Unless scripted otherwise, the seats plan slugify, keep each other's plan, approve it and build it."""

    def convene(self, required, advisory=(), **tables):
        self.set_policy(council={"required": list(required), "advisory": list(advisory)}, **tables)

    def script(self, seat, **answers):
        """For each role, the next answers in turn; the last repeats. An answer may be a function of the prompt."""
        self._answers |= {(seat, role): list(own) for role, own in answers.items()}

    def calls(self, seat, role=None):
        """The prompts that the seat was sent."""
        return [prompt for asked, prompt in self._calls[seat] if role in (None, asked)]

    def counts(self):
        return {seat: len(calls) for seat, calls in self._calls.items() if calls}

    def _answer(self, call):
        seat = next((name for name, usual in USUAL_SEATS.items() if usual.model == call.model), call.model)
        role = next(role for field, role in _ROLES.items() if field in call.schema["properties"])
        self._calls[seat].append((role, call.prompt))
        plan = {} if "take turns" in call.prompt else slug_plan()
        answers = self._answers.get((seat, role), [{"plan": plan, "work": edits({"slug.py": SLUG})}.get(role, APPROVE)])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        return answer(call.prompt) if callable(answer) else answer

    def plain(self, *args):
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
        with patch.dict(os.environ, self.env, clear=True), chdir(self.root), redirect_stdout(out), redirect_stderr(err):
            status = run(list(map(str, args)))
        return Result(status, out.buffer.getvalue().decode(), err.getvalue())

    def propose(self, plan=None, *args):
        return self.telos("propose", "--plan", self.plan_file(plan), *args)

    def build_by_seats(self, plan=None):
        return self.telos("build", "--plan", self.plan_file(plan))


@contextmanager
def sitting(folder):
    chamber = Chamber.create(folder)
    chamber._answers, chamber._calls = {}, defaultdict(list)
    with StandIn(chamber._answer) as chamber.server:
        chamber.env |= chamber.server.env
        chamber.convene(["claude", "agy"])
        yield chamber


def authorized(result):
    assert (result.status, result["merge_status"], result["decision"]) == (0, None, "authorized"), result.stdout
    return result
