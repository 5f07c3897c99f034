"""Finds the edited tests whose old form catches something that no test catches now.

The work is bounded by counts and not by time, so that no request depends on the machine's speed.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from telos.gate.testing.outcomes import Report, Returned
from telos.gate.testing.suite_runs import SuiteRuns, Weakening
from telos.languages.dialect import Role
from telos.languages.instrumenting import Instrumented, Marked
from telos.languages.layout import is_source, is_test_side
from telos.languages.protocol import Switch
from telos.languages.registry import dialect_for, traits_of
from telos.languages.statements import Changed, name_of, scopes_of, statements_of
from telos.merkle_dag import limits
from telos.merkle_dag.plan import file_of
from telos.verifier.harness import Harness
from telos.verifier.testing.uses import Observed, Uses
from telos.workspace.threads import together

from .edited_tests import EditedTests
from .tracing import NOBODY, Reach, traced_job
from .trial_runs import TrialRuns
from .trials import Batch, Subject, Trials, batches_of

_RETRACES = 2
_WORD = re.compile(r"[\w$.]+")
# The mark of a `return`, and a value that it gave.
_Result = tuple[int, str]


class _Fault(NamedTuple):
    """A wrong result or an altered statement, with the tests that meet it."""

    switch: Switch
    witness: str
    tests: tuple[str, ...]


def weakened_tests(harness: Harness, uses: Uses, runs: SuiteRuns) -> Weakening:
    runs = _with_old_helpers(uses, runs)
    if runs.old_form is None or not runs.change.works:
        return Weakening()
    edited = EditedTests(uses, runs)
    tests = edited.tests[: limits.EDITED_TESTS]
    if not tests:
        return Weakening()
    code = _code_under(uses, runs, tests)
    if not any(each.dialect.switches for each in code.marked):
        return Weakening()
    comparison = _Comparison(harness, uses, runs, edited, code, tests)
    witnesses = comparison.weakened()
    untold = _unparsed(uses, code, tests) | comparison.untold
    return Weakening(witnesses, tuple(sorted(edited.unsettling)), untold)


def _unparsed(uses: Uses, code: Instrumented, tests: Sequence[str]) -> dict[str, str]:
    """The tests that import a file which telos cannot instrument."""
    unread = code.by_path.keys() - set(code.paths)
    found = {}
    for test in tests:
        if unread and file_of(test) in uses.before.paths:
            for path in sorted(unread & uses.before.imported_by(file_of(test)))[:1]:
                found[test] = f"telos cannot parse {path}"
    return found


def _with_old_helpers(uses: Uses, runs: SuiteRuns) -> SuiteRuns:
    """A helper that may be the tests' or the code's is put back too, since it can weaken every test that calls it."""
    unsure = [path for path, side in uses.sides(Observed()).items() if side == "unsure" and is_source(path)]
    helpers = {path: old for path in unsure if path not in runs.put_back and (old := uses.changes[path][0])}
    if not helpers:
        return runs
    old_tree = uses.after.files.objects.edited(runs.old_tree, helpers)
    put_back = (*runs.put_back, *helpers)
    return replace(runs, old_form=runs.old_form or runs.change, old_tree=old_tree, put_back=put_back, restored=None)


def _code_under(uses: Uses, runs: SuiteRuns, tests: Sequence[str]) -> Instrumented:
    """The statements that these tests may reach, nearest first. The old tests' imports count too."""
    files = sorted(set(map(file_of, tests)))
    if not traits_of(runs.suite).names_tests:
        files = sorted(runs.put_back)
    imported = (uses.before.imported_by(path) for path in files if path in uses.before.paths)
    starts = [path for path in chain(files, *map(sorted, imported)) if path in uses.after.paths]
    # A test may reach code that it does not import, as through a process that it starts.
    reached = dict.fromkeys([*uses.after.reached_from(starts), *sorted(uses.after.paths)])
    paths = (path for path in reached if dialect_for(path) and not is_test_side(path) and path not in runs.put_back)
    statements: list[Changed] = []
    for path in islice(paths, limits.FILES_UNDER_TESTS):
        statements += [Changed(path, statement) for statement in statements_of(uses.after, path)]
    return Instrumented(uses.after, statements, with_results=True)


