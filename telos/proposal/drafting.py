"""The planning team: a draft, the workshop on it, and revisions."""

from collections.abc import Collection, Sequence
from typing import Annotated, Literal

import msgspec

from telos.council import teams
from telos.council.asking import unavailable
from telos.council.prompts import data, prompt
from telos.council.reading import repository_map, search, shown_files
from telos.council.situation import situation
from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.ledger.events import Drafted, Objection
from telos.gate.review import workshop
from telos.gate.review.judgment import Call
from telos.gate.verdict import Finding
from telos.languages.registry import RUNNERS
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import Shape, short
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.plan import Command, Obligation, Plan, PlanSource, Task

from . import held_out
from .plans import as_toml, compiled, rule_findings, rule_findings_despite, source_of
from .reading_list import reading_list
from .run import OpenRun

_PARTS = (
    "the architecture: is this the right change, in the right places?",
    "feasibility: can each task be built and proven as written?",
)


class DraftFile(Shape, frozen=True):
    path: str
    content: str
    executable: bool = False


class DraftSuite(Shape, frozen=True):
    runner: Annotated[str, msgspec.Meta(extra_json_schema={"enum": sorted(RUNNERS)})]
    command: Command
    cwd: str = ""


class Closing(Shape, frozen=True):
    id: str
    state: Literal["resolved", "superseded", "withdrawn"]


class Draft(Shape, frozen=True):
    """A planner's answer: a plan, or what it wants to see first."""

    read: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    goal: str = ""
    tasks: tuple[Task, ...] = ()
    files: tuple[DraftFile, ...] = ()
    retires: tuple[str, ...] = ()
    suites: tuple[DraftSuite, ...] = ()
    obligations: tuple[Obligation, ...] = ()
    objections: tuple[Objection, ...] = ()
    closed: tuple[Closing, ...] = ()


def no_planner() -> Unavailable:
    remedy = (
        "set ANTHROPIC_API_KEY, OPENAI_API_KEY, XAI_API_KEY or GEMINI_API_KEY and list that seat in telos.toml, or "
        "add a local server as a seat. With no key you can still run `telos build --plan FILE --worker CMD`, "
        "`telos check`, `telos certify` and `telos demo`"
    )
    return Unavailable(Code.SEAT_UNAVAILABLE, "planning from an idea needs a model seat, and none has a key", remedy)


def draft(run: OpenRun) -> None:
    """Goes on from the turns in the ledger until the seats converge or stall, then adopts the candidate."""
    seats = teams.planners(run.project.policy)
    if not seats:
        raise no_planner()
    while True:
        turns = [turn for turn in run.history.drafts if turn.candidate]
        if turns and (not turns[0].workshop or workshop.state(turns) != "continue"):
            return run.adopt(run.journal.plan(turns[-1].candidate))
        seat = seats[len(turns) % len(seats)]
        candidate = None
        if turns:
            candidate = run.journal.plan(turns[-1].candidate)
        standing = workshop.open_objections(turns)
        task = prompt("draft")
        if candidate:
            rows = [
                _objection_row(identity, objection, is_own=by == seat) for identity, (by, objection) in standing.items()
            ]
            task = prompt(
                "workshop",
                part=_PARTS[len(turns) % 2],
                candidate=_shown(run, candidate),
                objections=data("objections", "\n".join(rows) or "none"),
            )
        answer, plan, calls = _converse(run, seat, task, candidate)
        closed = closings(answer, standing)
        run.journal.keep_plan(plan)
        run.append(
            *map(Drafted, calls[:-1]),
            Drafted(calls[-1], plan.hash, len(seats) > 1 or bool(turns), answer.objections, closed),
        )


def _objection_row(identity: str, objection: Objection, *, is_own: bool) -> str:
    whose = "yours" if is_own else "theirs"
    return f"{short(identity)} ({whose}) on {objection.scope}: {objection.claim} {objection.evidence}"


def closings(answer: Draft, standing: Collection[str]) -> dict[str, Literal["resolved", "superseded", "withdrawn"]]:
    """What the answer says of the open objections, which it may name by their short ids."""
    return {i: closing.state for closing in answer.closed for i in standing if closing.id in (i, short(i))}


def revise(run: OpenRun, findings: Sequence[Finding]) -> bool:
    """Sends the plan back to the planner. False if it comes back unchanged."""
    reasons = "\n\n".join(data("reason", _reason(finding)) for finding in findings)
    return _redraft(run, prompt("revise", candidate=_shown(run, run.plan), reasons=reasons))


def strengthen(run: OpenRun) -> bool:
    """Shows the reading list, once, to the seat that wrote the tests. False if it adds none."""
    unpinned = reading_list(run)
    has_added_tests = any(planned.fallback for _, planned in run.history.plans)
    if run.history.opened.kind != "idea" or not unpinned or has_added_tests:
        return False
    try:
        task = prompt("strengthen", candidate=_shown(run, run.plan), reading_list=unpinned)
        return _redraft(run, task, fallback=run.plan.hash)
    except Unavailable as error:
        run.notes.append(f"{error.message} (it was asked only for further tests)")
        return False


