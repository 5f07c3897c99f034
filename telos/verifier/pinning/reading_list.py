"""Gives each changed statement its state."""

import math
import time
from collections.abc import Iterable, Sequence
from functools import cached_property

from telos.gate.verdict import State, Unpinned
from telos.languages.instrumenting import Instrumented, Marked
from telos.languages.marks import UNSEEN
from telos.languages.protocol import Switch
from telos.languages.sources import Sources
from telos.languages.wording import only_words
from telos.merkle_dag import limits
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.plan import file_of
from telos.verifier.project import Project

from .tracing import NOBODY, Reach
from .trial_runs import TrialRuns
from .trials import Fate, Subject, Trials, batches_of


class ReadingList:
    """`statements` are those of `code` that turned out not to be the tests' own."""

    def __init__(
        self, project: Project, sources: Sources, code: Instrumented, reaches: Sequence[Reach], statements: list[Marked]
    ) -> None:
        self._project, self._sources, self._code, self._reaches = project, sources, code, reaches
        self._fates: dict[int, set[Fate]] = {each.mark: set() for each in statements}
        self._nearby: dict[tuple[int, str], set[str]] = {}
        self._needs_proof = matcher(project.policy.paths.require_proof)
        self.counted = [each for each in statements if not (self.is_run(each) and self._is_arid(each))]
        self._try_all()

    def is_run(self, marked: Marked) -> bool:
        return any(marked.mark in reach.by_mark for reach in self._reaches)

    def _is_arid(self, marked: Marked) -> bool:
        """Where proof is required, a message is held to it too."""
        is_spared = not self._needs_proof(marked.path) and only_words(marked.dialect, marked.statement)
        return marked.statement.is_arid or is_spared

    def _try_all(self) -> None:
        alterable = [each for each in self.counted if each.alteration]
        self._try([each for each in alterable if self._needs_proof(each.path)], math.inf)
        self._try([each for each in alterable if not self._needs_proof(each.path)], time.monotonic() + self._seconds())

    def _seconds(self) -> float:
        allowed = self._project.policy.proof.seconds
        if allowed is not None:
            return allowed
        return max(limits.PROOF_SECONDS, sum(reach.judged.seconds for reach in self._reaches))

    def _try(self, statements: list[Marked], end: float) -> None:
        for reach in self._reaches:
            if time.monotonic() >= end:
                return
            own = [each for each in statements if each.mark in reach.by_mark and "caught" not in self._fates[each.mark]]
            # A statement that runs on import costs the most to try, so those come last.
            own.sort(key=lambda each: NOBODY in reach.by_mark[each.mark])
            subjects = [self._subject(reach, each) for each in own]
            runs = TrialRuns(self._project.harness, self._sources.files.tree, reach, self._code.switchable, end)
            Trials(runs).settle(subjects)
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
        """All the test files, with those first that run the rest of its file or are named after it."""
        near = self._near(reach, marked.path)
        stem = marked.path.rpartition("/")[2].partition(".")[0]
        return sorted(reach.files, key=lambda path: (path not in near, stem not in path))

    def _near(self, reach: Reach, path: str) -> set[str]:
        key = id(reach), path
        if key not in self._nearby:
            runners = (who for each in self._code.by_path[path] for who in reach.by_mark.get(each.mark, ()))
            self._nearby[key] = set(map(file_of, runners))
        return self._nearby[key]

    def unpinned(self) -> Iterable[tuple[Marked, Unpinned]]:
        for marked in self.counted:
            if "caught" not in self._fates[marked.mark]:
                state, witness = self._state(marked)
                statement = marked.statement
                yield marked, Unpinned(marked.path, statement.line, state, witness, statement.last_line)

    @cached_property
    def _fully_traced(self) -> set[str]:
        marks = {path: {each.mark for each in self._code.by_path[path]} for path in self._code.paths}
        return {path for path, own in marks.items() if all(reach.is_complete_for(own) for reach in self._reaches)}

    def _state(self, marked: Marked) -> tuple[State, str]:
        if not self.is_run(marked):
            if marked.path in self._fully_traced:
                return "not_run", "no test runs it"
            return "not_tried", "it could not be traced"
        if marked.alteration is None:
            return "not_tried", "tests run it, and telos has no alteration for it"
        if self._fates[marked.mark] == {"missed"}:
            return "survives", marked.alteration.witness
        return "not_tried", "tests run it, and its trial did not end in the time allowed"
