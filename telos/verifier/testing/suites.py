"""Runs one suite as often as the gate needs: on the change, with its old tests, and again for what is in doubt."""

from collections.abc import Mapping
from dataclasses import dataclass
from dataclasses import replace as with_fields
from functools import partial

from msgspec.structs import replace

from telos.gate.testing.failures import gist
from telos.gate.testing.outcomes import BAD, WHOLE_RUN, Case, Report
from telos.gate.testing.suite_runs import SuiteRuns
from telos.languages.layout import is_test_file, is_test_side
from telos.languages.marks import SHOWN
from telos.languages.protocol import Job
from telos.languages.registry import traits_of
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite, file_of
from telos.verifier.harness import Harness
from telos.workspace.threads import Background, together

from .old_form import OldForm, old_forms
from .uses import Observed, Uses

# More failures than this at once are not put down to chance.
_FLAKY_AT_MOST = 20


@dataclass(frozen=True)
class SuiteJobs:
    """One suite on one change. With a `scope`, those files are run in the place of what the suite collects."""

    harness: Harness
    suite: Suite
    uses: Uses
    # Files frozen by an earlier run. Their change starts from that form, and not from the base's.
    inherited: frozenset[str]
    scope: tuple[str, ...] = ()
    # Tests that fail on the base only when telos watches them, and so are judged unwatched.
    unwatched: frozenset[str] = frozenset()
    is_traced: bool = True

    @property
    def _base(self) -> str:
        return self.uses.before.files.tree

    @property
    def _tree(self) -> str:
        return self.uses.after.files.tree

    def run(self) -> SuiteRuns:
        runs = self._run_all()
        if self._is_upset(runs):
            # Tracing must not change the result.
            return with_fields(self, is_traced=False).run()
        if disturbed := self._disturbed(runs):
            return with_fields(self, unwatched=disturbed)._run_all()
        return runs

    def _run_all(self) -> SuiteRuns:
        describe = any(old and (is_test_side(p) or p in self.uses.data) for p, (old, _) in self.uses.changes.items())
        job = Job(
            self.suite, self.scope, describe=describe, watched=self._watched(), traced=self._traced(), is_followed=True
        )
        whole = Background(partial(self._run, job, self._tree))
        try:
            listing = self._listing()
            # Most of what the tests depend on is known already, so their old form need not wait for the run.
            early = self._run_old_forms([listing])
        finally:
            whole.wait()
        runs = SuiteRuns(self.suite, whole.result(), listing, scope=self.scope, inherited=self.inherited)
        runs.old_tree = self._add_old_form(runs, [listing, runs.change, *early.values()])
        self._run_on_base(runs)
        if not runs.change.fault:
            self._retry(runs)
        return runs

    def _traced(self) -> Mapping[str, str]:
        if self.is_traced and traits_of(self.suite).traces_in_memory:
            return self.uses.changed_code.traced
        return {}

    def _is_upset(self, runs: SuiteRuns) -> bool:
        """Whether the marks may have changed the result: a test fails with them, twice, and passes without them."""
        if _is_all_in_doubt(runs):
            return True
        suspects = _failing_only_with_marks(runs)
        if not suspects:
            return False
        plain = self._run(Job(self.suite, suspects[:_FLAKY_AT_MOST]), self._tree)
        mended = tuple(sorted(_passing(plain).intersection(suspects)))
        if not mended:
            return False
        again = self._run(Job(self.suite, mended, traced=self._traced()), self._tree)
        return any(again.outcome(test) == "failed" for test in mended)

    def _watched(self) -> tuple[str, ...]:
        """An opaque suite does not say which test files it starts, so those are watched too."""
        if traits_of(self.suite).is_opaque:
            return tuple(sorted({*self.uses.data, *filter(is_test_file, self.uses.after.paths)}))
        return self.uses.data

    def _run(self, job: Job, tree: str, *, afresh: bool = False) -> Report:
        run = self.harness.run
        if afresh:
            run = self.harness.rerun
        report = run(job, tree)
        spared = self.unwatched & report.cases.keys()
        if not spared:
            return report
        bare = run(with_fields(job, is_bare=True), tree)
        cases = {test: case for test, case in report.cases.items() if test not in spared}
        own = {test: case for test, case in bare.cases.items() if spared & {test, file_of(test)}}
        return replace(report, cases=cases | own, fault=report.fault or bare.fault)

    def _listing(self) -> Report:
        if not traits_of(self.suite).names_tests:
            return Report({self.suite.label: Case("listed")})
        job = Job(self.suite, self.scope, listing=True)
        listing = self._run(job, self._base)
        has_failed = not listing.cases or any(case.outcome in BAD for case in listing.cases.values())
        if has_failed and not listing.timed_out and traits_of(self.suite).lists_by_skipping:
            return self._run(Job(self.suite, self.scope), self._base)
        if listing.fault and not listing.timed_out:
            # Without the list, a test that vanishes goes unnoticed, so one mishap is not enough to do without it.
            listing = self._run(job, self._base, afresh=True)
        return listing

    def _run_old_forms(self, reports: list[Report]) -> dict[OldForm, Report]:
        """`reports` are the listing, and then whatever runs have ended."""
        listing = reports[0]
        if not (listing.cases or listing.fault or self.inherited):
            return {}
        forms = old_forms(self.uses, self.suite, Observed.of(reports), self.inherited)
        jobs = (partial(self._run, self._old_job(form), form.tree) for form in forms)
        return dict(zip(forms, together(jobs), strict=True))

    def _old_job(self, form: OldForm) -> Job:
        only = self.scope or tuple(sorted(form.only or ()))
        return Job(self.suite, only, describe=True, watched=self._watched())

    def _add_old_form(self, runs: SuiteRuns, reports: list[Report]) -> str:
        """Returns the tree of the old form that fared worst. A file that is put back may lead the tests to another."""
        tried: dict[OldForm, Report] = {}
        while not (results := self._run_old_forms(reports)).keys() <= tried.keys():
            tried |= results
            reports = [*reports, *results.values()]
        if not results:
            return self._tree
        form = min(results, key=lambda form: _passes(results[form]))
        runs.old_form, runs.restored = results[form], form.only
        runs.put_back, runs.support = form.put_back, form.support
        if not traits_of(self.suite).names_tests and self.uses.launch.files.intersection(form.put_back):
            dropped = set(runs.old_form.reads.files) - set(runs.change.reads.files)
            runs.dropped = tuple(sorted(path for path in dropped if is_test_file(path)))
        return form.tree

    def _run_on_base(self, runs: SuiteRuns) -> None:
        """Runs the tests in doubt there. One may fail only because it ran alone, so then the whole suite decides."""
        doubts = runs.doubts()
        needs_all = (
            not runs.change.works or WHOLE_RUN in doubts or (not traits_of(self.suite).names_tests and bool(doubts))
        )
        unseen = [test for test in doubts if not runs.seen_on_base(test)]
        if unseen and not needs_all:
            files = tuple(sorted(set(map(file_of, unseen))))
            runs.on_base = [self._run(Job(self.suite, files), self._base)]
            needs_all = any(runs.on_base[0].outcome(test) in ("failed", None) for test in unseen)
        if needs_all:
            runs.on_base = [self._run(Job(self.suite, self.scope), self._base)]

    def _disturbed(self, runs: SuiteRuns) -> frozenset[str]:
        """The tests that fail on the base, and that pass there without telos's instruments."""
        failing = [test for test in runs.existing if runs.outcome_on_base(test) == "failed"]
        if not failing or not traits_of(self.suite).is_instrumented:
            return frozenset()
        files = tuple(sorted(set(map(file_of, failing))))
        # The two runs differ in nothing else, so a test that fails for its order is not taken for one.
        jobs = (Job(self.suite, files, is_bare=is_bare) for is_bare in (True, False))
        bare = self.harness.run(next(jobs), self._base)
        mended = _passing(bare).intersection(failing)
        if not mended:
            return frozenset()
        watched = self.harness.run(next(jobs), self._base)
        return frozenset(test for test in mended if watched.outcome(test) == "failed")

    def _retry(self, runs: SuiteRuns) -> None:
        """Looks for flakiness, within fixed bounds: a failure on the base together with a pass on the change."""
        doubts = [test for test in runs.doubts() if test != WHOLE_RUN]
        for turn in range(limits.RETRIES_ON_BASE):
            doubts = [test for test in doubts if _may_be_flaky(runs, test, turn)]
            if not 0 < len(doubts) <= _FLAKY_AT_MOST:
                return
            waiting = [test for test in doubts if not runs.passed_again(test)]
            failing_now = [test for test in waiting if runs.change.outcome(test) == "failed"]
            failing_as_they_were = [test for test in waiting if test not in failing_now]
            together([
                partial(self._run_again, runs.on_base, doubts, self._base),
                partial(self._run_again, runs.retries, failing_now, self._tree),
                partial(self._run_again, runs.old_form_retries, failing_as_they_were, runs.old_tree),
            ])  # fmt: skip

    def _run_again(self, reports: list[Report], tests: list[str], tree: str) -> None:
        if tests:
            reports.append(self._run(Job(self.suite, tuple(tests)), tree, afresh=True))


