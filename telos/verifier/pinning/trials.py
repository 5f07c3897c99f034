"""Runs tests with alterations switched on, until each is caught by a test that can be trusted or is missed by all."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from functools import partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from telos.gate.testing.outcomes import Trace, Tried
from telos.languages.marks import CONFIRMED, LOOPED
from telos.languages.protocol import Job, Switch, Trial
from telos.languages.registry import traits_of
from telos.languages.running import tried
from telos.merkle_dag import limits
from telos.merkle_dag.plan import file_of
from telos.verifier.harness import Harness
from telos.workspace.threads import together

from .tracing import NOBODY, Reach

# The first round takes this many alterations and each later one twice as many, so results come in as time goes by.
_FIRST_ROUND = 16
# Fewer trials than this do not repay a start of the runner.
_SHARE = 6
# An alteration that makes this many tests fail only now and then is given up.
_DOUBTS = 5
# A round starts trials for this share of the time that is left, and keeps the rest for confirming them.
_SEARCHING = 0.6

Fate = Literal["caught", "missed", "unknown"]


class Batch(NamedTuple):
    """Tests or files to run together. None at all means the whole suite."""

    tests: tuple[str, ...]
    is_cold: bool = False


@dataclass
class Subject:
    """One alteration, with the batches that have yet to be tried against it."""

    switch: Switch
    batches: list[Batch]
    fate: Fate | None = None
    # The test that failed with it.
    catcher: str = ""
    # The trial in which that test failed passed the count of steps.
    has_looped: bool = False
    has_met_a_test: bool = False
    doubts: int = 0

    @property
    def control(self) -> Batch:
        """What must pass with no alteration. Steps that were counted during the imports are counted there too."""
        return Batch((self.catcher,), self.has_looped and self.batches[0].is_cold)


def batches_of(reach: Reach, runners: Sequence[str], loaders: Sequence[str] = ()) -> list[Batch]:
    """`runners` run a statement. `loaders` are the files to try if it also runs while the tests are imported."""
    traits = traits_of(reach.suite)
    tests = [who for who in runners if who != NOBODY]
    is_cold = NOBODY in runners and traits.forks_trials
    if is_cold:
        tests = list(dict.fromkeys([*tests, *(loaders or reach.files)]))
    # Most alterations are caught by the nearest file, which spares loading the others.
    nearest = tuple(test for test in tests if file_of(test) == file_of(tests[0]))
    others = tuple(test for test in tests if file_of(test) != file_of(tests[0]))
    if traits.compiles_trials:
        nearest, others = (*nearest, *others), ()
    batches = [Batch(own, is_cold) for own in (nearest, others) if own]
    if NOBODY in runners and not is_cold:
        batches.append(Batch(()))
    return batches


@dataclass
class Trials:
    """`end` is a time on the monotonic clock. Unless `confirms`, one failure is enough to catch an alteration.

    To pass the count of steps is never enough, since a long test may do that with no alteration.
    """

    harness: Harness
    tree: str
    reach: Reach
    marked: Mapping[str, str]
    end: float = math.inf
    confirms: bool = True
    # How each test fared with no alteration: caught nothing, as it should, or failed, or could not tell.
    _controls: dict[Batch, Fate] = field(default_factory=dict)
    _distrusted: set[str] = field(default_factory=set)
    _steps: int = limits.STEPS
    # The catches that a runner confirmed in the very trial that found them.
    _confirmed: set[tuple[Switch, str]] = field(default_factory=set)

    def settle(self, subjects: Sequence[Subject]) -> None:
        size, growth = _FIRST_ROUND, 2
        if not traits_of(self.reach.suite).takes_trials:
            # Each trial is a whole run, and a large round would leave no time to confirm any of it.
            size, growth = self.harness.executor.slots(self.tree), 1
        if self.end == math.inf:
            size = len(subjects)
        if not self.confirms:
            # With no control, a test that needs the ones before it must not be run without them.
            for subject in subjects:
                subject.batches = list(map(self._widened, subject.batches))
        while waiting := [subject for subject in subjects if subject.fate is None]:
            if time.monotonic() >= self.end:
                break
            self._round(waiting[:size])
            size *= growth
        for subject in subjects:
            subject.fate = subject.fate or "unknown"

    def _widened(self, batch: Batch) -> Batch:
        """Whole files in the place of single tests, unless the runner forks its trials."""
        if traits_of(self.reach.suite).forks_trials:
            return batch
        return batch._replace(tests=tuple(dict.fromkeys(map(file_of, batch.tests))))

    def _alone(self, subject: Subject, switch: Switch) -> Trial:
        """A trial of the subject's catcher alone."""
        batch, alone = subject.batches[0], subject.control
        if not batch.tests:
            return Trial(switch, ())
        if switch == subject.switch:
            alone = alone._replace(is_cold=batch.is_cold)
        return Trial(switch, *self._widened(alone))

    def _next_trials(self, subject: Subject) -> list[Trial]:
        if subject.catcher:
            return [self._alone(subject, subject.switch)] * limits.ALTERED_REPEATS
        return [Trial(subject.switch, *subject.batches[0])]

    def _round(self, subjects: list[Subject]) -> None:
        for subject in subjects:
            if not subject.batches:
                subject.fate = _fate_if_uncaught(subject)
        subjects = [subject for subject in subjects if subject.fate is None]
        doubted = [subject for subject in subjects if subject.catcher and subject.control not in self._controls]
        unchecked = {subject.control: self._alone(subject, Switch()) for subject in doubted}
        controls = [[trial] * limits.UNALTERED_RUNS for trial in unchecked.values()]
        # Confirmations come first, since each of them settles an alteration.
        subjects.sort(key=lambda subject: not subject.catcher)
        results = self._run_groups([*controls, *map(self._next_trials, subjects)])
        is_long = _are_long(results[: len(controls)], subjects, results[len(controls) :])
        if is_long and self._steps < limits.STEPS_OF_LONG_TESTS:
            # The tests pass the count with no alteration, so these are tried again with a higher one.
            self._steps = limits.STEPS_OF_LONG_TESTS
            for subject in subjects:
                if subject.has_looped:
                    subject.catcher = ""
            return
        self._take_in(list(unchecked), subjects, results)

    def _take_in(self, unchecked: list[Batch], subjects: list[Subject], results: list[list[Tried]]) -> None:
        for control, own in zip(unchecked, results, strict=False):
            if not any(result.was_put_off for result in own):
                self._controls[control] = _control_fate(control.tests[0], own)
        for subject, own in zip(subjects, results[len(unchecked) :], strict=True):
            if any(result.was_put_off for result in own):
                continue
            if subject.catcher:
                self._confirm(subject, own)
            else:
                self._advance(subject, own[0])

    def _advance(self, subject: Subject, result: Tried) -> None:
        failed = [test for test in result.failed if test not in self._distrusted]
        if failed:
            subject.catcher = min(failed, key=lambda test: (Batch((test,)) not in self._controls, test))
            subject.has_looped = result.has_looped
            needs_confirming = self.confirms or result.has_looped
            if not needs_confirming or (subject.switch, subject.catcher) in self._confirmed:
                subject.fate = "caught"
        elif result.has_ended:
            subject.has_met_a_test |= result.has_passed
            subject.batches.pop(0)
        else:
            subject.fate = "unknown"

    def _confirm(self, subject: Subject, repeats: list[Tried]) -> None:
        """A test catches an alteration only if it fails every time with it, and never without it."""
        control = self._controls.get(subject.control)
        if control is None:
            return
        if control == "unknown" or not all(result.has_ended for result in repeats):
            subject.fate = "unknown"
        elif control == "missed" and all(subject.catcher in result.failed for result in repeats):
            subject.fate = "caught"
        elif (wider := self._widened(subject.batches[0])) != subject.batches[0]:
            # The test may have failed only for want of the ones before it.
            subject.batches[0], subject.catcher = wider, ""
        else:
            self._distrusted.add(subject.catcher)
            subject.catcher = ""
            subject.has_met_a_test = True
            subject.doubts += 1
            if subject.doubts >= _DOUBTS:
                subject.fate = "unknown"

    def _run_groups(self, groups: list[list[Trial]]) -> list[list[Tried]]:
        trials = [trial for group in groups for trial in group]
        shared = [index for index, trial in enumerate(trials) if trial.tests]
        count = max(1, min(self.harness.executor.slots(self.tree), len(shared) // _SHARE))
        shares = [shared[number::count] for number in range(count)]
        results: dict[int, Tried] = {}
        outcomes = together(partial(self._run_together, [trials[index] for index in share]) for share in shares)
        for share, own in zip(shares, outcomes, strict=True):
            results.update(zip(share, own, strict=True))
        results |= self._run_apart({index: trial for index, trial in enumerate(trials) if not trial.tests})
        in_order = iter(results[index] for index in range(len(trials)))
        return [[next(in_order) for _ in group] for group in groups]

    def _job(self, count: int) -> Job | None:
        """A job with time for that many trials, or None if the time is up."""
        left = self.end - time.monotonic()
        seconds = min(left, limits.PATIENCE_SECONDS + self._patience(self.reach.judged.seconds) * (count + 1))
        if seconds <= 0:
            return None
        ignored = (*self.reach.ignored, *sorted(self._distrusted))
        job = Job(self.reach.suite, marked=self.marked, is_bare=True, steps=self._steps, ignored=ignored)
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

    def _run_together(self, trials: list[Trial]) -> list[Tried]:
        job = self._job(len(trials))
        if job is None or not trials:
            return [Tried()] * len(trials)
        only = tuple(dict.fromkeys(test for trial in trials for test in trial.tests))
        report = self.harness.rerun(with_fields(job, only=only, trials=tuple(map(self._timed, trials))), self.tree)
        if report.tried:
            self._confirmed.update(_confirmations(trials, report.trace))
            looped = {who for who, marks in report.trace.reached.items() if LOOPED in marks}
            return [replace(result, has_looped=str(index) in looped) for index, result in enumerate(report.tried)]
        if len(trials) == 1:
            return [Tried()]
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


def _are_long(controls: list[list[Tried]], subjects: list[Subject], results: list[list[Tried]]) -> bool:
    if any(result.has_looped for own in controls for result in own):
        return True
    return any(map(_looped_only_with_others, subjects, results))


def _looped_only_with_others(subject: Subject, repeats: Sequence[Tried]) -> bool:
    """Some probes count the steps of a whole process, so several tests may pass the count where none does alone."""
    passes_alone = all(result.has_passed and not result.has_looped for result in repeats)
    return bool(subject.catcher) and subject.has_looped and passes_alone


def _fate_if_uncaught(subject: Subject) -> Fate:
    if subject.has_met_a_test:
        return "missed"
    return "unknown"


def _confirmations(trials: Sequence[Trial], trace: Trace) -> Iterator[tuple[Switch, str]]:
    switches = {str(index): trial.switch for index, trial in enumerate(trials)}
    for who, marks in trace.reached.items():
        number, _, test = who.partition(" ")
        if CONFIRMED in marks and number in switches:
            yield switches[number], test


def _control_fate(test: str, results: Sequence[Tried]) -> Fate:
    # A test that passes the count of steps unaltered cannot tell whether an alteration loops.
    if any(result.has_looped or not result.has_ended for result in results):
        return "unknown"
    if any(test in result.failed for result in results):
        return "caught"
    return "missed"
