"""Whether the existing tests hold: compares a suite's runs on the judged tree with its runs on the base."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite, file_of

from .amendments import Successors, amendment, function_of, leaf_of
from .outcomes import WHOLE_RUN, Case, Outcome, Report, selectors_of
from .requests import Edit, People, Request
from .verdict import Finding

_BAD = ("failed", "suspect")
_NAMED = 20


@dataclass
class SuiteRuns:
    """`old_form` ran the base's form of the tests against the new code: those in `restored`, or all if it is None."""

    suite: Suite
    change: Report
    listing: Report
    old_form: Report | None = None
    restored: frozenset[str] | None = None
    # Edited files that tests depend on: fixtures, data and helpers.
    support: tuple[str, ...] = ()
    # Tests frozen by an earlier run on the branch. They count as existing and as having passed.
    inherited: frozenset[str] = frozenset()
    on_base: list[Report] = field(default_factory=list)
    retries: list[Report] = field(default_factory=list)
    old_form_retries: list[Report] = field(default_factory=list)

    @cached_property
    def existing(self) -> dict[str, Outcome]:
        """The base's tests. Where the base could not list them, their old form stands in."""
        found = {test: case.outcome for test, case in self.listing.cases.items()}
        for test, case in self.old_form.cases.items() if self.old_form else ():
            if self.listing.fault or file_of(test) in self.inherited:
                found[test] = "marked" if case.outcome == "marked" else "listed"
        return found

    def is_restored(self, test: str) -> bool:
        return self.old_form is not None and (self.restored is None or file_of(test) in self.restored)

    def as_it_was(self, test: str) -> Outcome | None:
        """The outcome of the test's old form on the new code."""
        return self.old_form.outcome(test) if self.old_form and self.is_restored(test) else self.change.outcome(test)

    def seen_on_base(self, test: str) -> list[Outcome]:
        """Every outcome on the base. A test that could not be run again has none."""
        if file_of(test) in self.inherited:
            return []
        seen = [report.outcome(test) for report in (*self.on_base, self.listing)]
        return [outcome for outcome in seen if outcome and outcome != "listed"]

    def doubts(self) -> list[str]:
        """The existing tests that did not simply pass, and so have to be run on the base."""
        doubted = [
            test
            for test, listed in self.existing.items()
            if not self.change.outcome(test) == self.as_it_was(test) == "passed"
            and (listed != "marked" or self.change.outcome(test) in _BAD)
        ]
        return doubted + [WHOLE_RUN] * (WHOLE_RUN in self.change.cases and WHOLE_RUN not in doubted)

    def passed_again(self, test: str) -> bool:
        retries = self.retries if self.change.outcome(test) != "passed" else self.old_form_retries
        return any(report.outcome(test) == "passed" for report in retries)


@dataclass
class Comparison:
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def compare(
    runs: SuiteRuns, edits: Mapping[str, Edit], retired: Sequence[str], people: People, *, steered: bool
) -> Comparison:
    """`steered` says that the runner's own settings changed, which can end a test without touching its file."""
    unusable = list(_unusable(runs))
    # Where the base lists no tests, a first one that fails is the change's fault.
    is_first_failure = not runs.listing.cases and any(case.outcome in _BAD for case in runs.change.cases.values())
    if unusable and (runs.change.fault or not (unusable[0].blocks or is_first_failure)):
        return Comparison(unusable)
    result = Comparison(list(_tampering(runs)))
    amended: dict[str, dict[str, str]] = defaultdict(dict)
    broken: dict[str, tuple[str, str]] = {}
    change, doubts = runs.change, set(runs.doubts())
    successors = Successors({t: c for t, c in change.cases.items() if c.outcome == "passed"}, runs.existing, edits)
    sizes = Counter(map(function_of, change.cases)), Counter(map(function_of, runs.existing))
    already_failing, renumbered = [], _renumbered(runs)
    for test in (*runs.existing, *(doubts - runs.existing.keys())):
        path, now, old = file_of(test), change.outcome(test), runs.as_it_was(test)
        is_edited = path in edits and edits[path].before != edits[path].after
        if retired and selectors_of(test).intersection(retired):
            amended[path][test] = "the plan retires it"
            continue
        if test not in doubts:
            if old == "passed" and is_edited and not successors.keep(test, _old_case(runs, test)):
                amended[path][test] = "it no longer checks what it did"
            continue
        if test in renumbered:
            now = None
        base = runs.seen_on_base(test)
        was = "passed" if "passed" in base or not base else base[0]
        if "failed" in base and runs.passed_again(test):
            result.notes.append(f"{test} is flaky: it was seen to fail on the base and to pass on the change")
        elif now in _BAD and now != was:
            broken[test] = ("REGRESSION" if was == "passed" else "TEST_FAILED", change.cases[test].output)
        elif was != "passed":
            already_failing += [test] if was == "failed" else []
        elif now is None and change.outcome(path) == "failed":
            continue
        elif (
            now is None
            and not is_edited
            and "[" in test
            and sizes[0][function_of(test)] >= sizes[1][function_of(test)]
            and old is None
        ):
            # Its parameters give it another id on every run.
            continue
        elif not (is_edited or runs.support or steered or (now is None and sizes[0][function_of(test)])):
            broken[test] = ("REGRESSION", "it no longer runs" if now is None else "it is now skipped")
        elif old != "passed" and runs.is_restored(test):
            amended[path][test] = _old_failure(runs, test)
        elif now is not None or not successors.keep(test, _old_case(runs, test)):
            amended[path][test] = "it is gone" if now is None else "it is now skipped"
    moved = {leaf_of(test) for test in already_failing if test not in change.cases}
    known = {*runs.existing, *renumbered, WHOLE_RUN}
    old_files = {file_of(test) for test in runs.existing}
    for test, case in change.cases.items():
        if case.outcome in _BAD and test not in known and leaf_of(test) not in moved:
            broken[test] = ("REGRESSION" if test in old_files else "TEST_FAILED", case.output)
    result.notes += [f"{test} fails on the base too" for test in already_failing if change.outcome(test) == "failed"]
    result.findings += _broken(broken) if broken else unusable
    result.findings += _amended(runs, amended, edits, people)
    return result


