"""A run as a branch carries it, and the files that may sit beside it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.gate.verdict import Finding, finding_of
from telos.merkle_dag.hashing import content_hash
from telos.merkle_dag.paths import EVIDENCE
from telos.merkle_dag.plan import Plan
from telos.merkle_dag.tree import FILE, Artifact

from .events import Settled
from .history import History
from .stored import RESTORE, broken, read_plan

RUNS = f"{EVIDENCE}/runs"
ANSWERS = f"{EVIDENCE}/answers"
LEDGER = "ledger.jsonl"
PLAN = "plan.json"
ATTRIBUTES_PATH = f"{EVIDENCE}/.gitattributes"
ATTRIBUTES = b"* linguist-generated=true -text\n"
RUN_FILE = re.compile(rf"{re.escape(RUNS)}/([0-9a-f]{{12}})/(ledger\.jsonl|plan\.json)")
ANSWER_FILE = re.compile(rf"{re.escape(ANSWERS)}/[0-9a-f]{{32}}\.json")


@dataclass(frozen=True)
class Run:
    history: History
    plan: Plan
    secrets: Mapping[str, bytes]
    # The net change that it signs.
    artifacts: Sequence[Artifact]

    @cached_property
    def settlements(self) -> dict[str, Settled]:
        return self.history.settlements(self.plan)


@dataclass(frozen=True)
class Evidence:
    """The exact bytes of a run's two files, and the seats' secrets that are at hand to check its packets."""

    folder: str
    ledger: bytes | None
    plan: bytes | None
    secrets: dict[str, bytes] = field(default_factory=dict)

    @cached_property
    def opened(self) -> Run | Finding:
        """The run, if its chain, its signatures and its plan's hashes hold. Whose keys signed it is not asked yet."""
        path = f"{RUNS}/{self.folder}/{LEDGER}"
        try:
            if not self.ledger:
                raise Refused(Code.MISSING_LEDGER, "the run's ledger.jsonl is missing or empty", RESTORE)
            history = History(self.ledger)
            if history.closed is None:
                raise broken("its closing record is missing, so its tail was cut off")
            if history.run != self.folder:
                raise broken(f"it belongs to the run {history.run}")
            path = f"{RUNS}/{self.folder}/{PLAN}"
            if self.plan is None:
                raise Refused(Code.PLAN_TAMPERED, "the run's plan.json is missing", RESTORE)
            plan = read_plan(self.plan)
            if history.planned is None or not plan.hash == history.planned.plan == history.closed.plan:
                raise Refused(Code.PLAN_TAMPERED, "plan.json is not the plan that the ledger records", RESTORE)
        except Refused as error:
            return finding_of(error, path)
        return Run(history, plan, self.secrets, history.artifacts(plan))


def in_order(evidence: Iterable[Evidence]) -> list[Run]:
    """The runs that open, each after the one that it names, and otherwise by age."""
    runs = {e.folder: e.opened for e in evidence if isinstance(e.opened, Run)}

    def depth(run: Run) -> int:
        count = 0
        while (earlier := runs.get(run.history.opened.previous)) and count < len(runs):
            run, count = earlier, count + 1
        return count

    return sorted(runs.values(), key=lambda run: (depth(run), run.history.records[0].at, run.history.run))


def stray_files(changes: Sequence[Artifact], on_base: frozenset[str]) -> Iterator[Finding]:
    """Under `.telos/` a branch may add runs and answers, and remove whole merged runs. `on_base` names those runs."""
    removed = {change.path for change in changes if change.after is None}
    for change in changes:
        run = RUN_FILE.fullmatch(change.path)
        if change.after is None:
            is_fine = run is None or {f"{RUNS}/{run[1]}/{name}" for name in (LEDGER, PLAN)} <= removed
        elif change.path == ATTRIBUTES_PATH:
            is_fine = (change.after.hash, change.after.mode) == (content_hash(ATTRIBUTES), FILE)
        else:
            is_new = change.before is None and not (run and run[1] in on_base)
            is_fine = is_new and change.after.mode == FILE and bool(run or ANSWER_FILE.fullmatch(change.path))
        if not is_fine:
            message = "it is not part of any evidence"
            if change.before:
                message = "it alters evidence that is already on the base"
            yield Finding(Code.UNDECLARED_CHANGE, message, "restore it as it is on the base", path=change.path)