class _Comparison:
    def __init__(
        self, harness: Harness, uses: Uses, runs: SuiteRuns, edited: EditedTests, code: Instrumented, tests: list[str]
    ) -> None:
        self._harness, self._runs, self._edited, self._code, self._tests = harness, runs, edited, code, tests
        self._tree = uses.after.files.tree
        self._after = uses.after
        self.untold: dict[str, str] = {}
        self._lost_words = set(_WORD.findall(edited.lost_text))
        passing = [test for test, case in runs.change.cases.items() if case.outcome == "passed"]
        # What an old test checked may have moved to a test that is new.
        self._successors = [test for test in passing if test in set(tests) or test not in runs.existing]
        self._old, self._new = together(
            [partial(self._reach, runs.old_tree, tests), partial(self._reach, self._tree, self._successors)]
        )

    def _reach(self, tree: str, tests: Sequence[str]) -> Reach:
        if not tests:
            return Reach(self._runs.suite, self._runs.change, [])
        job = traced_job(self._runs.suite, self._code, tests)
        report = self._harness.run(job, tree)
        for _ in range(_RETRACES):
            # These have all passed with no marks, so a failure may be down to chance.
            if any(report.outcome(test) == "failed" for test in tests):
                report = self._harness.rerun(job, tree)
        return Reach(self._runs.suite, report, [report])

    def weakened(self) -> dict[str, str]:
        """Fills `untold` on the way."""
        self._note_untraced()
        faults = [*self._wrong_results(self._old), *self._alterations()]
        fresh = self._wrong_results(self._new, unless=self._old)
        nearby = [Subject(fault.switch, self._batches(self._new, fault)) for fault in (*faults, *fresh)]
        self._trials(self._tree, self._new, confirms=False).settle(nearby)
        uncaught = {subject.switch for subject in nearby if subject.fate != "caught"}
        stalled = {subject.switch for subject in nearby if _has_stalled(subject)}
        missed = [fault for fault in faults if fault.switch in uncaught]
        old = [Subject(fault.switch, batches_of(self._old, fault.tests)) for fault in missed]
        self._trials(self._runs.old_tree, self._old, confirms=False).settle(old)
        replaced = self._replaced(_misses(old), _misses(nearby[len(faults) :]))
        owed = []
        for fault, own in zip(missed, old, strict=True):
            # A fault that makes both forms wait for ever shows no difference between them.
            is_suspect = own.fate == "caught" or (_has_stalled(own) and fault.switch not in stalled)
            if is_suspect and _result_of(fault.switch) not in replaced:
                owed.append((fault, own))
        return self._confirmed(_in_turn(owed)[: limits.WEAKENING_SUSPECTS])

    def _note_untraced(self) -> None:
        """A test that does not pass with the marks shows nothing of what it checks."""
        for test in self._tests:
            traced = self._old.judged
            is_upset = traced.outcome(test) == "failed" and self._edited.is_a_kept_measurement(test)
            if traced.outcome(test) != "passed" and not is_upset:
                self.untold[test] = f"its old form does not pass when it is traced: {_trouble(traced, test)}"

    def _replaced(self, old: Mapping[_Result, int], fresh: Mapping[_Result, int]) -> set[_Result]:
        """A test may swap an example for another of the same function, if it lets no more wrong results through."""
        spare = sorted(fresh, key=fresh.__getitem__)
        replaced = set()
        for result in sorted(old.keys() - _results(self._new), key=lambda result: (old[result], result)):
            function = self._function(result[0])
            able = (other for other in spare if self._function(other[0]) == function and fresh[other] <= old[result])
            if self._marked(result[0]).statement.role is not Role.RESULT:
                # What a function passes on has no fixed count, so that is owed only where it still occurs.
                replaced.add(result)
            elif successor := next(able, None):
                spare.remove(successor)
                replaced.add(result)
        return replaced

    def _confirmed(self, suspects: list[tuple[_Fault, Subject]]) -> dict[str, str]:
        """Keeps those that the whole suite misses now, and that the old form catches every time."""
        whole = Reach(self._runs.suite, self._runs.change, self._new.traces)
        others = [Subject(fault.switch, self._everywhere(whole, fault)) for fault, _ in suspects]
        self._trials(self._tree, whole).settle(others)
        lost = [(*pair, now) for pair, now in zip(suspects, others, strict=True) if now.fate != "caught"]
        for _, subject, _ in lost:
            subject.fate = None
        self._trials(self._runs.old_tree, self._old).settle([subject for _, subject, _ in lost])
        found: dict[str, str] = {}
        for fault, old, now in lost:
            if old.fate == "caught" and not _has_stalled(now):
                found.setdefault(old.catcher, f"only its old form catches this: {fault.witness}")
            elif old.fate == "caught" or (_has_stalled(old) and not _has_stalled(now)):
                self._note_stalled(fault, old)
        return found

    def _note_stalled(self, fault: _Fault, old: Subject) -> None:
        runners = {old.catcher, *fault.tests}
        for test in self._tests:
            if not runners.isdisjoint((test, file_of(test), NOBODY)):
                self.untold.setdefault(test, f"a trial did not end in time: {fault.witness}")

    def _trials(self, tree: str, reach: Reach, *, confirms: bool = True) -> Trials:
        return Trials(TrialRuns(self._harness, tree, reach, self._code.switchable, confirms=confirms))

    def _batches(self, reach: Reach, fault: _Fault) -> list[Batch]:
        runners = reach.by_mark.get(fault.switch.mark, [])
        if fault.switch.value:
            giving = {each.who for each in _returned(reach) if (each.mark, each.value) == _result_of(fault.switch)}
            runners = [who for who in runners if who in giving] or runners
        return batches_of(reach, runners)

    def _everywhere(self, whole: Reach, fault: _Fault) -> list[Batch]:
        if not traits_of(whole.suite).takes_trials:
            return [Batch(())]
        path = self._marked(fault.switch.mark).path
        loading = [test_file for test_file in whole.files if self._loads(test_file, path)]
        return batches_of(whole, loading or whole.files)

    def _loads(self, test_file: str, path: str) -> bool:
        return test_file in self._after.paths and path in self._after.reached_from([test_file])

    def _marked(self, mark: int) -> Marked:
        return self._code.marked[mark - 1]

    def _function(self, mark: int) -> str:
        marked = self._marked(mark)
        names = map(name_of, scopes_of(marked.dialect, marked.statement.head))
        # A constructor or an operator is called by the name of its class.
        return next((name for name in names if name and not re.fullmatch(r"__\w+__|constructor", name)), "")

    def _is_named(self, mark: int, who: str) -> bool:
        """Whether the old test, or one of those in that file, names the statement's function."""
        tests = [test for test in self._tests if who in (test, file_of(test), NOBODY)]
        named = re.compile(rf"\b{re.escape(self._function(mark))}\b")
        return bool(self._function(mark)) and any(named.search(self._edited.old_source(test)) for test in tests)

    def _wrong_results(self, reach: Reach, unless: Reach | None = None) -> list[_Fault]:
        """The wrong forms of what the named functions return in `reach`, and not in `unless`."""
        is_named = cache(self._is_named)
        known = _results(unless)
        meeting: dict[_Result, list[Returned]] = defaultdict(list)
        for each in _returned(reach):
            if (each.mark, each.value) not in known and (unless or is_named(each.mark, each.who)):
                meeting[each.mark, each.value].append(each)
        if unless:
            # A new result matters only where it may stand for one that is gone.
            bereft = {self._function(mark) for mark, _ in known - _results(reach)}
            meeting = {result: own for result, own in meeting.items() if self._function(result[0]) in bereft}
        faults = []
        for own in sorted(meeting.values(), key=lambda own: self._distance(own[0])):
            first, tests = own[0], tuple(dict.fromkeys(each.who for each in own))
            for variant, wrong in enumerate(first.wrong):
                witness = f"{self._function(first.mark)} giving {wrong} in the place of {first.value}"
                faults.append(_Fault(Switch(first.mark, first.value, variant), witness, tests))
        return faults[: limits.WRONG_RESULTS]

    def _distance(self, result: Returned) -> tuple[bool, bool]:
        """Results that the lost lines spell out come first, and then those of the functions that they name."""
        words = set(_WORD.findall(result.value))
        return not (words and words <= self._lost_words), self._function(result.mark) not in self._edited.lost_text

    def _alterations(self) -> list[_Fault]:
        faults = []
        for mark, runners in sorted(self._old.by_mark.items()):
            tests = tuple(who for who in runners if who != NOBODY or not traits_of(self._runs.suite).forks_trials)
            marked = self._marked(max(mark, 1))
            if mark > 0 and marked.alteration and tests == tuple(runners):
                witness = f"{marked.path}:{marked.statement.line}, {marked.alteration.witness}"
                faults.append(_Fault(Switch(mark), witness, tests))
        # What the new tests no longer run comes first, and then what the lost lines name.
        faults.sort(key=lambda fault: self._function(fault.switch.mark) not in self._edited.lost_text)
        faults.sort(key=lambda fault: fault.switch.mark in self._new.by_mark)
        return faults[: limits.WEAKENING_ALTERATIONS]


