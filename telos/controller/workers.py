"""Who does a task: an agent in the sandbox, a model that returns edits, or rules."""

import os
import re
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from telos.council import teams
from telos.council.edits import Work, applied, chores
from telos.council.prompts import prompt
from telos.council.reading import shown_files
from telos.gate.judgment import Call
from telos.gate.verdict import Finding, finding_of
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.errors import Refused, Unavailable
from telos.merkle_dag.plan import Suite, file_of
from telos.workspace.harvest import harvest
from telos.workspace.home import remove
from telos.workspace.lab import SetupFailed, network_variables
from telos.workspace.objects import Item

from .settling import Output, Workpiece
from .testing import lender

_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|ruby|perl")
_AGENT_SECONDS = 3600
_TURNS = 5


@dataclass(frozen=True)
class Agent:
    name: str
    command: tuple[str, ...]
    # The words that the user wrote, where `command` wraps them in a shell.
    words: tuple[str, ...]
    env: tuple[str, ...] = ()
    seconds: int = _AGENT_SECONDS

    @staticmethod
    def of_line(line: str) -> "Agent":
        try:
            words = tuple(shlex.split(line))
        except ValueError:
            words = ()
        return Agent("worker", ("/bin/sh", "-c", line), words)

    @property
    def programs(self) -> list[str]:
        """Its program, and the script that an interpreter is given. No other word puts a file in the sandbox."""
        is_script = len(self.words) > 1 and _INTERPRETER.fullmatch(os.path.basename(self.words[0]))
        return [
            *self.words[:1],
            *(word for word in self.words[1:2] if is_script and os.path.isabs(word) and os.path.isfile(word)),
        ]


def work(piece: Workpiece, line: str | None, attempt: int) -> Output:
    bench, objects, task = piece.bench, piece.site.objects, piece.task
    if task.team == "ops" and not line and (changes := chores(objects, piece.tree, task.requirements)):
        return Output(teams.lead("ops"), changes)
    policy, earlier = piece.site.policy, bench.last_output(piece.node)
    tree, brief = objects.edited(piece.tree, earlier), bench.brief(piece.node)
    if line:
        return _by_agent(piece, Agent.of_line(line), tree, brief, attempt, earlier)
    team, remedy = (
        task.team or "backend",
        "pass `--worker CMD`, or set a model seat's key and list that seat in telos.toml",
    )
    absence = Unavailable("SEAT_UNAVAILABLE", f"no seat can build the task {task.id}", remedy)
    for name in teams.ranked(policy, team, agents=True):
        if (seat := bench.run.asker.seat(name)).provider == "agent":
            agent = Agent(name, seat.command, seat.command, seat.env, seat.timeout)
            return _by_agent(piece, agent, tree, brief, attempt, earlier)
        try:
            return _by_model(piece, name, tree, brief, earlier)
        except Unavailable as error:
            if name not in policy.council.advisory or name == policy.teams.get(team):
                raise
            absence = error
            bench.run.notes.append(f"{error.message} (it is advisory)")
    raise absence


def _gave_up(reason: str) -> Finding:
    return Finding(
        "WORKER_GAVE_UP",
        "the worker gave up",
        "mend the plan, or use another worker",
        output=reason[-limits.FAILURE_CHARS :],
    )


def _by_agent(
    piece: Workpiece, agent: Agent, tree: str, brief: str, attempt: int, earlier: Mapping[str, Item | None]
) -> Output:
    site, task = piece.site, piece.task
    suite = replace(lender(site.suites(tree, [piece.bench.plan])), timeout=agent.seconds)
    env = network_variables() | {name: os.environ[name] for name in agent.env if name in os.environ}
    env |= {"TELOS_TASK": task.id, "TELOS_ATTEMPT": str(attempt)}

    def run_in(suite: Suite) -> Output:
        folder = site.lab.folder()
        try:
            with site.lab.box(tree, suite, agent.programs, at=folder / "tree") as box:
                since = time.time_ns()
                finished = box.run(
                    list(agent.command), env, cwd="", network=True, stdin=f"{brief}\n\n{prompt('agent')}\n".encode()
                )
            if finished.status or finished.stopped:
                reason = f"{finished.output}\n{finished.stopped or f'it ended with status {finished.status}'}"
                return Output(agent.name, refusal=_gave_up(reason.strip()))
            taken = harvest(site.objects, tree, folder / "tree", task.writes, piece.bench.plan.files, since)
            return Output(agent.name, {**earlier, **taken.changes}, taken.dropped)
        except Refused as error:
            return Output(agent.name, refusal=finding_of(error))
        finally:
            remove(folder)

    try:
        return run_in(suite)
    except SetupFailed:
        # Mending the setup may be the very job.
        return run_in(replace(suite, setup=""))


def _by_model(piece: Workpiece, seat: str, tree: str, brief: str, earlier: Mapping[str, Item | None]) -> Output:
    objects, task, asker = piece.site.objects, piece.task, piece.bench.run.asker
    wanted = [*task.writes, *earlier, *map(file_of, task.tests), *task.reads]
    calls: list[Call] = []
    correction = ""
    for turn in range(1, _TURNS + 1):
        files = shown_files(objects, tree, wanted, asker.seat(seat).prompt_chars - len(brief) - 2000)
        own = "\n\n".join(filter(None, [*files, prompt("edits"), correction, f"Turn {turn} of {_TURNS}."]))
        answer, call = asker.ask(seat, "work", brief, own, Work)
        calls.append(call)
        if answer.give_up and not answer.edits:
            return Output(seat, calls=calls, refusal=_gave_up(answer.give_up))
        if answer.read and not answer.edits:
            wanted = [*answer.read, *wanted]
            continue
        try:
            return Output(seat, {**earlier, **applied(objects, tree, answer.edits)}, calls=calls)
        except Malformed as error:
            correction = "None of your last edits was applied, because:\n" + "\n".join(f"- {p}" for p in error.problems)
    return Output(seat, calls=calls, refusal=_gave_up(f"it gave no usable edits in {_TURNS} turns\n{correction}"))
