"""A test that is long must not pass for one that catches an endless loop. These trials are only reckoned."""

from types import SimpleNamespace

import pytest

from telos.gate.testing.outcomes import Tried
from telos.languages.protocol import Switch
from telos.verifier.pinning.trial_runs import TrialRuns
from telos.verifier.pinning.trials import Batch, Subject, Trials


class Reckoned(TrialRuns):
    """Each test file takes `cost` steps, which are counted for a whole trial. Only the second alteration loops."""

    cost = 0

    def run_groups(self, groups):
        return [list(map(self._outcome, group)) for group in groups]

    def _outcome(self, trial):
        if trial.switch.mark == 2 or self.cost * len(trial.tests) > self.steps:
            return Tried(has_ended=True, failed=(f"{trial.tests[-1]}::Test",), has_looped=True)
        return Tried(has_ended=True, has_passed=True)


@pytest.mark.parametrize("cost", [1_500_000, 3_000_000], ids=["together", "alone"])
def test_only_an_alteration_that_really_loops_is_caught(cost):
    reach = SimpleNamespace(suite=SimpleNamespace(runner="go", command=("go", "test")))
    runs = Reckoned(None, "", reach, {}, confirms=False)
    runs.cost = cost
    subjects = [Subject(Switch(mark), [Batch(("a_test.go", "b_test.go"))]) for mark in (1, 2)]
    Trials(runs).settle(subjects)
    assert [subject.fate for subject in subjects] == ["missed", "caught"]