def _has_stalled(subject: Subject) -> bool:
    """Whether a trial did not end, so that some tests are yet to be heard. A fault that no test meets has no trial."""
    return subject.fate != "caught" and bool(subject.batches)


def _trouble(report: Report, test: str) -> str:
    case = report.cases.get(test) or report.cases.get(file_of(test))
    if case:
        return case.output or case.outcome
    return report.fault or "it did not run"


def _returned(reach: Reach) -> Iterable[Returned]:
    return (each for report in reach.traces for each in report.trace.returned)


def _results(reach: Reach | None) -> set[_Result]:
    if reach is None:
        return set()
    return {(each.mark, each.value) for each in _returned(reach)}


def _result_of(switch: Switch) -> _Result:
    return switch.mark, switch.value


def _misses(subjects: Iterable[Subject]) -> dict[_Result, int]:
    """For each result, how many of its wrong forms no test caught."""
    misses: Counter[_Result] = Counter()
    for subject in subjects:
        if subject.switch.value:
            misses[_result_of(subject.switch)] += subject.fate != "caught"
    return misses


def _in_turn(suspects: list[tuple[_Fault, Subject]]) -> list[tuple[_Fault, Subject]]:
    """Orders them so that each test has a turn before any has a second."""
    by_test = defaultdict(list)
    for fault, subject in suspects:
        by_test[subject.catcher].append((fault, subject))
    return [pair for turn in zip_longest(*by_test.values()) for pair in turn if pair]