def _redraft(run: OpenRun, task: str, fallback: str = "") -> bool:
    seats = teams.planners(run.project.policy)
    if not seats:
        return False
    _, plan, calls = _converse(run, seats[0], task, run.plan)
    if plan.hash == run.plan.hash:
        run.append(*map(Drafted, calls))
        return False
    run.adopt(plan, *map(Drafted, calls[:-1]), Drafted(calls[-1], plan.hash), fallback=fallback)
    return True


def _reason(finding: Finding) -> str:
    text = f"{finding.message}\n{finding.output or ''}\nTo mend it: {finding.remedy}"
    if finding.task:
        return f"task {finding.task}: {text}"
    return text


def _shown(run: OpenRun, plan: Plan) -> str:
    return data("the plan", as_toml(source_of(run.project.objects, plan)))


def _shared(run: OpenRun, chars: int) -> str:
    opened = run.history.opened
    project = run.project
    inputs = [run.journal.kept(opened.inputs["idea"]).decode()]
    inputs += run.documents()
    if opened.protected:
        inputs.append(f"The plan must not write to: {', '.join(opened.protected)}")
    if guarded := project.policy.paths.protected:
        inputs.append(f"A change to these has to wait for an owner: {', '.join(guarded)}")
    layout = data("map", repository_map(list(project.objects.listing(run.start)), chars // 8))
    return prompt("plan", situation=f"{situation(project, run.start)}\n{layout}", inputs="\n\n".join(inputs))


def _converse(run: OpenRun, seat: str, task: str, kept: Plan | None) -> tuple[Draft, Plan, list[Call]]:
    """Asks until the seat gives a valid plan, showing it what it wants to read and all that was wrong."""
    objects = run.project.objects
    chars = run.asker.seat(seat).prompt_chars
    shared = _shared(run, chars)
    calls: list[Call] = []
    read: list[str] = []
    searched: list[str] = []
    correction = ""
    problems = ["it only ever asked to read more"]
    for turn in range(1, limits.PLANNER_TURNS + 1):
        room = chars - sum(map(len, (shared, task, correction))) - 100
        texts = list(dict.fromkeys(searched))[:20]
        results = [search(objects, run.start, text, room // (2 * len(texts))) for text in texts]
        room -= sum(len(result) + 2 for result in results)
        own = [
            *shown_files(objects, run.start, read, room),
            *results,
            task,
            correction,
            f"Turn {turn} of {limits.PLANNER_TURNS}.",
        ]
        answer, call = run.asker.ask(seat, "plan", shared, "\n\n".join(filter(None, own)), Draft)
        calls.append(call)
        if not answer.tasks and (answer.read or answer.search):
            # The latest requests come first, in case there is no room for all.
            read, searched = [*answer.read, *read], [*answer.search, *searched]
        elif not answer.tasks and kept:
            return answer, kept, calls
        else:
            plan, problems = _compiled(run, answer)
            if plan:
                return answer, plan, calls
            last = data("your last plan", msgspec.json.encode(answer).decode())
            correction = f"{last}\n\nThat plan is invalid. Mend all of this:\n" + "\n".join(
                f"- {p}" for p in problems[:100]
            )
    run.append(*map(Drafted, calls))
    raise unavailable(
        seat,
        f"it gave no valid plan: {'; '.join(problems[:5])}",
        "try a stronger model, or write the plan and use `--plan`",
    )


def drafted_source(run: OpenRun, answer: Draft) -> PlanSource:
    fields = {
        name: value for name, value in msgspec.to_builtins(answer).items() if name in PlanSource.__struct_fields__
    }
    return msgspec.convert({"goal": run.history.opened.title, "tasks": (), **fields}, PlanSource)


def _compiled(run: OpenRun, answer: Draft) -> tuple[Plan | None, list[str]]:
    source = drafted_source(run, answer)
    objects = run.project.objects
    problems = list[str]()
    try:
        plan = compiled(objects, run.start, source)
        findings = rule_findings(objects, run.start, plan)
        problems = [f"{cause}; {held_out.REMEDY}" for cause in held_out.held_out_problems(run.project, run.start, plan)]
    except Malformed as error:
        plan = None
        problems = error.problems
        findings = rule_findings_despite(objects, run.start, source)
    problems += [f"task {f.task}: {f.message}; {f.remedy}" for f in findings]
    paths = {*(file.path for file in source.files), *(path for task in source.tasks for path in task.writes)}
    problems += [f"{path} must be left alone" for path in sorted(paths) if matcher(run.history.opened.protected)(path)]
    if problems:
        return None, problems
    return plan, []
