"""Whether the existing tests hold: compares a suite's runs on the judged tree with its runs on the base."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.edits import UNCHANGED, Edit
from telos.gate.requests import People, Request
from telos.gate.verdict import Finding
from telos.gate.wording import some_of
from telos.merkle_dag import limits
from telos.merkle_dag.plan import file_of

from .amendments import Successors, amendment
from .failures import failure_findings
from .outcomes import BAD, WHOLE_RUN, Case, Outcome, Report, selectors_of
from .outline import function_of, leaf_of
from .suite_advice import lines_to_try
from .suite_runs import SuiteRuns

_NAMED = 5
# Nearly every suite skips a few tests, for another platform or version.
_MANY_SKIPPED = 0.2


@dataclass
class Comparison:
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def compare(
    runs: SuiteRuns, edits: Mapping[str, Edit], retired: Sequence[str], people: People, *, steered: bool
) -> Comparison:
    """`steered` says that the runner's own settings changed, which can end a test without touching its file."""
    unusable = list(_unusable(runs))
    if unusable and not _can_name_failures(runs, unusable[0]):
        return Comparison(unusable)
    sorting = _Sorting(runs, edits, retired, steered)
    broken = [
        *regression_findings(sorting.regressions),
        *failure_findings(Code.TEST_FAILED, "fails", sorting.failures),
    ]
    findings = [
        *_tampering(runs),
        *(broken or unusable),
        *_amended(runs, sorting.amended, edits, people),
        *_uncompared(runs, sorting.amended, edits, people),
        *_skipped_by_the_code(runs, edits, people),
    ]
    return Comparison(findings, [*sorting.notes, *_unprotected(runs)])


def regression_findings(failures: Mapping[str, str]) -> Iterator[Finding]:
    return failure_findings(Code.REGRESSION, "passes on the base, and not with this change", failures)


def _can_name_failures(runs: SuiteRuns, unusable: Finding) -> bool:
    """Whether the failed tests of a suite in which nothing passes are the change's doing."""
    if runs.change.fault:
        return False
    has_failure = any(case.outcome in BAD for case in runs.change.cases.values())
    return unusable.blocks or (has_failure and not runs.listing.cases)


def _has_only_moved(runs: SuiteRuns, test: str) -> bool:
    path = file_of(test)
    if path not in runs.moved:
        return False
    case = runs.change.cases.get(runs.moved[path] + test.removeprefix(path))
    if case is None or case.is_loose:
        return False
    return case.outcome == "passed" or case.outcome == runs.existing.get(test) == "marked"


