"""The planning team: a draft, the workshop on it, and revisions."""

from collections.abc import Sequence

from msgspec.structs import replace

from telos.council import teams
from telos.council.prompts import data, prompt
from telos.council.reading import diff_of
from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.ledger.events import Objection
from telos.gate.review import workshop
from telos.gate.verdict import Finding
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import short
from telos.merkle_dag.plan import Plan

from . import frozen_files
from .draft import closings
from .planner import take_turn
from .plans import as_appended, as_toml, source_of
from .reading_list import reading_list
from .run import OpenRun

_PARTS = (
    "the architecture: is this the right change, in the right places?",
    "feasibility: can each task be built and proven as written?",
)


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
            return run.adopt(frozen_files.formatted(run.linting, run.start, run.journal.plan(turns[-1].candidate)))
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
        taken = take_turn(run, seat, task, candidate)
        run.journal.keep_plan(taken.plan)
        record = replace(taken.record, candidate=taken.plan.hash, workshop=len(seats) > 1 or bool(turns))
        run.append(replace(record, raised=taken.answer.objections, closed=closings(taken.answer, standing)))


def _objection_row(identity: str, objection: Objection, *, is_own: bool) -> str:
    whose = "yours" if is_own else "theirs"
    return f"{short(identity)} ({whose}) on {objection.scope}: {objection.claim} {objection.evidence}"


def revise(run: OpenRun, findings: Sequence[Finding]) -> bool:
    """Sends the plan back to the planner. False if it comes back unchanged."""
    reasons = "\n\n".join(data("reason", _reason(finding)) for finding in findings)
    return _redraft(run, prompt("revise", candidate=_shown(run, run.plan), reasons=reasons))


def heed_answer(run: OpenRun) -> None:
    """Sends the plan back to the planner if the user has said something since."""
    if run.history.has_unread_answer:
        reasons = "The user has answered, as shown with the request. Do as the last answer says."
        _redraft(run, prompt("revise", candidate=_shown(run, run.plan), reasons=reasons))


def strengthen(run: OpenRun) -> bool:
    """Shows the reading list, once, to the seat that wrote the tests. False if it adds none."""
    unpinned = reading_list(run)
    has_added_tests = any(planned.fallback for _, planned in run.history.plans)
    if run.history.opened.kind != "idea" or not unpinned or has_added_tests:
        return False
    work = (each for each in run.history.artifacts(run.plan) if each.path not in run.plan.files)
    diff = "".join(diff_of(run.project.objects, each, 3) for each in work)[: limits.WHOLE_FILE_CHARS]
    try:
        task = prompt("strengthen", candidate=_shown(run, run.plan), work=data("the work", diff), reading_list=unpinned)
        return _redraft(run, task, fallback=run.plan.hash)
    except Unavailable as error:
        run.notes.append(f"{error.message} (it was asked only for further tests)")
        return False


def _redraft(run: OpenRun, task: str, fallback: str = "") -> bool:
    seats = teams.planners(run.project.policy)
    if not seats:
        return False
    taken = take_turn(run, seats[0], task, run.plan, may_ask=not fallback)
    plan = taken.plan
    if plan.hash != run.plan.hash:
        plan = frozen_files.formatted(run.linting, run.start, plan)
    if plan.hash == run.plan.hash:
        run.append(taken.record)
        return False
    run.adopt(plan, replace(taken.record, candidate=taken.plan.hash), fallback=fallback)
    return True


def _reason(finding: Finding) -> str:
    text = f"{finding.message}\n{finding.output or ''}\nTo mend it: {finding.remedy}"
    if finding.task:
        return f"task {finding.task}: {text}"
    return text


def _shown(run: OpenRun, plan: Plan) -> str:
    source = source_of(run.project.objects, plan)
    files = tuple(as_appended(run.project.objects, run.start, file) for file in source.files)
    return data("the plan", as_toml(replace(source, files=files)))
