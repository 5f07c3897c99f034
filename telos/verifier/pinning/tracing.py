"""Which tests run which marked statements."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from telos.gate.testing.outcomes import Report
from telos.languages.instrumenting import Instrumented
from telos.languages.marks import SHOWN, UNSEEN
from telos.languages.protocol import Job
from telos.languages.registry import RUNNERS, language_of, traits_of
from telos.merkle_dag.plan import Suite, file_of
from telos.verifier.harness import Harness

NOBODY = ""
_QUICK_SECONDS = 0.005


@dataclass(frozen=True)
class Reach:
    """What a suite's tests run. `judged` is a run whose outcomes count, and `traces` are the runs that had marks."""

    suite: Suite
    judged: Report
    traces: Sequence[Report]

    @cached_property
    def passing(self) -> list[str]:
        return [test for test, case in self.judged.cases.items() if case.outcome == "passed"]

    @cached_property
    def files(self) -> list[str]:
        """The files that hold a passing test."""
        return list(dict.fromkeys(map(file_of, self.passing)))

    @cached_property
    def ignored(self) -> tuple[str, ...]:
        """The tests that do not pass, or that do not pass with the marks."""
        failing = {test for report in self.traces for test, case in report.cases.items() if case.outcome == "failed"}
        return tuple(sorted(failing | self.judged.cases.keys() - set(self.passing)))

    @cached_property
    def by_mark(self) -> dict[int, list[str]]:
        """Who runs each statement, with those first who run the fewest others. Only passing tests count."""
        trusted = {*self.passing, *self.files}
        if self.judged.works:
            trusted.add(NOBODY)
        reached: dict[str, set[int]] = defaultdict(set)
        for report in self.traces:
            for name, marks in report.trace.reached.items():
                if (who := self._credited(name)) in trusted:
                    reached[who].update(marks)
        found = defaultdict(list)
        for who in sorted(reached, key=lambda who: ("::" not in who, len(reached[who]), who)):
            for mark in reached[who]:
                found[mark].append(who)
        return dict(found)

    def _credited(self, who: str) -> str:
        """A probe cannot tell apart tests that share a name, so their file stands for them and for unknown ones."""
        if traits_of(self.suite).forks_trials:
            return who
        if who in self.judged.cases and f"{who}[2]" not in self.judged.cases:
            return who
        return file_of(who)

    def usual_seconds(self, tests: Sequence[str], *, is_cold: bool) -> float:
        """About how long these tests or files take, with their fixtures."""
        if not (self.judged.trace.is_from_memory and traits_of(self.suite).forks_trials):
            return self.judged.seconds
        durations = self.judged.durations
        seconds = sum(durations.get(path, 0) for path in set(map(file_of, tests)))
        seconds += sum(self._seconds_in_file.get(test) or durations.get(test, _QUICK_SECONDS) for test in tests)
        if is_cold:
            seconds += max(0, self.judged.seconds - sum(durations.values()))
        return seconds

    @cached_property
    def _seconds_in_file(self) -> dict[str, float]:
        seconds: dict[str, float] = defaultdict(float)
        for test in self.passing:
            seconds[file_of(test)] += self.judged.durations.get(test, _QUICK_SECONDS)
        return dict(seconds)

    def is_complete_for(self, marks: Set[int]) -> bool:
        """Whether a statement of the file that has these marks was really not run, if the traces lack it."""
        if any(report.fault for report in (self.judged, *self.traces)):
            return False
        # A function whose text was read may have run where no probe is.
        if any(not marks.isdisjoint(report.trace.reached.get(SHOWN, ())) for report in self.traces):
            return False
        for test in self._broken_by_marks:
            runners = (who for mark in marks for who in self.by_mark.get(mark, ()))
            if "::" not in test or not {test, file_of(test)}.isdisjoint(runners):
                return False
        return True

    @cached_property
    def _broken_by_marks(self) -> list[str]:
        working = {*self.passing, *self.files}
        return [test for test in self.ignored if test in working and self.judged.outcome(test) != "failed"]


def can_reach(suite: Suite, code: Instrumented) -> bool:
    """A runner of one language is not traced for a change that is all in others."""
    return any(traits_of(suite).is_opaque or language_of(path) == RUNNERS[suite.runner] for path in code.paths)


def traced_job(suite: Suite, code: Instrumented, only: Sequence[str] = ()) -> Job:
    """A run with the marks on disk, where every process meets them."""
    return Job(suite, tuple(only), marked=code.switchable, is_bare=True)


def reach_of(harness: Harness, tree: str, code: Instrumented, job: Job, judged: Report) -> Reach:
    """`judged` is the report of `job`, which may have been traced in memory."""
    suite = job.suite
    if not judged.works:
        return Reach(suite, judged, [])
    if not judged.trace.is_from_memory:
        return Reach(suite, judged, [harness.run(traced_job(suite, code, job.only), tree)])
    reach = Reach(suite, judged, [judged])
    unseen = reach.by_mark.get(UNSEEN, [])
    is_all_run = all(each.mark in reach.by_mark for each in code.marked)
    # Where a trial's switch does not reach other processes, only a trace on disk shows which alterations must.
    if not unseen or (is_all_run and traits_of(suite).forks_trials):
        return reach
    if NOBODY in unseen:
        unseen = list(job.only)
    return Reach(suite, judged, [judged, harness.run(traced_job(suite, code, sorted(unseen)), tree)])