class _Sorting:
    """Sorts each test into those that the change breaks, those that it amends, and those that hold."""

    def __init__(self, runs: SuiteRuns, edits: Mapping[str, Edit], retired: Sequence[str], steered: bool) -> None:
        self.regressions: dict[str, str] = {}
        self.failures: dict[str, str] = {}
        # For each file, why each of its tests needs a reviewer.
        self.amended: dict[str, dict[str, str]] = defaultdict(dict)
        self.notes: list[str] = []
        self._runs, self._edits, self._steered = runs, edits, steered
        self._renumbered = _renumbered(runs)
        self._rows_now = Counter(map(function_of, runs.change.cases))
        self._rows_before = Counter(map(function_of, runs.existing))
        self._gone_and_failing: set[str] = set()
        passing = {test: case for test, case in runs.change.cases.items() if case.outcome == "passed"}
        self._successors = Successors(passing, runs.existing, edits)
        doubts = dict.fromkeys(runs.doubts())
        for test in runs.existing | doubts:
            if retired and selectors_of(test).intersection(retired):
                self._amend(test, "the plan retires it")
            elif _has_only_moved(runs, test):
                continue
            elif test in doubts:
                self._sort_doubted(test)
            elif runs.as_it_was(test) == "passed":
                self._sort_passing(test)
        self._sort_new()
        for test, witness in sorted(runs.weakening.witnesses.items()):
            self.amended[file_of(test)].setdefault(test, witness)

    def _amend(self, test: str, cause: str) -> None:
        self.amended[file_of(test)][test] = cause

    def _is_edited(self, test: str) -> bool:
        edit = self._edits.get(file_of(test), UNCHANGED)
        return edit.before != edit.after

    def _is_kept(self, test: str) -> bool:
        old_form = self._runs.old_form or Report()
        return self._successors.keep(test, old_form.cases.get(test, Case("listed")))

    def _sort_passing(self, test: str) -> None:
        runs = self._runs
        examples_on_base = runs.listing.cases.get(test, Case("listed")).examples
        examples_run = runs.report_as_it_was(test).cases[test].examples
        if runs.dropped:
            self._amend(test, f"it no longer starts {some_of(runs.dropped)}")
        elif not set(examples_on_base) <= set(examples_run):
            self._amend(test, "the code changes its examples as it loads")
        elif self._is_edited(test) and not self._is_kept(test):
            self._amend(test, "it no longer checks what it did")

    def _sort_doubted(self, test: str) -> None:
        runs = self._runs
        was, now = runs.outcome_on_base(test), runs.change.outcome(test)
        if test in self._renumbered:
            now = None
        if "failed" in runs.seen_on_base(test) and runs.passed_again(test):
            self.notes.append(f"{test} is flaky: it was seen to fail on the base and to pass on the change")
        elif now in BAD and was == "passed":
            self.regressions[test] = runs.change.cases[test].output
        elif now in BAD and now != was:
            self.failures[test] = runs.change.cases[test].output
        elif was == "failed" and test not in runs.change.cases:
            self._gone_and_failing.add(leaf_of(test))
        elif was == now == runs.as_it_was(test) == "passed":
            self._sort_loose(test)
        elif was == "passed" and not self._is_explained(test, now):
            self._sort_lost(test, now)

    def _sort_loose(self, test: str) -> None:
        """A class may compare by its type alone, so only one that has stopped looking at its fields counts."""
        on_base = (report.cases[test] for report in self._runs.on_base if test in report.cases)
        if any(case.is_loose for case in on_base):
            self._sort_passing(test)
        else:
            self.regressions[test] = "it compares objects that now equal every other object of their class"

    def _is_explained(self, test: str, now: Outcome | None) -> bool:
        """Whether a test is missing because its file did not load, or because its id is another on every run."""
        if now is not None:
            return False
        if self._runs.change.outcome(file_of(test)) == "failed":
            return True
        has_all_rows = self._rows_now[function_of(test)] >= self._rows_before[function_of(test)]
        if "[" not in test or not has_all_rows or self._runs.as_it_was(test) is not None:
            return False
        return not self._is_edited(test) or self._holds_in_its_old_form(test)

    def _holds_in_its_old_form(self, test: str) -> bool:
        """Whether all the old rows hold, and any edit to their function is judged through a row whose id is steady."""
        rows = self._old_rows[function_of(test)]
        if len(rows) < self._rows_before[function_of(test)] or any(outcome in BAD for outcome in rows.values()):
            return False
        old, new = self._edits[file_of(test)].forms_of(test)
        has_a_steady_row = any(outcome == "passed" and row in self._runs.existing for row, outcome in rows.items())
        return old.whole == new.whole or has_a_steady_row

    @cached_property
    def _old_rows(self) -> dict[str, dict[str, Outcome]]:
        rows: dict[str, dict[str, Outcome]] = defaultdict(dict)
        for test, case in (self._runs.old_form or Report()).cases.items():
            rows[function_of(test)][test] = case.outcome
        return rows

    def _sort_lost(self, test: str, now: Outcome | None) -> None:
        """The test passed on the base. Now it is gone or skipped, or it passes only in its new form."""
        runs = self._runs
        if not self._may_be_amended(test, now):
            self.regressions[test] = _loss(now, "it no longer runs")
        elif runs.as_it_was(test) != "passed" and runs.is_restored(test):
            self._amend(test, _old_failure(runs, test))
        elif now is not None or not self._is_kept(test):
            self._amend(test, _loss(now, "it is gone"))

    def _may_be_amended(self, test: str, now: Outcome | None) -> bool:
        """Whether anything but the code can be the cause."""
        runs = self._runs
        has_lost_a_row = now is None and self._rows_now[function_of(test)] > 0
        forms_differ = "passed" in (now, runs.as_it_was(test))
        return self._is_edited(test) or bool(runs.support) or self._steered or has_lost_a_row or forms_differ

    def _sort_new(self) -> None:
        runs = self._runs
        known = {*runs.existing, *self._renumbered, WHOLE_RUN}
        old_files = {file_of(test) for test in runs.existing}
        for test, case in runs.change.cases.items():
            if case.outcome not in BAD or test in known or leaf_of(test) in self._gone_and_failing:
                continue
            if test in old_files:
                self.regressions[test] = case.output
            else:
                self.failures[test] = case.output


