"""Gives each changed statement its state."""

import math
import re
import time
from collections.abc import Iterable, Sequence

from telos.gate.verdict import State, Unpinned
from telos.languages.instrumenting import Instrumented, Marked
from telos.languages.marks import UNSEEN
from telos.languages.protocol import Switch
from telos.languages.sources import Sources
from telos.languages.syntax import text_of
from telos.merkle_dag import limits
from telos.merkle_dag.paths import matcher
from telos.verifier.project import Project

from .tracing import NOBODY, Reach
from .trials import Fate, Subject, Trials, batches_of


class ReadingList:
    """`statements` are those of `code` that turned out not to be the tests' own."""

    def __init__(
        self, project: Project, sources: Sources, code: Instrumented, reaches: Sequence[Reach], statements: list[Marked]
    ) -> None:
        self._project, self._sources, self._code, self._reaches = project, sources, code, reaches
        self._fates: dict[int, set[Fate]] = {each.mark: set() for each in statements}
        self.counted = [each for each in statements if not (self.is_run(each) and each.statement.is_arid)]
        self._try_all()

    def is_run(self, marked: Marked) -> bool:
        return any(marked.mark in reach.by_mark for reach in self._reaches)

    def _try_all(self) -> None:
        needs_proof = matcher(self._project.policy.paths.require_proof)
        alterable = [each for each in self.counted if each.alteration]
        self._try([each for each in alterable if needs_proof(each.path)], math.inf)
        self._try([each for each in alterable if not needs_proof(each.path)], time.monotonic() + self._seconds())

    def _seconds(self) -> float:
        allowed = self._project.policy.proof.seconds
        if allowed is not None:
            return allowed
        return max(limits.PROOF_SECONDS, sum(reach.judged.seconds for reach in self._reaches))

    def _try(self, statements: list[Marked], end: float) -> None:
        for reach in self._reaches:
            own = [each for each in statements if each.mark in reach.by_mark and "caught" not in self._fates[each.mark]]
            # A statement that runs on import costs the most to try, so those come last.
            own.sort(key=lambda each: NOBODY in reach.by_mark[each.mark])
            subjects = [self._subject(reach, each) for each in own]
            Trials(self._project.harness, self._sources.files.tree, reach, self._code.switchable, end).settle(subjects)
            for subject in subjects:
                self._fates[subject.switch.mark].add(subject.fate or "unknown")

    def _subject(self, reach: Reach, marked: Marked) -> Subject:
        runners = reach.by_mark[marked.mark]
        loaders: list[str] = []
        if NOBODY in runners:
            loaders = self._loaders(reach, marked)
        # A test that starts a process may run the statement there too.
        starters = [who for who in reach.by_mark.get(UNSEEN, []) if who != NOBODY]
        batches = batches_of(reach, list(dict.fromkeys([*runners, *starters])), loaders)
        return Subject(Switch(marked.mark), batches)

    def _loaders(self, reach: Reach, marked: Marked) -> list[str]:
        """All the test files, with those first that run the rest of its file or name what it defines."""
        name = re.match(r"\w*", text_of(marked.statement.head))
        neighbours = [each.mark for each in self._code.marked if each.path == marked.path]
        near = {who.partition("::")[0] for mark in neighbours for who in reach.by_mark.get(mark, ())}
        stem = marked.path.rpartition("/")[2].partition(".")[0]

        def distance(path: str) -> tuple[bool, ...]:
            is_named = bool(name and name[0] in self._sources.files.text(path))
            return path not in near, stem not in path, not is_named

        return sorted(reach.files, key=distance)

    def unpinned(self) -> Iterable[tuple[Marked, Unpinned]]:
        for marked in self.counted:
            if "caught" not in self._fates[marked.mark]:
                state, witness = self._state(marked)
                statement = marked.statement
                yield marked, Unpinned(marked.path, statement.line, state, witness, statement.last_line)

    def _state(self, marked: Marked) -> tuple[State, str]:
        if not self.is_run(marked):
            if marked.path in self._code.paths and all(reach.is_complete for reach in self._reaches):
                return "not_run", "no test runs it"
            return "not_tried", "it could not be traced"
        if marked.alteration is None:
            return "not_tried", "tests run it, and telos has no alteration for it"
        if self._fates[marked.mark] == {"missed"}:
            return "survives", marked.alteration.witness
        return "not_tried", "tests run it, and its trial did not end in the time allowed"
