"""What a task is built on: its tree, its history, and the brief that its worker gets."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import msgspec
from msgspec.structs import replace

from telos.council.prompts import data, prompt
from telos.council.reading import diff_of
from telos.council.situation import conventions
from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.gate.ledger.events import Failed, Planned, Settled
from telos.gate.ledger.history import History
from telos.gate.review.judgment import Call
from telos.gate.verdict import Finding
from telos.languages.layout import is_test_side
from telos.merkle_dag.hashing import Shape, canonical
from telos.merkle_dag.lineage import Frozen, ancestors
from telos.merkle_dag.plan import Node, Task, file_of
from telos.merkle_dag.tree import Artifact
from telos.proposal.held_out import existing_held_out, held_out_copies
from telos.proposal.opening import opening
from telos.proposal.run import OpenRun
from telos.verifier.outcome import screened
from telos.workspace.git.objects import Item, item_of

from .charters import answered_questions, charter_lines

_TRIED_CHARS = 20_000


class Log(Shape, frozen=True):
    """What is kept of a failed attempt: why it failed, what it wrote, and what of that was dropped."""

    findings: tuple[Finding, ...]
    artifacts: tuple[Artifact, ...] = ()
    dropped: tuple[str, ...] = ()


@dataclass
class PlanBuild:
    """One plan being built."""

    run: OpenRun

    def __post_init__(self) -> None:
        self.plan = self.run.plan
        self.nodes = {node.task.id: node for node in self.plan.nodes}
        self.frozen = Frozen(self.plan.tasks, self.plan.files)
        self.settled: dict[str, Settled] = self.run.history.settlements(self.plan)
        # Each task's latest settlement under any plan, with the number of its record.
        self.earlier = {
            pair[1].task: pair for pair in sorted(self.run.history.settled.values(), key=lambda pair: pair[0])
        }
        self._seen = len(self.run.history.records)
        self._existing_held_out = existing_held_out(self.run)
        self._held_out_copies = held_out_copies(self.run)
        self.run.project.harness.may_reuse &= not self._held_out_copies

    @cached_property
    def _opening(self) -> str:
        return opening(self.run)

    def tree_for(self, task: Task) -> str:
        """The start, with the ancestors' outputs and the frozen files of this line of tasks, and no held-out test."""
        line = ancestors(self.nodes, task.id)
        own = (path for name in (*line, task.id) for path in self.frozen.of(self.nodes[name].task))
        changes: dict[str, Item | None] = {path: item_of(self.plan.files[path]) for path in (*self.frozen.shared, *own)}
        changes |= {a.path: item_of(a.after) for name in line for a in self.settled[name].artifacts}
        hidden = self.frozen.held_out & changes.keys() | self._held_out_copies
        return self.run.project.objects.edited(self.run.start, changes | dict.fromkeys(hidden))

    @cached_property
    def _proofs(self) -> set[str]:
        """The existing tests and scripts that prove new work. A worker that could edit them would judge itself."""
        objects = self.run.project.objects
        found = set[str]()
        for task in (task for task in self.plan.tasks if task.proof == "new"):
            found.update(path for selector in task.tests for path in objects.below(self.run.start, file_of(selector)))
            named = {posixpath.normpath(word) for part in task.check for word in re.findall(r"[\w./@+-]+", part)}
            # A check may just look at a file that the task is there to edit.
            named -= set(task.writes) - set(task.check[:2])
            found.update(path for path in named if is_test_side(path) and objects.find(self.run.start, path))
        return found

    def is_held_out(self, path: str) -> bool:
        return path in self.frozen.held_out or path in self._existing_held_out

    def is_untouchable(self, path: str) -> bool:
        return path in self.plan.files or path in self._held_out_copies or path in self._proofs

    def hidden_files(self, task: Task) -> dict[str, bytes]:
        items = {
            path: self._existing_held_out[path] for path in Frozen([], self._existing_held_out).picked(task.held_out)
        }
        items |= {
            path: Item(e.mode, e.object) for path in self.frozen.picked(task.held_out) if (e := self.plan.files[path])
        }
        return {path: self.run.project.objects.read(item.object) for path, item in items.items()}

    def failures(self, node: Node) -> list[Failed]:
        """The attempts that count against the task: those since the last command ended."""
        history = self.run.history
        since = history.judged[0] if history.judged else 0
        return [f for seq, f in history.failures.get(node.task.id, ()) if f.effective == node.effective and seq > since]

    def log_of(self, failure: Failed) -> Log:
        return msgspec.json.decode(self.run.journal.kept(failure.log), type=Log)

    def failure(self, node: Node, worker: str, log: Log, calls: Sequence[Call] = ()) -> Failed:
        """The record of a failed attempt. For a settled task, it withdraws the settlement."""
        kept = self.run.journal.keep(canonical(replace(log, findings=tuple(map(screened, log.findings)))))
        return Failed(node.task.id, node.effective, worker, log.findings[0].code, kept, tuple(calls))

    def is_spent(self, node: Node) -> bool:
        """Whether the task has used up its attempts. Trying its old work again costs it none."""
        failures = self.failures(node)
        allowed = self.run.project.policy.build.attempts
        if failures and node.task.id in self.earlier:
            _, settled = self.earlier[node.task.id]
            if settled.effective != node.effective:
                allowed += 1
        return len(failures) >= allowed

    @contextmanager
    def current(self) -> Iterator[History]:
        """Locks the journal against other writers, and yields the history with all that they have written."""
        with self.run.journal.current() as history:
            self._catch_up()
            yield history
            self._catch_up()

    def _catch_up(self) -> None:
        history = self.run.history
        for _, _, event in history.records[self._seen :]:
            if isinstance(event, Planned):
                raise Refused(Code.STALE_LINEAGE, "the plan was revised meanwhile", "claim the task again")
            if isinstance(event, Settled):
                self.settled[event.task] = event
            elif isinstance(event, Failed) and event.task in self.settled:
                self.settled = history.settlements(self.plan)
        self._seen = len(history.records)

    def last_output(self, node: Node) -> Mapping[str, Item | None]:
        """What the latest attempt wrote, for the next one to go on from."""
        failures = self.failures(node)
        if not failures:
            return {}
        return {a.path: item_of(a.after) for a in self.log_of(failures[-1]).artifacts}

    def brief(self, node: Node, worker: str, *, is_in_place: bool = False) -> str:
        task = node.task
        proofs = list(task.tests)
        if task.check:
            proofs.append(f"`{shlex.join(task.check)}`")
        if task.held_out:
            proofs.append("hidden tests")
        extra = []
        if task.reads:
            extra.append(f"Worth reading: {', '.join(task.reads)}")
        extra += self.run.documents()
        extra += self._reviewers_notes(task)
        for _, failure in self.run.history.failures.get(task.id, [])[-2:]:
            extra.append(data("why an earlier attempt failed", _told(self.log_of(failure))))
        extra += charter_lines(self.run, worker)
        extra += answered_questions(self.run, task.id)
        extra += self._last_attempt(node, is_in_place=is_in_place)
        own = prompt(
            "brief",
            goal=self.plan.goal,
            conventions=conventions(self.run.project),
            task=task.id,
            requirements=task.requirements,
            writes=", ".join(task.writes),
            proof=", ".join(proofs) or "the project's existing tests",
            extra="\n".join(extra),
        )
        return f"{self._opening}\n\n{own}"

    def _reviewers_notes(self, task: Task) -> Iterator[str]:
        # Reviewers have read the held-out tests, and could quote them.
        if self.frozen.held_out or self._existing_held_out:
            return
        for tracked in self.run.history.concerns.values():
            if tracked.concern.kind == "consideration" and tracked.concern.scope in (task.id, "plan", *task.writes):
                yield data("a reviewer's note", tracked.concern.claim)

    def _last_attempt(self, node: Node, *, is_in_place: bool) -> Iterator[str]:
        """Tells the worker what its last attempt changed."""
        failures = self.failures(node)
        if not failures:
            return
        tried = self.log_of(failures[-1]).artifacts
        if tried and is_in_place:
            yield "Your last attempt's work is still in place."
        elif diff := "".join(diff_of(self.run.project.objects, artifact, 3) for artifact in tried[:50]):
            shown = diff[:_TRIED_CHARS]
            if len(diff) > _TRIED_CHARS:
                shown += f"[{len(diff) - _TRIED_CHARS:,} more characters]"
            yield data("what the last attempt changed; a new checkout starts without it", shown)


def _told(log: Log) -> str:
    lines = [f"{finding.code}: {finding.message}\n{finding.output or ''}".strip() for finding in log.findings[:5]]
    if log.dropped:
        lines.append(f"These changes were dropped, since the task does not declare them: {', '.join(log.dropped[:30])}")
    return "\n\n".join(lines)
