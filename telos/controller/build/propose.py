"""A proposed plan, for people to read, write out and compare with the one before."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from telos.gate.ledger.history import History
from telos.gate.review.concerns import overlap
from telos.merkle_dag.plan import Plan
from telos.proposal.plans import as_toml, differences, source_of
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage.store import Store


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
        import json

        import msgspec

        with closing(Objects(git.writing_to(store.objects))) as objects:
            source = source_of(objects, plan)
        text = json.dumps(msgspec.to_builtins(source), indent=2) if out.suffix == ".json" else as_toml(source)
        out.write_text(text, encoding="utf-8")
    for other in reversed(store.journals()):
        earlier = other.history
        if earlier.planned and not earlier.closed and earlier.records[0].at < history.records[0].at:
            old = other.plan(earlier.planned.plan)
            if not old.is_from_diff and overlap(old.paths, plan.paths):
                return Proposal(history, plan, [f"since run {earlier.run}, {row}" for row in differences(old, plan)])
    return Proposal(history, plan, [])
