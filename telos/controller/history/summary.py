"""Gathers what a person wants to know first of a run: what was asked, what reviewers still say, and what it took."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from telos.council.spending import run_cost, unpriced_seats
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.ledger.events import Tracked
from telos.gate.ledger.history import History
from telos.gate.review.judgment import Packet
from telos.gate.review.packets import REQUEST
from telos.merkle_dag.plan import Plan
from telos.workspace.git.repository import Git
from telos.workspace.storage.store import Journal, Store

from .status import recorded_runs, status, unmerged


class Usage(msgspec.Struct, frozen=True):
    """`cost` is in dollars, and leaves out the calls of the `unpriced` seats."""

    calls: int
    input_tokens: int
    output_tokens: int
    cost: float
    unpriced: tuple[str, ...]


@dataclass(frozen=True)
class Summary:
    """`request` is only its first line in a clone that did not make the run."""

    history: History
    plan: Plan | None
    request: str

    @property
    def usage(self) -> Usage:
        calls = [call for call in self.history.calls if call.provider != "rules"]
        read = sum(call.input_tokens for call in calls)
        written = sum(call.output_tokens for call in calls)
        return Usage(len(calls), read, written, run_cost(self.history), unpriced_seats(calls))

    @property
    def packets(self) -> list[Packet]:
        """Each model's last word on the present plan, at each stage."""
        packets = (review.packet for _, review in self.history.reviews)
        current = (each for each in packets if self.plan and each.plan == self.plan.hash)
        return list({(each.stage, each.call.seat): each for each in current if each.call.provider != "rules"}.values())

    @property
    def open_concerns(self) -> list[Tracked]:
        by_rules = {call.seat for call in self.history.calls if call.provider == "rules"}
        raised = (each for each in self.history.concerns.values() if each.seat not in by_rules)
        return [each for each in raised if each.state not in ("dismissed", "waived", "superseded")]


def summary_of(where: Path, run: str) -> Summary:
    git = Git.discover(where)
    history, plan = next(recorded_runs(git, run))
    request = ""
    if hashed := history.opened.inputs.get(REQUEST):
        request = history.opened.title
        if folder := Store.of(git).run_folder(history.run):
            request = Journal(folder, signatures=False).kept(hashed).decode()
    return Summary(history, plan, request)


def summaries(where: Path, run: str | None) -> list[Summary]:
    """The run that is named. With none, those of the branch, or else the latest. The oldest comes first."""
    known = [each.run for each in status(where, run).runs]
    if not known:
        raise Invalid(Code.USAGE, "the run", ["there is none here"], "run `telos build` or `telos certify` first")
    on_branch = unmerged(Git.discover(where))
    chosen = [name for name in known if name in on_branch] or known[:1]
    return [summary_of(where, name) for name in reversed(chosen)]
