"""Who does a task: an agent in the sandbox, a model that returns edits, or rules."""

import time
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from telos.council import teams
from telos.council.edits import Work, applied, chores, cut_short
from telos.council.lookups import Lookups
from telos.council.prompts import prompt
from telos.council.spending import reserved
from telos.gate.authority import denial
from telos.gate.codes import Code
from telos.gate.errors import Refused, TelosError, Unavailable
from telos.gate.policy import Policy, Price
from telos.gate.review.judgment import Call
from telos.gate.verdict import Finding, finding_of
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.plan import Suite, file_of
from telos.merkle_dag.tree import EXECUTABLE, FILE
from telos.verifier.harness import SetupFailed, network_variables
from telos.verifier.testing.gather import lender
from telos.workspace.git.worker_changes import worker_changes
from telos.workspace.storage.home import remove
from telos.workspace.storage.keys import redacted

from .agent_commands import Agent, agent_of_line, agent_of_seat
from .starters import STARTER, Starter, starter_of
from .task_build import Output, TaskBuild

_TURNS = 5


def work(task_build: TaskBuild, line: str | None, attempt: int, seat: str | None = None) -> Output:
    """One attempt: by the command `line`, or else by `seat`, or else by the best seat of the task's team."""
    if not line and not seat and (output := _without_a_seat(task_build, attempt)):
        return output
    task = task_build.task
    policy = task_build.project.policy
    plan_build = task_build.plan_build
    team = task.team or "backend"
    given = None
    if line:
        given = agent_of_line(line, seat)
        candidates = [given.name]
    elif seat:
        candidates = [seat]
    else:
        candidates = teams.ranked(policy, team, agents=True)
    remedy = "pass `--worker CMD`, or set a model seat's key and list that seat in telos.toml"
    absence: TelosError = Unavailable(Code.SEAT_UNAVAILABLE, f"no seat can build the task {task.id}", remedy)
    for name in candidates:
        if cause := denial(policy, name, "build", task.writes, time.time()):
            absence = Refused(Code.NOT_AUTHORIZED, cause, "have an owner add a grant to telos.toml")
            continue
        settings = plan_build.run.asker.seat(name)
        if given or settings.provider == "agent":
            agent = given or agent_of_seat(name, settings)
            return _by_agent(task_build, agent, task_build.tree, plan_build.brief(task_build.node, name), attempt)
        try:
            return _by_model(task_build, name)
        except Unavailable as error:
            if error.code != Code.SEAT_UNAVAILABLE or not _is_optional(policy, name, team):
                raise
            absence = error
            plan_build.run.notes.append(f"{error.message} (it is advisory)")
    raise absence


def _is_optional(policy: Policy, seat: str, team: str) -> bool:
    """Whether another seat may take over the team's work when this one gives no answer."""
    return seat in policy.council.advisory and seat != policy.teams.get(team)


def _without_a_seat(task_build: TaskBuild, attempt: int) -> Output | None:
    """The work of the rules on a chore, or of a starter if no seat can build. None if neither applies."""
    task = task_build.task
    project = task_build.project
    lead = teams.lead("ops")
    by_rules = task.team == "ops" and not denial(project.policy, lead, "build", task.writes, time.time())
    if by_rules and (changes := chores(project.objects, task_build.tree, task.requirements)):
        return Output(lead, changes)
    starter = starter_of(task_build.plan_build.run.journal)
    if starter and not teams.ranked(project.policy, task.team, agents=True):
        return _by_starter(task_build, starter[task.id], attempt)
    return None


def output_in(task_build: TaskBuild, worker: str, checkout: Path, since: int) -> Output:
    """The task's paths as they are in a checkout that was made at the time `since`."""
    try:
        taken = worker_changes(
            task_build.project.objects,
            task_build.tree,
            checkout,
            task_build.task.writes,
            task_build.plan_build.plan.files,
            since,
        )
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