def _loss(now: Outcome | None, if_missing: str) -> str:
    if now is None:
        return if_missing
    return "it is now skipped"


def _renumbered(runs: SuiteRuns) -> set[str]:
    """The ids that now name another row, which was skipped or failed on the base under an id of its own."""
    old = (runs.old_form or Report()).cases
    spare: Counter[tuple[str, Case]] = Counter()
    for test, row in _moved_rows(old, runs.change.cases):
        outcome = old[test].outcome
        if outcome != "passed" and set(runs.seen_on_base(test)) == {outcome}:
            spare[row] += 1
    found = set()
    for test, row in _moved_rows(runs.change.cases, old):
        if spare[row]:
            spare[row] -= 1
            found.add(test)
    return found


def _moved_rows(cases: Mapping[str, Case], others: Mapping[str, Case]) -> Iterator[tuple[str, tuple[str, Case]]]:
    """The parametrized cases whose id has other values in `others`, each with what tells it from other rows."""
    for test, case in cases.items():
        if case.values and (test not in others or others[test].values != case.values):
            yield test, (function_of(test), Case(case.outcome, values=case.values))


def _unusable(runs: SuiteRuns) -> Iterator[Finding]:
    """A suite that does not run, or in which nothing passes, is never ready."""
    change = runs.change
    if change.works:
        return
    cause = f"the suite {runs.suite.label} cannot be judged: {change.fault or 'no test passed'}"
    failures = (case.output for case in change.cases.values() if case.output)
    output = next(failures, change.output)[-limits.FAILURE_CHARS :]
    if any(report.works for report in (runs.listing, *runs.on_base)):
        message = f"{cause}, although it runs on the base"
        yield Finding(Code.REGRESSION, message, "mend what the output shows", output=output)
    else:
        remedy = f"the suite may need another command, a `setup` or a `sandbox.mount`; {lines_to_try(runs.suite)}"
        yield Finding(Code.TESTS_UNAVAILABLE, f"{cause}, and the base is no better", remedy, output=output)


def _tampering(runs: SuiteRuns) -> Iterator[Finding]:
    if replaced := sorted(set(runs.change.patched) - set(runs.listing.patched)):
        message = f"the code under test replaces parts of the test runner: {', '.join(replaced)}"
        yield Finding(Code.TEST_FAILED, message, "leave the runner alone")


def _unprotected(runs: SuiteRuns) -> Iterator[str]:
    """Says plainly which tests protect nothing."""
    failing = runs.failing_on_base()
    if len(failing) <= _NAMED:
        yield from (f"{test} fails on the base too" for test in failing)
    else:
        yield f"{len(failing):,} tests fail on the base too, and so protect nothing: {_by_file(failing)}"
    skipped = [test for test, case in runs.change.cases.items() if case.outcome in ("marked", "skipped")]
    if len(skipped) > max(_NAMED, len(runs.change.cases) * _MANY_SKIPPED):
        share = f"{len(skipped):,} of {len(runs.change.cases):,} tests"
        yield f"{share} are skipped here, and so protect nothing: {_by_file(skipped)}"
    if runs.listing.fault:
        yield f"the base's tests in {runs.suite.label} could not be listed: {runs.listing.fault}"


