"""`status`: what the ledgers record. It runs no test and checks no signature, so it never says ready."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

import msgspec

from telos.council.spending import run_cost
from telos.gate.codes import Code
from telos.gate.errors import Invalid, Refused, Unavailable
from telos.gate.ledger.evidence import ANSWERS, LEDGER, PLAN, RUN_FILE, RUNS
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
    own = {folder.name: folder for folder in store.folder.glob(f"runs/{'*' if not run else run + '*'}")}
    carried = (git.root / RUNS).glob(f"{run}*") if run else (git.root / RUNS / name for name in _unmerged(git))
    for folder in ({folder.name: folder for folder in carried} | own).values():
        with suppress(Refused, OSError, ValueError):
            data = (folder / LEDGER).read_bytes()
            history = History(data[: data.rfind(b"\n") + 1], signatures=False)
            if history.records and history.planned:
                path = (
                    folder / "kept" / history.planned.plan.removeprefix("blake3:")
                    if folder.name in own
                    else folder / PLAN
                )
                yield history, msgspec.json.decode(path.read_bytes(), type=Plan)
            elif history.records:
                yield history, None


def _unmerged(git: Git) -> set[str]:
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
    found = list(recorded_runs(git, run)) if not run or run.isalnum() else []
    if run and len(found) != 1:
        raise Invalid(Code.USAGE, repr(run), ["it names no single run here"], "`telos status` lists the runs")
    store = Store.of(git)
    shown = {raised.finding.request: raised.finding for raised in store.requests()}
    answers = [*store.answers().values(), *(path.read_bytes() for path in (git.root / ANSWERS).glob("*.json"))]
    runs = sorted((_described(*pair, shown, answers) for pair in found), key=lambda row: -row.started)
    requests = {request.request: request for row in runs for request in row.requests}
    return Status(runs=tuple(runs), requests=tuple(requests.values()), standing=_standing(git) if standing else ())


def _described(
    history: History, plan: Plan | None, shown: dict[str | None, Finding], answers: list[bytes]
) -> RunStatus:
    seq, judged = history.judged or (0, None)
    is_current = judged is not None and (history.closed is not None or seq == len(history.records) - 1)
    recorded = judged.findings if judged and is_current else ()
    findings = [f for f in recorded if not f.request or not any(f.request.encode() in answer for answer in answers)]
    state: State = "closed" if history.closed else "unfinished"
    if findings:
        is_waiting = all(finding.awaits_person for finding in findings)
        state = "awaits-a-person" if is_waiting else "blocked" if any(f.blocks for f in findings) else "unknown"
    elif judged and is_current and judged.status is None:
        state = "authorized"
    asked = (event.request(history.run).hash for event in history.questions if not history.closed)
    questions = [shown[h] for h in asked if h in shown and not any(h.encode() in answer for answer in answers)]
    holds = (
        t
        for t in history.concerns.values()
        if t.until and t.state in ("open", "expired-unresolved") and not history.closed
    )
    return RunStatus(
        run=history.run,
        title=history.opened.title,
        kind=history.opened.kind,
        started=history.records[0].at,
        state=state,
        plan_hash=plan.hash if plan else None,
        decision=history.decision,
        tasks=history.task_states(plan) if plan else (),
        holds=tuple(Hold(t.seat, t.concern.claim, t.risk, t.until, t.state) for t in holds),
        requests=tuple(shown.get(finding.request, finding) for finding in (*findings, *questions) if finding.request),
        findings=tuple(finding for finding in findings if not finding.request),
        input_tokens=sum(call.input_tokens for call in history.calls),
        output_tokens=sum(call.output_tokens for call in history.calls),
        cost=run_cost(history),
    )


def _standing(git: Git) -> tuple[SeatStanding, ...]:
    with closing(Objects(git)) as objects:
        counts = tally(histories(objects, Store.of(git), refs.base_of(git, None)[1]))
    return tuple(
        SeatStanding(*group, Standing(**counts[group]), standing_of(counts, group).scale) for group in sorted(counts)
    )
