"""All the runs of one suite: on the judged tree, on the base, and with the tests in their old form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from telos.merkle_dag.plan import Suite, file_of

from .outcomes import BAD, WHOLE_RUN, Outcome, Report


@dataclass(frozen=True)
class Weakening:
    """For each weakened test, what only its old form catches. `files` changed outside their tests, and may be why."""

    witnesses: Mapping[str, str] = field(default_factory=dict)
    files: tuple[str, ...] = ()
    # For each edited test whose two forms could not be compared, why not.
    untold: Mapping[str, str] = field(default_factory=dict)


@dataclass
class SuiteRuns:
    """`old_form` ran the base's form of the tests against the new code: those in `restored`, or all if it is None."""

    suite: Suite
    change: Report
    listing: Report
    old_form: Report | None = None
    restored: frozenset[str] | None = None
    old_tree: str = ""
    # The files that were run in the place of what the suite collects.
    scope: tuple[str, ...] = ()
    # The changed files that were put back for `old_form`, and of those the ones that hold no tests themselves.
    put_back: tuple[str, ...] = ()
    support: tuple[str, ...] = ()
    # Tests frozen by an earlier run on the branch. They count as existing and as having passed.
    inherited: frozenset[str] = frozenset()
    # The test files that a command opened in its old form, and no longer does.
    dropped: tuple[str, ...] = ()
    # Where each file of the tests now is, if they did nothing but follow a package that moved.
    moved: Mapping[str, str] = field(default_factory=dict)
    weakening: Weakening = field(default_factory=Weakening)
    on_base: list[Report] = field(default_factory=list)
    retries: list[Report] = field(default_factory=list)
    old_form_retries: list[Report] = field(default_factory=list)

    @cached_property
    def existing(self) -> dict[str, Outcome]:
        """The base's tests. Where the base could not list them, their old form stands in."""
        found = {test: case.outcome for test, case in self.listing.cases.items()}
        for test, case in (self.old_form or Report()).cases.items():
            if self.listing.fault or file_of(test) in self.inherited:
                found[test] = "listed"
                if case.outcome == "marked":
                    found[test] = "marked"
        return found

    def is_restored(self, test: str) -> bool:
        return self.old_form is not None and (self.restored is None or file_of(test) in self.restored)

    def report_as_it_was(self, test: str) -> Report:
        """The run in which the test had its old form, and the code its new one."""
        if self.old_form and self.is_restored(test):
            return self.old_form
        return self.change

    def as_it_was(self, test: str) -> Outcome | None:
        return self.report_as_it_was(test).outcome(test)

    def seen_on_base(self, test: str) -> list[Outcome]:
        """Every outcome on the base. A test that could not be run again has none."""
        if file_of(test) in self.inherited:
            return []
        seen = [report.outcome(test) for report in (*self.on_base, self.listing)]
        return [outcome for outcome in seen if outcome and outcome != "listed"]

    def outcome_on_base(self, test: str) -> Outcome:
        """One pass is enough to hold the change to it, and so is no outcome at all."""
        seen = self.seen_on_base(test)
        if not seen or "passed" in seen:
            return "passed"
        return seen[0]

    def doubts(self) -> list[str]:
        """The existing tests that did not simply pass, and so have to be run on the base."""
        doubted = [test for test in self.existing if self._is_in_doubt(test)]
        if WHOLE_RUN in self.change.cases and WHOLE_RUN not in doubted:
            doubted.append(WHOLE_RUN)
        return doubted

    def _is_in_doubt(self, test: str) -> bool:
        now = self.change.outcome(test)
        if now == self.as_it_was(test) == "passed":
            return self.change.cases[test].is_loose
        return self.existing[test] != "marked" or now in BAD

    def passed_again(self, test: str) -> bool:
        retries = self.retries
        if self.change.outcome(test) == "passed":
            retries = self.old_form_retries
        return any(report.outcome(test) == "passed" for report in retries)

    def failing_on_base(self) -> list[str]:
        """The tests that fail with and without the change, and so protect nothing."""
        failing = (test for test in self.existing if self.change.outcome(test) == "failed")
        return [test for test in failing if self.outcome_on_base(test) == "failed" and not self.passed_again(test)]
