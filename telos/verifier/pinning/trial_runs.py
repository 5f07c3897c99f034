"""Runs trials in as few starts of the runner as it can, within the time that is left."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from functools import partial

from msgspec.structs import replace

from telos.gate.testing.outcomes import Trace, Tried
from telos.languages.marks import CONFIRMED, LOOPED
from telos.languages.protocol import Job, Switch, Trial
from telos.languages.registry import traits_of
from telos.languages.running import tried
from telos.merkle_dag import limits
from telos.verifier.harness import Harness
from telos.workspace.threads import together

from .tracing import Reach

# Fewer trials than this do not repay a start of the runner.
_SHARE = 6
# A round starts trials for this share of the time that is left, and keeps the rest for confirming them.
_SEARCHING = 0.6


@dataclass
class TrialRuns:
    """`end` is a time on the monotonic clock. With `confirms`, a runner that can confirms a catch on the spot."""

    harness: Harness
    tree: str
    reach: Reach
    marked: Mapping[str, str]
    end: float = math.inf
    confirms: bool = True
    steps: int = limits.STEPS
    # The tests that fail now and then, and so say nothing.
    distrusted: set[str] = field(default_factory=set)
    # The catches that a runner confirmed in the very trial that found them.
    confirmed: set[tuple[Switch, str]] = field(default_factory=set)

    def run_groups(self, groups: list[list[Trial]]) -> list[list[Tried]]:
        """A group is one trial that searches for a catch, or the repeats of one that confirms it."""
        trials = [trial for group in groups for trial in group]
        named = {index: trial for index, trial in enumerate(trials) if trial.tests}
        results = self._quick_catches(named, groups)
        results |= self._run_spread({index: trial for index, trial in named.items() if index not in results})
        results |= self._run_apart({index: trial for index, trial in enumerate(trials) if not trial.tests})
        in_order = iter(results[index] for index in range(len(trials)))
        return [[next(in_order) for _ in group] for group in groups]

    def _quick_catches(self, named: Mapping[int, Trial], groups: list[list[Trial]]) -> dict[int, Tried]:
        """In one process an earlier trial may leave anything behind, so only a catch that is confirmed there counts."""
        searching = {group[0] for group in groups if len(group) == 1}
        trials = {index: trial for index, trial in named.items() if trial in searching}
        if not traits_of(self.reach.suite).shares_processes or len(trials) < _SHARE:
            return {}
        results = self._run_spread(trials, shares_process=True)
        return {index: result for index, result in results.items() if self._is_confirmed(trials[index], result)}

    def _is_confirmed(self, trial: Trial, result: Tried) -> bool:
        return bool(result.failed) and all((trial.switch, test) in self.confirmed for test in result.failed)

    def _run_spread(self, trials: Mapping[int, Trial], *, shares_process: bool = False) -> dict[int, Tried]:
        repaying = sum(map(self._weight, trials.values())) // _SHARE
        count = max(1, min(self.harness.executor.slots(self.tree), repaying))
        shares = [list(trials)[number::count] for number in range(count)]
        run = partial(self._run_together, shares_process=shares_process)
        outcomes = together(partial(run, [trials[index] for index in share]) for share in shares)
        results: dict[int, Tried] = {}
        for share, own in zip(shares, outcomes, strict=True):
            results.update(zip(share, own, strict=True))
        return results

    def _weight(self, trial: Trial) -> int:
        """One that imports the tests itself costs as much as a start, and a runner that forks is quick to start."""
        if trial.is_cold:
            return _SHARE
        return 1 + traits_of(self.reach.suite).forks_trials

    def _job(self, count: int) -> Job | None:
        """A job with time for that many trials, or None if the time is up."""
        left = self.end - time.monotonic()
        seconds = min(left, limits.PATIENCE_SECONDS + self._patience(self.reach.judged.seconds) * (count + 1))
        if seconds <= 0:
            return None
        ignored = (*self.reach.ignored, *sorted(self.distrusted))
        job = Job(self.reach.suite, marked=self.marked, is_bare=True, steps=self.steps, ignored=ignored)
        return with_fields(
            job, seconds=math.ceil(seconds), window=min(seconds, left * _SEARCHING), confirms=self.confirms
        )

    def _patience(self, usual: float) -> float:
        """How long to wait for tests that usually take this long."""
        if self.end == math.inf:
            # A request may follow, and none may depend on the machine's load.
            return limits.PATIENCE_SECONDS + limits.PATIENCE_FACTOR**2 * usual
        return limits.TRIAL_SECONDS + limits.PATIENCE_FACTOR * usual

    def _timed(self, trial: Trial) -> Trial:
        return replace(trial, patience=self._patience(self.reach.usual_seconds(trial.tests, is_cold=trial.is_cold)))

    def _run_together(self, trials: list[Trial], *, shares_process: bool = False) -> list[Tried]:
        job = self._job(len(trials))
        if job is None or not trials:
            return [Tried()] * len(trials)
        only = tuple(dict.fromkeys(test for trial in trials for test in trial.tests))
        timed = tuple(map(self._timed, trials))
        report = self.harness.rerun(with_fields(job, only=only, trials=timed, shares_process=shares_process), self.tree)
        if report.tried:
            self.confirmed.update(_confirmations(trials, report.trace))
            looped = {who for who, marks in report.trace.reached.items() if LOOPED in marks}
            return [replace(result, has_looped=str(index) in looped) for index, result in enumerate(report.tried)]
        if len(trials) == 1 or shares_process:
            return [Tried()] * len(trials)
        # One alteration may have brought the whole runner down.
        half = len(trials) // 2
        return [*self._run_together(trials[:half]), *self._run_together(trials[half:])]

    def _run_apart(self, trials: Mapping[int, Trial]) -> dict[int, Tried]:
        """Each of these takes a whole run of the suite."""
        indices = list(trials)
        count = self.harness.executor.slots(self.tree)
        results: dict[int, Tried] = {}
        for start in range(0, len(indices), count):
            own = indices[start : start + count]
            results.update(zip(own, together(partial(self._run_whole, trials[i]) for i in own), strict=True))
        return results

    def _run_whole(self, trial: Trial) -> Tried:
        job = self._job(0)
        if job is None:
            return Tried()
        report = self.harness.rerun(with_fields(job, switch=trial.switch), self.tree)
        has_looped = any(LOOPED in marks for marks in report.trace.reached.values())
        return replace(tried(job, report.cases), has_looped=has_looped)


def _confirmations(trials: Sequence[Trial], trace: Trace) -> Iterator[tuple[Switch, str]]:
    switches = {str(index): trial.switch for index, trial in enumerate(trials)}
    for who, marks in trace.reached.items():
        number, _, test = who.partition(" ")
        if CONFIRMED in marks and number in switches:
            yield switches[number], test
