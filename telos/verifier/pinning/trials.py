"""Runs tests with alterations switched on, until each is caught by a test that can be trusted or is missed by all."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from telos.gate.testing.outcomes import Tried
from telos.languages.protocol import Switch, Trial
from telos.languages.registry import traits_of
from telos.merkle_dag import limits
from telos.merkle_dag.plan import file_of

from .tracing import NOBODY, Reach
from .trial_runs import TrialRuns

# The first round takes this many alterations and each later one twice as many, so results come in as time goes by.
_FIRST_ROUND = 16
# An alteration that makes this many tests fail only now and then is given up.
_DOUBTS = 5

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


class Trials:
    """Unless the runs are to confirm, one failure is enough to catch an alteration.

    To pass the count of steps is never enough, since a long test may do that with no alteration.
    """

    def __init__(self, runs: TrialRuns) -> None:
        self._runs = runs
        self._traits = traits_of(runs.reach.suite)
        # How each test fared with no alteration: caught nothing, as it should, or failed, or could not tell.
        self._controls: dict[Batch, Fate] = {}

    def settle(self, subjects: Sequence[Subject]) -> None:
        size, growth = _FIRST_ROUND, 2
        if not self._traits.takes_trials:
            # Each trial is a whole run, and a large round would leave no time to confirm any of it.
            size, growth = self._runs.harness.executor.slots(self._runs.tree), 1
        if self._runs.end == math.inf:
            size = len(subjects)
        if not self._runs.confirms:
            # With no control, a test that needs the ones before it must not be run without them.
            for subject in subjects:
                subject.batches = list(map(self._widened, subject.batches))
        while waiting := [subject for subject in subjects if subject.fate is None]:
            if time.monotonic() >= self._runs.end:
                break
            self._round(waiting[:size])
            size *= growth
        for subject in subjects:
            subject.fate = subject.fate or "unknown"

    def _widened(self, batch: Batch) -> Batch:
        """Whole files in the place of single tests, unless the runner forks its trials."""
        if self._traits.forks_trials:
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
        results = self._runs.run_groups([*controls, *map(self._next_trials, subjects)])
        is_long = _are_long(results[: len(controls)], subjects, results[len(controls) :])
        if is_long and self._runs.steps < limits.STEPS_OF_LONG_TESTS:
            # The tests pass the count with no alteration, so these are tried again with a higher one.
            self._runs.steps = limits.STEPS_OF_LONG_TESTS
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
        failed = [test for test in result.failed if test not in self._runs.distrusted]
        if failed:
            subject.catcher = min(failed, key=lambda test: (Batch((test,)) not in self._controls, test))
            subject.has_looped = result.has_looped
            needs_confirming = self._runs.confirms or result.has_looped
            if not needs_confirming or (subject.switch, subject.catcher) in self._runs.confirmed:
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
            self._runs.distrusted.add(subject.catcher)
            subject.catcher = ""
            subject.has_met_a_test = True
            subject.doubts += 1
            if subject.doubts >= _DOUBTS:
                subject.fate = "unknown"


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


def _control_fate(test: str, results: Sequence[Tried]) -> Fate:
    # A test that passes the count of steps unaltered cannot tell whether an alteration loops.
    if any(result.has_looped or not result.has_ended for result in results):
        return "unknown"
    if any(test in result.failed for result in results):
        return "caught"
    return "missed"
