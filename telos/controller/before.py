"""Finds the tests that fail before the work. A timeout or a crash counts only if the test itself causes it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from telos.gate.testing.outcomes import Case, Report
from telos.languages.protocol import Job
from telos.merkle_dag import limits
from telos.verifier.harness import Harness


def patience(run_after_work: Callable[[], object]) -> int:
    """The time limit for a run before the work, in seconds, based on how long the same run takes after it."""
    started = time.monotonic()
    run_after_work()
    return max(limits.PATIENCE_SECONDS, int(limits.PATIENCE_FACTOR * (time.monotonic() - started)))


def confirmed(harness: Harness, job: Job, first: Report, trees: tuple[str, str], tests: Sequence[str]) -> Report:
    """`first` is the job's report on the first of `trees`, and `tests` are those that pass on the second.

    Where the run broke down, the tests are halved until one of them fails, or breaks the run down all alone.
    """
    if not first.fault or not tests:
        return first
    harness.forget_failed_setups()
    whole = _patiently(harness, job, trees)
    if not whole.fault:
        return whole
    suspects = list(tests)
    while len(suspects) > 1:
        half = suspects[: len(suspects) // 2]
        report = _patiently(harness, replace(job, only=tuple(half)), trees)
        if any(case.outcome == "failed" for case in report.cases.values()):
            return report
        if report.fault:
            suspects = half
        else:
            suspects = suspects[len(half) :]
    if len(tests) > 1:
        whole = _patiently(harness, replace(job, only=tuple(suspects)), trees)
    if whole.fault:
        return Report({suspects[0]: Case("failed", whole.fault)})
    return whole


def _patiently(harness: Harness, job: Job, trees: tuple[str, str]) -> Report:
    before, after = trees
    seconds = patience(lambda: harness.rerun(replace(job, seconds=None), after))
    return harness.rerun(replace(job, seconds=seconds), before)