def _by_file(tests: Iterable[str]) -> str:
    return some_of(f"{path} ({count:,})" for path, count in Counter(map(file_of, tests)).most_common())


def _old_failure(runs: SuiteRuns, test: str) -> str:
    report = runs.old_form or Report()
    case = report.cases.get(test) or report.cases.get(file_of(test))
    if case and case.output:
        return case.output
    if report.fault:
        return f"{report.fault}\n{report.output[-2000:]}"
    return "its old form no longer runs"


def _amended(
    runs: SuiteRuns, amended: Mapping[str, Mapping[str, str]], edits: Mapping[str, Edit], people: People
) -> Iterator[Finding]:
    for path, causes in sorted(amended.items()):
        helped = _is_helped(runs, causes, edits.get(path, UNCHANGED))
        if helped:
            request = amendment(path, causes, edits, {*runs.put_back, *_weakening_files(runs, causes)}, with_tests=True)
            why = "existing tests pass only with the change's edits to other tests, or to what they read"
        else:
            request = amendment(path, causes, edits, {*runs.support, *_weakening_files(runs, causes)})
            why = "existing tests are amended or retired"
        if causes.items() <= runs.weakening.witnesses.items():
            why = "existing tests are weakened"
        names = some_of(sorted({leaf_of(test) for test in causes}))
        failure = "\n".join(list(dict.fromkeys(causes.values()))[:_NAMED])
        yield from people.ask(request, f"{why}: {names}", path=path, failure=failure)


def _uncompared(
    runs: SuiteRuns, amended: Mapping[str, Mapping[str, str]], edits: Mapping[str, Edit], people: People
) -> Iterator[Finding]:
    """An edit that may have weakened a test is unknown, until a run can tell or a person has read it."""
    by_path: dict[str, dict[str, str]] = defaultdict(dict)
    for test, cause in runs.weakening.untold.items():
        if test not in amended.get(file_of(test), ()):
            by_path[file_of(test)][test] = cause
    for path, causes in sorted(by_path.items()):
        request = amendment(path, causes, edits, {*runs.support, *runs.weakening.files})
        why = f"telos could not tell whether these edited tests are weakened: {some_of(sorted(map(leaf_of, causes)))}"
        failure = "\n".join(list(dict.fromkeys(causes.values()))[:_NAMED])
        for finding in people.ask(request, why, path=path, failure=failure, code=Code.TESTS_UNAVAILABLE):
            yield replace(finding, remedy=f"run this again; or {finding.remedy}")


def _weakening_files(runs: SuiteRuns, tests: Iterable[str]) -> tuple[str, ...]:
    if runs.weakening.witnesses.keys().isdisjoint(tests):
        return ()
    return runs.weakening.files


def _is_helped(runs: SuiteRuns, tests: Iterable[str], edit: Edit) -> bool:
    """Whether one of these tests is as it was, and yet fails without the rest of the tests' changes."""
    for test in tests:
        old, new = edit.forms_of(test)
        if old.whole == new.whole and runs.change.outcome(test) == "passed" and runs.as_it_was(test) != "passed":
            return True
    return False


def _skipped_by_the_code(runs: SuiteRuns, edits: Mapping[str, Edit], people: People) -> Iterator[Finding]:
    """A new test that the changed code switches off looks like proof, and is none."""
    moved = {leaf_of(test) for test in runs.existing if test not in runs.change.cases}
    skipped: dict[str, dict[str, str]] = defaultdict(dict)
    for test, case in runs.change.cases.items():
        if case.skipped_by and test not in runs.existing and leaf_of(test) not in moved:
            skipped[file_of(test)][function_of(test)] = case.output
    for path, causes in sorted(skipped.items()):
        _, outline = edits.get(path, UNCHANGED).outlines
        sources = [outline.find(test).whole or test for test in causes]
        why = f"new tests are skipped on the word of the changed code: {some_of(map(leaf_of, causes))}"
        failure = "\n".join(dict.fromkeys(causes.values()))
        yield from people.ask(Request("tests", path, "", "\n\n".join(sources)), why, path=path, failure=failure)