def _by_agent(task_build: TaskBuild, agent: Agent, tree: str, brief: str, attempt: int) -> Output:
    project = task_build.project
    task = task_build.task
    suite = replace(lender(project.suites(tree, [task_build.plan_build.plan])), timeout=agent.seconds)
    env = network_variables() | dict(agent.env) | {"TELOS_TASK": task.id, "TELOS_ATTEMPT": str(attempt)}
    stdin = redacted(f"{brief}\n\n{prompt('agent')}\n").encode()

    budget = project.policy.budget
    waiting = partial(project.progress, f"task {task.id}", "waits for room in the budget", False)

    def run_in(suite: Suite) -> Output:
        folder = project.harness.folder()
        try:
            with (
                project.harness.sandbox(tree, suite, agent.programs, at=folder / "tree") as sandbox,
                reserved(
                    budget, task_build.plan_build.run.history.run, budget.prices.get(agent.name, Price()).call, waiting
                ),
            ):
                since = time.time_ns()
                finished = sandbox.run(list(agent.command), env, cwd="", network=True, stdin=stdin)
            if finished.status or finished.stopped:
                reason = f"{finished.output}\n{finished.stopped or f'it ended with status {finished.status}'}"
                return Output(agent.name, refusal=_gave_up(agent.without_secrets(reason).strip()))
            output = output_in(task_build, agent.name, folder / "tree", since)
            if not agent.secrets:
                return output
            for path, item in output.changes.items():
                if item and agent.without_secrets(text := project.objects.text(item)) != text:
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
        # The task may be to mend the setup, so the agent runs without it.
        return run_in(replace(suite, setup=""))


def _by_starter(task_build: TaskBuild, starter: Starter, attempt: int) -> Output:
    objects = task_build.project.objects
    if attempt > 1:
        failure = task_build.plan_build.log_of(task_build.plan_build.failures(task_build.node)[-1]).findings[0]
        reason = f"the starter has only the one answer, and with it {failure.message}\n{failure.output or ''}"
        return Output(STARTER, refusal=_gave_up(reason))
    files = {}
    for path, text in starter.files.items():
        if text.startswith("#!"):
            files[path] = objects.write(text.encode(), mode=EXECUTABLE)
        else:
            files[path] = objects.write(text.encode(), mode=FILE)
    if not starter.finish:
        return Output(STARTER, files)
    return _by_agent(
        task_build, Agent(STARTER, starter.finish, ()), objects.edited(task_build.tree, files), "", attempt
    )


def _by_model(task_build: TaskBuild, seat: str) -> Output:
    objects = task_build.project.objects
    task = task_build.task
    asker = task_build.plan_build.run.asker
    earlier = task_build.plan_build.last_output(task_build.node)
    brief = task_build.plan_build.brief(task_build.node, seat, is_in_place=True)
    tree = objects.edited(task_build.tree, earlier)
    tests = [_own_tests(task_build, file_of(selector)) for selector in task.tests]
    lookups = Lookups(objects, tree, task.requirements, [*task.writes, *earlier, *tests, *task.reads])
    instructions = prompt("edits", looking=prompt("looking"))
    calls: list[Call] = []
    correction = ""
    for turn in range(1, _TURNS + 1):
        files = lookups.shown(asker.seat(seat).prompt_chars - len(brief) - 2500)
        own = "\n\n".join(filter(None, [*files, instructions, correction, f"Turn {turn} of {_TURNS}."]))
        answer, call = asker.ask(seat, "work", brief, own, Work)
        calls.append(call)
        if answer.give_up and not answer.edits:
            return Output(seat, calls=calls, refusal=_gave_up(answer.give_up))
        if not answer.edits and lookups.take(answer):
            continue
        try:
            _require_seen_whole(lookups, cut_short(objects, tree, answer.edits))
            return Output(seat, {**earlier, **applied(objects, tree, answer.edits)}, calls=calls)
        except Malformed as error:
            correction = "None of your last edits was applied, because:\n" + "\n".join(f"- {p}" for p in error.problems)
    return Output(seat, calls=calls, refusal=_gave_up(f"it gave no usable edits in {_TURNS} turns\n{correction}"))


def _own_tests(task_build: TaskBuild, path: str) -> str:
    """What the plan wrote in a test file says what the task must do, so none of that is left out."""
    if path not in task_build.plan_build.plan.files:
        return path
    objects = task_build.project.objects
    old = objects.files(task_build.plan_build.run.start).text(path)
    first_line = 1
    if objects.files(task_build.tree).text(path).startswith(old):
        first_line += old.count("\n")
    return f"{path}:{first_line}"


def _require_seen_whole(lookups: Lookups, paths: list[str]) -> None:
    """Raises `Malformed` for the files that the seat saw only in excerpts, and has them shown whole from now on."""
    if unseen := [f"{path}:1" for path in paths if f"{path}:1" not in lookups.read]:
        lookups.read[:0] = unseen
        raise Malformed(*(f"writing {path[:-2]} would drop lines that you had not seen" for path in unseen))