def _is_all_in_doubt(runs: SuiteRuns) -> bool:
    """Whether something read the marks, or a run whose compiler was given them failed as a whole."""
    change = runs.change
    if not change.trace.is_from_memory or traits_of(runs.suite).is_instrumented:
        return False
    return SHOWN in change.trace.reached or bool(change.fault) or WHOLE_RUN in change.cases


def _failing_only_with_marks(runs: SuiteRuns) -> tuple[str, ...]:
    """The failed tests that met a mark, and that have not been seen to fail in a run which had none."""
    reached = {who for who, marks in runs.change.trace.reached.items() if max(marks) > 0}
    failed = {test: case for test, case in runs.change.cases.items() if case.outcome == "failed"}
    marked = [test for test, case in failed.items() if test in reached or "__telos__" in case.output]
    if runs.change.trace.is_from_memory and not traits_of(runs.suite).is_instrumented:
        # Marks may be credited to a whole file, and a compiler may refuse them before any has run.
        marked += sorted(failed.keys() - set(marked), key=lambda test: (file_of(test) not in reached, test))
    return tuple(test for test in marked if not any(report.outcome(test) == "failed" for report in runs.retries))


def _passing(report: Report) -> set[str]:
    """The tests that pass, and the ids under which their files would be reported if they did not load."""
    return {name for test, case in report.cases.items() if case.outcome == "passed" for name in (test, file_of(test))}


