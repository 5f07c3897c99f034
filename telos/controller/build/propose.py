"""`propose`: takes a run up to its decision, and gives the plan for people to read and compare with the last one."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec

from telos.gate.ledger.history import History
from telos.gate.review.concerns import overlap
from telos.gate.verdict import Verdict
from telos.merkle_dag.plan import Plan
from telos.proposal.plans import as_toml, differences, source_of
from telos.verifier.opening import Where, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage.store import Store

from .start import Terms, start_or_resume


@as_verdict
def propose(
    idea: str | None = None,
    *,
    plan: Where | None = None,
    run: str | None = None,
    answer: str | None = None,
    host_ports: Sequence[int] = (),
    terms: Terms | None = None,
    base: str | None = None,
    where: Where = ".",
    progress: Progress = silent,
) -> Verdict:
    """Runs the pipeline up to the decision, and builds nothing."""
    return start_or_resume(
        idea,
        plan,
        run,
        terms or Terms(),
        where=where,
        base=base,
        progress=progress,
        host_ports=host_ports,
        answer=answer,
        stop_at_decision=True,
    )


@dataclass(frozen=True)
class Proposal:
    """`changes` says how the plan differs from the last unbuilt one for the same paths."""

    history: History
    plan: Plan
    changes: list[str]


def proposal_of(where: Path, run: str, out: Path | None) -> Proposal:
    git = Git.discover(where)
    store = Store.of(git)
    journal = store.journal(run)
    history = journal.history
    plan = journal.plan(history.plans[-1][1].plan)
    if out:
        with closing(Objects(git.writing_to(store.objects))) as objects:
            source = source_of(objects, plan)
        if out.suffix == ".json":
            text = json.dumps(msgspec.to_builtins(source), indent=2)
        else:
            text = as_toml(source)
        out.write_text(text, encoding="utf-8")
    for other in reversed(store.journals()):
        earlier = other.history
        if earlier.planned and not earlier.closed and earlier.records[0].at < history.records[0].at:
            old = other.plan(earlier.planned.plan)
            if not old.is_from_diff and overlap(old.paths, plan.paths):
                return Proposal(history, plan, [f"since run {earlier.run}, {row}" for row in differences(old, plan)])
    return Proposal(history, plan, [])
