"""One turn of a planning seat: it may look at the code and mend an invalid plan, and ends with a plan or a question."""

from dataclasses import dataclass

import msgspec

from telos.council.asking import unavailable
from telos.council.lookups import Lookups
from telos.council.prompts import data, prompt
from telos.council.reading import repository_map
from telos.council.situation import conventions
from telos.gate.errors import Unavailable
from telos.gate.ledger.events import Drafted
from telos.gate.review.judgment import Call
from telos.gate.review.questions import open_question
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.plan import Plan

from . import frozen_files, held_out
from .draft import Draft, drafted_source, for_the_ledger, questions_of
from .opening import opening
from .plans import compiled, rule_findings, rule_findings_despite
from .run import OpenRun


@dataclass(frozen=True)
class Turn:
    """`plan` is as the seat gave it, before any formatter. `record` has the calls, and is not in the ledger yet."""

    answer: Draft
    plan: Plan
    record: Drafted


def require_no_question(run: OpenRun) -> None:
    if question := open_question(run.history, None):
        raise Unavailable(question.code, question.message, question.remedy)


def take_turn(run: OpenRun, seat: str, task: str, kept: Plan | None, *, may_ask: bool = True) -> Turn:
    """Asks until the seat gives a valid plan, or leaves `kept` as it is. A question for the user stops the run."""
    chars = run.asker.seat(seat).prompt_chars
    shared = _shared(run, chars)
    lookups = Lookups(run.project.objects, run.start, run.request)
    calls: list[Call] = []
    correction = ""
    problems = ["it only ever asked to read more"]
    may_lint = True
    for turn in range(1, limits.PLANNER_TURNS + 1):
        room = chars - sum(map(len, (shared, task, correction))) - 100
        own = [*lookups.shown(room), task, correction, f"Turn {turn} of {limits.PLANNER_TURNS}."]
        answer, call = run.asker.ask(seat, "plan", shared, "\n\n".join(filter(None, own)), Draft)
        record = Drafted(call, lookups=tuple(calls), reason=for_the_ledger(answer.reason))
        calls.append(call)
        if not answer.tasks and lookups.take(answer):
            continue
        if may_ask and (questions := questions_of(answer)):
            run.append(msgspec.structs.replace(record, questions=questions))
            require_no_question(run)
        if not answer.tasks and kept:
            return Turn(answer, kept, record)
        plan, problems = _compiled(run, answer)
        if plan and may_lint and turn < limits.PLANNER_TURNS:
            # A linter can be wrong about a test whose code is not there yet, so the seat hears from it only once.
            problems = _complaints(run, plan)
            may_lint = False
        if plan and not problems:
            return Turn(answer, plan, record)
        correction = _correction(answer, problems)
    run.append(record)
    cause = f"it gave no valid plan: {'; '.join(problems[:5])}"
    raise unavailable(seat, cause, "say more exactly what you want, try a stronger model, or write a plan for `--plan`")


def _shared(run: OpenRun, chars: int) -> str:
    project = run.project
    inputs = [conventions(project), *run.documents()]
    if protected := run.history.opened.protected:
        inputs.append(f"The plan must not write to: {', '.join(protected)}")
    if guarded := project.policy.paths.protected:
        inputs.append(f"A change to these has to wait for an owner: {', '.join(guarded)}")
    paths = list(project.objects.listing(run.start))
    inputs.append(data("map", repository_map(paths, min(chars // 8, limits.MAP_CHARS))))
    instructions = prompt("plan", looking=prompt("looking"), inputs="\n\n".join(filter(None, inputs)))
    return f"{opening(run)}\n\n{instructions}"


def _correction(answer: Draft, problems: list[str]) -> str:
    rows = [data("your last plan", msgspec.json.encode(answer).decode()), "", "That plan is invalid. Mend all of this:"]
    rows += [f"- {problem}" for problem in problems[:100]]
    if not answer.tasks:
        rows.append("If you cannot plan without knowing more, ask the user in `questions`.")
    return "\n".join(rows)


def _complaints(run: OpenRun, plan: Plan) -> list[str]:
    tidied = frozen_files.formatted(run.linting, run.start, plan)
    findings = frozen_files.complaints(run.linting, run.start, tidied)
    return [f"{finding.message}:\n{data('its output', finding.output or '')}" for finding in findings]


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
