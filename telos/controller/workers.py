"""Who does a task: an agent in the sandbox, a model that returns edits, or rules."""

import time
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from telos.council import teams
from telos.council.edits import Work, applied, chores
from telos.council.prompts import prompt
from telos.council.reading import shown_files
from telos.council.spending import reserved
from telos.gate.authority import denial
from telos.gate.codes import Code
from telos.gate.errors import Refused, TelosError, Unavailable
from telos.gate.judgment import Call
from telos.gate.policy import Price
from telos.gate.verdict import Finding, finding_of
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.plan import Suite, file_of
from telos.merkle_dag.tree import EXECUTABLE, FILE
from telos.workspace.harvest import harvest
from telos.workspace.home import remove
from telos.workspace.keys import redacted
from telos.workspace.lab import SetupFailed, network_variables

from .agents import Agent, agent_of_line, agent_of_seat
from .settling import Output, Workpiece
from .starters import STARTER, Starter, starter_of
from .testing import lender

_TURNS = 5


def work(piece: Workpiece, line: str | None, attempt: int, seat: str | None = None) -> Output:
    """One attempt: by the command `line`, or else by `seat`, or else by the best seat of the task's team."""
    bench, objects, task, policy = piece.bench, piece.site.objects, piece.task, piece.site.policy
    by_rules = task.team == "ops" and not (
        line or seat or denial(policy, teams.lead("ops"), "build", task.writes, time.time())
    )
    if by_rules and (changes := chores(objects, piece.tree, task.requirements)):
        return Output(teams.lead("ops"), changes)
    if (
        not (line or seat)
        and (starter := starter_of(bench.run.journal))
        and not teams.ranked(policy, task.team, agents=True)
    ):
        return _by_starter(piece, starter[task.id], attempt)
    team, given = task.team or "backend", agent_of_line(line, seat) if line else None
    remedy = "pass `--worker CMD`, or set a model seat's key and list that seat in telos.toml"
    absence: TelosError = Unavailable(Code.SEAT_UNAVAILABLE, f"no seat can build the task {task.id}", remedy)
    for name in [given.name] if given else [seat] if seat else teams.ranked(policy, team, agents=True):
        if cause := denial(policy, name, "build", task.writes, time.time()):
            absence = Refused(Code.NOT_AUTHORIZED, cause, "have an owner add a grant to telos.toml")
            continue
        settings = bench.run.asker.seat(name)
        if given or settings.provider == "agent":
            return _by_agent(
                piece, given or agent_of_seat(name, settings), piece.tree, bench.brief(piece.node, name), attempt
            )
        try:
            return _by_model(piece, name)
        except Unavailable as error:
            if (
                error.code != Code.SEAT_UNAVAILABLE
                or name not in policy.council.advisory
                or name == policy.teams.get(team)
            ):
                raise
            absence = error
            bench.run.notes.append(f"{error.message} (it is advisory)")
    raise absence


def harvested(piece: Workpiece, worker: str, checkout: Path, since: int) -> Output:
    """The task's paths as they are in a checkout that was made at the time `since`."""
    try:
        taken = harvest(piece.site.objects, piece.tree, checkout, piece.task.writes, piece.bench.plan.files, since)
    except Refused as error:
        return Output(worker, refusal=finding_of(error))
    return Output(worker, taken.changes, taken.dropped)


def _gave_up(reason: str) -> Finding:
    return Finding(
        Code.WORKER_GAVE_UP,
        "the worker gave up",
        "mend the plan, or use another worker",
        output=reason[-limits.FAILURE_CHARS :],
    )


def _by_agent(piece: Workpiece, agent: Agent, tree: str, brief: str, attempt: int) -> Output:
    site, task = piece.site, piece.task
    suite = replace(lender(site.suites(tree, [piece.bench.plan])), timeout=agent.seconds)
    env = network_variables() | dict(agent.env) | {"TELOS_TASK": task.id, "TELOS_ATTEMPT": str(attempt)}
    stdin = redacted(f"{brief}\n\n{prompt('agent')}\n").encode()

    budget, waiting = (
        site.policy.budget,
        partial(site.progress, f"task {task.id}", "waits for room in the budget", False),
    )

    def run_in(suite: Suite) -> Output:
        folder = site.lab.folder()
        try:
            with (
                site.lab.box(tree, suite, agent.programs, at=folder / "tree") as box,
                reserved(budget, piece.bench.run.history.run, budget.prices.get(agent.name, Price()).call, waiting),
            ):
                since = time.time_ns()
                finished = box.run(list(agent.command), env, cwd="", network=True, stdin=stdin)
            if finished.status or finished.stopped:
                reason = f"{finished.output}\n{finished.stopped or f'it ended with status {finished.status}'}"
                return Output(agent.name, refusal=_gave_up(agent.without_secrets(reason).strip()))
            output = harvested(piece, agent.name, folder / "tree", since)
            for path, item in output.changes.items() if agent.secrets else ():
                if item and agent.without_secrets(text := site.objects.text(item)) != text:
                    leak = Finding(
                        Code.SECRET_FOUND, "it holds the worker's own credential", "leave that out", path=path
                    )
                    return Output(agent.name, refusal=leak)
            return output
        finally:
            remove(folder)

    try:
        return run_in(suite)
    except SetupFailed:
        # Mending the setup may be the very job.
        return run_in(replace(suite, setup=""))


def _by_starter(piece: Workpiece, starter: Starter, attempt: int) -> Output:
    objects = piece.site.objects
    if attempt > 1:
        failure = piece.bench.log_of(piece.bench.failures(piece.node)[-1]).findings[0]
        reason = f"the starter has only the one answer, and with it {failure.message}\n{failure.output or ''}"
        return Output(STARTER, refusal=_gave_up(reason))
    files = {
        path: objects.write(text.encode(), mode=EXECUTABLE if text.startswith("#!") else FILE)
        for path, text in starter.files.items()
    }
    if not starter.finish:
        return Output(STARTER, files)
    return _by_agent(piece, Agent(STARTER, starter.finish, ()), objects.edited(piece.tree, files), "", attempt)


def _by_model(piece: Workpiece, seat: str) -> Output:
    objects, task, asker = piece.site.objects, piece.task, piece.bench.run.asker
    earlier, brief = piece.bench.last_output(piece.node), piece.bench.brief(piece.node, seat, is_in_place=True)
    tree = objects.edited(piece.tree, earlier)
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