def _passes(report: Report) -> int:
    return sum(case.outcome == "passed" for case in report.cases.values())


def _may_be_flaky(runs: SuiteRuns, test: str, turn: int) -> bool:
    """Whether another try could still change what the test is taken for."""
    seen, has_passed = set(runs.seen_on_base(test)), runs.passed_again(test)
    has_failed = "failed" in (runs.change.outcome(test), runs.as_it_was(test))
    if not has_failed or not seen or (has_passed and "failed" in seen):
        return False
    if "passed" not in seen:
        return turn < limits.RETRIES_ON_CHANGE and _fails_differently(runs, test)
    return turn < limits.RETRIES_ON_CHANGE or has_passed or "failed" in seen


def _fails_differently(runs: SuiteRuns, test: str) -> bool:
    if runs.change.outcome(test) != "failed":
        return bool(runs.on_base) and runs.on_base[0].outcome(test) == "failed"
    cases = [report.cases.get(test) for report in (runs.change, *runs.on_base[:1], runs.listing)]
    failures = [case for case in cases if case and case.outcome == "failed"]
    return len(failures) > 1 and gist(failures[0].output) != gist(failures[1].output)


def merged_cases(reports: list[Report]) -> Mapping[str, Case]:
    """All cases. Where two suites report one test, a pass does not hide a failure."""
    cases: dict[str, Case] = {}
    for report in reports:
        cases |= {
            test: case for test, case in report.cases.items() if test not in cases or cases[test].outcome not in BAD
        }
    return cases
