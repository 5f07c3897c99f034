"""`status`: what the ledgers record. It runs no test and checks no signature, so it never says ready."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import msgspec

from telos.council.spending import run_cost, unpriced_seats
from telos.gate.codes import Code
from telos.gate.errors import Invalid, Refused, Unavailable
from telos.gate.ledger.events import Judged
from telos.gate.ledger.evidence import LEDGER, PLAN, RUN_FILE, RUNS
from telos.gate.ledger.history import History
from telos.gate.policy import RiskClass
from telos.gate.review.standing import Standing, standing_of, tally
from telos.gate.verdict import Decision, Finding, TaskStatus
from telos.merkle_dag.plan import Plan
from telos.workspace.git import refs
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git, names
from telos.workspace.storage.archive import histories
from telos.workspace.storage.store import Store

from .stored_answers import stored_answers

State = Literal["unfinished", "authorized", "awaits-a-person", "blocked", "unknown", "closed"]


class Hold(msgspec.Struct, frozen=True):
    seat: str
    claim: str
    risk: RiskClass | None
    until: float
    state: str


class RunStatus(msgspec.Struct, frozen=True):
    run: str
    title: str
    kind: str
    started: float
    state: State
    plan_hash: str | None
    decision: Decision | None
    tasks: tuple[TaskStatus, ...]
    holds: tuple[Hold, ...]
    requests: tuple[Finding, ...]
    findings: tuple[Finding, ...]
    input_tokens: int
    output_tokens: int
    # In dollars.
    cost: float = 0
    # The seats whose calls are not in that sum, since they have no price.
    unpriced: tuple[str, ...] = ()


class SeatStanding(msgspec.Struct, frozen=True):
    seat: str
    model: str
    role: str
    team: str
    risk: str
    record: Standing
    hold_scale: float


class Status(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    merge_status: None = None
    runs: tuple[RunStatus, ...]
    requests: tuple[Finding, ...]
    standing: tuple[SeatStanding, ...] = ()
    findings: tuple[Finding, ...] = ()


def recorded_runs(git: Git, run: str | None = None) -> Iterator[tuple[History, Plan | None]]:
    """This clone's runs, and those that the checkout carries and the base does not. A named run is found anywhere."""
    store = Store.of(git)
    own = {folder.name: folder for folder in store.folder.glob(f"runs/{run or ''}*")}
    if run:
        carried = list((git.root / RUNS).glob(f"{run}*"))
    else:
        carried = [git.root / RUNS / name for name in unmerged(git)]
    for folder in ({folder.name: folder for folder in carried} | own).values():
        with suppress(Refused, OSError, ValueError):
            data = (folder / LEDGER).read_bytes()
            history = History(data[: data.rfind(b"\n") + 1], signatures=False)
            if history.records and history.planned:
                path = folder / PLAN
                if folder.name in own:
                    path = folder / "kept" / history.planned.plan.removeprefix("blake3:")
                yield history, msgspec.json.decode(path.read_bytes(), type=Plan)
            elif history.records:
                yield history, None


def unmerged(git: Git) -> set[str]:
    if not (git.root / RUNS).is_dir():
        return set()
    try:
        base = refs.base_of(git, None)[1]
    except Unavailable:
        return {folder.name for folder in (git.root / RUNS).iterdir()}
    added = names(git.run("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", base, "HEAD", "--", RUNS))
    return {match[1] for path in added if (match := RUN_FILE.fullmatch(path))}


def status(where: str | Path = ".", run: str | None = None, *, standing: bool = False) -> Status:
    git = Git.discover(Path(where))
    found = []
    if not run or run.isalnum():
        found = list(recorded_runs(git, run))
    if run and len(found) != 1:
        raise Invalid(Code.USAGE, repr(run), ["it names no single run here"], "`telos status` lists the runs")
    store = Store.of(git)
    shown = {raised.finding.request: raised.finding for raised in store.requests()}
    answers = list(stored_answers(git, store).values())
    runs = sorted((_described(*pair, shown, answers) for pair in found), key=lambda row: -row.started)
    requests = {request.request: request for row in runs for request in row.requests}
    result = Status(runs=tuple(runs), requests=tuple(requests.values()))
    if standing:
        return msgspec.structs.replace(result, standing=_standing(git))
    return result


def current_verdict(history: History) -> Judged | None:
    """The run's last recorded verdict, unless the run has gone on since."""
    if history.judged is None:
        return None
    seq, judged = history.judged
    if history.closed or seq == len(history.records) - 1:
        return judged
    return None


def _described(
    history: History, plan: Plan | None, shown: dict[str | None, Finding], answers: list[bytes]
) -> RunStatus:
    """`shown` holds the full form of each request that this clone raised, by its hash."""
    judged = current_verdict(history)
    findings = []
    if judged:
        findings = [finding for finding in judged.findings if not _is_answered(finding.request, answers)]
    questions = _open_questions(history, shown, answers)
    plan_hash = None
    tasks: tuple[TaskStatus, ...] = ()
    if plan:
        plan_hash = plan.hash
        tasks = history.task_states(plan)
    return RunStatus(
        run=history.run,
        title=history.opened.title,
        kind=history.opened.kind,
        started=history.records[0].at,
        state=_state(history, judged, findings),
        plan_hash=plan_hash,
        decision=history.decision,
        tasks=tasks,
        holds=_open_holds(history),
        requests=tuple(shown.get(finding.request, finding) for finding in (*findings, *questions) if finding.request),
        findings=tuple(finding for finding in findings if not finding.request),
        input_tokens=sum(call.input_tokens for call in history.calls),
        output_tokens=sum(call.output_tokens for call in history.calls),
        cost=run_cost(history),
        unpriced=unpriced_seats(history.calls),
    )


def _is_answered(request: str | None, answers: list[bytes]) -> bool:
    if not request:
        return False
    return any(request.encode() in answer for answer in answers)


def _state(history: History, judged: Judged | None, findings: list[Finding]) -> State:
    if findings:
        if all(finding.awaits_person or finding.code == Code.QUESTION for finding in findings):
            return "awaits-a-person"
        if any(finding.blocks for finding in findings):
            return "blocked"
        return "unknown"
    if judged and judged.status is None:
        return "authorized"
    if history.closed:
        return "closed"
    return "unfinished"


def _open_questions(history: History, shown: dict[str | None, Finding], answers: list[bytes]) -> list[Finding]:
    if history.closed:
        return []
    asked = [event.request(history.run).hash for event in history.questions]
    return [shown[request] for request in asked if request in shown and not _is_answered(request, answers)]


def _open_holds(history: History) -> tuple[Hold, ...]:
    if history.closed:
        return ()
    return tuple(
        Hold(tracked.seat, tracked.concern.claim, tracked.risk, tracked.until, tracked.state)
        for tracked in history.concerns.values()
        if tracked.until and tracked.state in ("open", "expired-unresolved")
    )


def _standing(git: Git) -> tuple[SeatStanding, ...]:
    with closing(Objects(git)) as objects:
        counts = tally(histories(objects, Store.of(git), refs.base_of(git, None)[1]))
    return tuple(
        SeatStanding(*group, Standing(**counts[group]), standing_of(counts, group).scale) for group in sorted(counts)
    )