def _renumbered(runs: SuiteRuns) -> set[str]:
    """The ids that now name another row, which was skipped or failed on the base under an id of its own."""
    old = runs.old_form.cases if runs.old_form else {}

    def rows(cases: Mapping[str, Case], others: Mapping[str, Case]) -> dict[str, tuple[str, tuple[str, ...], Outcome]]:
        return {
            test: (function_of(test), case.values, case.outcome)
            for test, case in cases.items()
            if case.values and (test not in others or others[test].values != case.values)
        }

    spare = Counter(
        row
        for test, row in rows(old, runs.change.cases).items()
        if row[2] != "passed" and set(runs.seen_on_base(test)) == {row[2]}
    )
    found = set()
    for test, row in rows(runs.change.cases, old).items():
        if spare[row]:
            spare[row] -= 1
            found.add(test)
    return found


def _unusable(runs: SuiteRuns) -> Iterator[Finding]:
    """A suite that does not run, or in which nothing passes, is never ready."""
    change, label = runs.change, runs.suite.label
    if change.works:
        return
    cause = f"the suite {label} cannot be judged: {change.fault or 'no test passed'}"
    output = change.output[-limits.FAILURE_CHARS :]
    if any(report.works for report in (runs.listing, *runs.on_base)):
        yield Finding(
            "REGRESSION", f"{cause}, although it runs on the base", "mend what the output shows", output=output
        )
    else:
        remedy = "run `telos doctor`; the suite may need a `setup`, or a `sandbox.mount`"
        yield Finding("TESTS_UNAVAILABLE", f"{cause}, and the base is no better", remedy, output=output)


def _tampering(runs: SuiteRuns) -> Iterator[Finding]:
    if replaced := sorted(set(runs.change.patched) - set(runs.listing.patched)):
        message = f"the code under test replaces parts of the test runner: {', '.join(replaced)}"
        yield Finding("TEST_FAILED", message, "leave the runner alone")


def _old_case(runs: SuiteRuns, test: str) -> Case:
    return (runs.old_form.cases.get(test) if runs.old_form else None) or Case("listed")


def _old_failure(runs: SuiteRuns, test: str) -> str:
    report = runs.old_form or Report()
    case = report.cases.get(test) or report.cases.get(file_of(test))
    return (
        case.output if case else report.fault and f"{report.fault}\n{report.output[-2000:]}"
    ) or "its old form no longer runs"


def _broken(broken: Mapping[str, tuple[str, str]]) -> Iterator[Finding]:
    for test, (code, output) in list(broken.items())[:_NAMED]:
        message = f"{test} passes on the base, and not with this change" if code == "REGRESSION" else f"{test} fails"
        yield Finding(
            code, message, "mend the code", path=None if test == WHOLE_RUN else file_of(test), test=test, output=output
        )
    if rest := list(broken)[_NAMED:]:
        yield Finding(broken[rest[0]][0], f"{len(rest)} more tests fail", "mend the code", output="\n".join(rest[:500]))


def _amended(
    runs: SuiteRuns, amended: Mapping[str, Mapping[str, str]], edits: Mapping[str, Edit], people: People
) -> Iterator[Finding]:
    for path, causes in sorted(amended.items()):
        request: Request = amendment(path, causes, edits, runs.support)
        names = sorted({leaf_of(test) for test in causes})
        why = f"existing tests are amended or retired: {', '.join(names[:5])}" + (
            f" and {len(names) - 5} more" if names[5:] else ""
        )
        failure = "\n".join(list(dict.fromkeys(causes.values()))[:5])
        yield from people.ask(request, why, path=path, failure=failure)
