"""Tells a person how the suites are getting on, and ends a long run as soon as a regression is sure."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from telos.gate.testing.existing import regression_findings
from telos.gate.verdict import Finding, Verdict
from telos.languages.following import Headway
from telos.languages.layout import is_manifest
from telos.languages.registry import traits_of
from telos.merkle_dag.plan import Suite
from telos.verifier.executors.local import Local
from telos.verifier.project import Project, Tick

from .scouting import Scout
from .uses import Uses

# A suite that ends sooner than this is not worth a second look, or a verdict that lacks its other findings.
_SCOUT_AFTER_SECONDS = 1.5
_STOP_AFTER_SECONDS = 6


class StoppedEarly(Exception):
    def __init__(self, findings: Sequence[Finding]) -> None:
        note = "the other tests were stopped once this was sure; `--fresh` runs them all"
        self.verdict = Verdict(merge_status="blocked", findings=tuple(findings), notes=(note,))


class _Reporter:
    def __init__(self, project: Project, suite: Suite, uses: Uses, *, may_scout: bool) -> None:
        self._project, self._suite = project, suite
        self._shown = (0, "", "")
        self._is_scouting = False
        self._regressions: dict[str, str] = {}
        # The findings for which the run was stopped.
        self.stopped_for: list[Finding] = []
        self.scout = None
        # A dependency that the change adds and that nothing installs is no fault of the change.
        lacks_a_dependency = not suite.setup and any(map(is_manifest, uses.changes))
        traits = traits_of(suite)
        if may_scout and not (lacks_a_dependency or traits.is_opaque or traits.is_slow_to_start):
            self.scout = Scout(project.harness, suite, uses, self._note_regression)

    def show(self, standing: Headway) -> None:
        self._tell(standing)
        if self.scout and (self._is_scouting or _will_take_long(standing)):
            if not self._is_scouting:
                self._is_scouting = True
                self.scout.start()
            for test in standing.failed:
                self.scout.suspect(test)
        if self._regressions and self._project.harness.results and standing.seconds >= _STOP_AFTER_SECONDS:
            self.stopped_for = list(regression_findings(self._regressions))
            self._project.harness.cancelled.set()

    def _tell(self, standing: Headway) -> None:
        progress = self._project.progress
        second, stalled, stack = self._shown
        self._shown = (int(standing.seconds), standing.stalled, standing.stack)
        if standing.stalled not in ("", stalled):
            progress(self._suite.label, f"still in {standing.stalled}, after {standing.seconds:.0f} s in all", True)
        if standing.stack != stack:
            for frame in standing.stack.splitlines():
                progress("    at", frame, True)
        if int(standing.seconds) != second:
            progress("tests", Tick(f"{self._suite.label}, {_count(standing)}{standing.seconds:.0f} s"), False)

    def _note_regression(self, test: str, failure: str) -> None:
        self._regressions[test] = failure
        self._project.progress(self._suite.label, f"{test} passes on the base, and not with this change", True)


def _will_take_long(standing: Headway) -> bool:
    if not standing.planned:
        return standing.seconds >= 2 * _SCOUT_AFTER_SECONDS
    left = standing.testing_seconds * (standing.planned - standing.done) / max(1, standing.done)
    return standing.seconds >= _SCOUT_AFTER_SECONDS and left >= 2 * _STOP_AFTER_SECONDS


def _count(standing: Headway) -> str:
    if standing.planned:
        return f"{standing.done:,} of {standing.planned:,} done, "
    if standing.done:
        return f"{standing.done:,} done, "
    return ""


@contextmanager
def reported(project: Project, suites: Sequence[Suite], uses: Uses, *, may_scout: bool) -> Iterator[None]:
    """Raises `StoppedEarly`."""
    executor = project.harness.executor
    if not isinstance(executor, Local):
        yield
        return
    reporters = {suite.label: _Reporter(project, suite, uses, may_scout=may_scout) for suite in suites}
    executor.followers.update({label: reporter.show for label, reporter in reporters.items()})
    try:
        yield
    except KeyboardInterrupt:
        if not any(reporter.stopped_for for reporter in reporters.values()):
            raise
    finally:
        executor.followers.clear()
        for scout in filter(None, (reporter.scout for reporter in reporters.values())):
            scout.stop()
    if findings := [finding for reporter in reporters.values() for finding in reporter.stopped_for]:
        raise StoppedEarly(findings)
