"""Finds the tests of the changed code that no suite started, and runs them where a suite can."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from telos.gate.testing.outcomes import Report
from telos.gate.testing.suite_runs import SuiteRuns
from telos.gate.testing.unstarted import Unstarted
from telos.languages.layout import home_of, is_sample, is_source, is_test_file
from telos.languages.registry import language_of, reader_for, traits_of
from telos.languages.sources import Sources
from telos.merkle_dag import limits
from telos.merkle_dag.paths import covers, matcher
from telos.merkle_dag.plan import Suite, file_of
from telos.verifier.project import Project, by_suite
from telos.workspace.threads import together

from .suites import SuiteJobs
from .uses import Uses


class _Survey:
    """Which test files ran in these reports, and which changed code each of the others is there to test."""

    def __init__(self, sources: Sources, code: Sequence[str], reports: Sequence[Report]) -> None:
        self._sources, self._code = sources, code
        self.working: set[str] = set()
        self.failures: dict[str, str] = {}
        # The files and folders that ran, or whose tests the runner's own settings leave out.
        self._accounted: set[str] = set()
        for report in reports:
            self._add(report)

    def _add(self, report: Report) -> None:
        self.working.update(filter(is_test_file, report.reads.files))
        self._accounted.update(report.collected)
        for test, case in report.cases.items():
            if case.outcome == "failed":
                self.failures.setdefault(file_of(test), case.output)
            else:
                self.working.add(file_of(test))

    def is_silent(self, path: str) -> bool:
        if path in self.working:
            return False
        has_failed = path in self.failures or posixpath.dirname(path) in self.failures
        return has_failed or not covers(self._accounted, path)

    def is_related(self, test_file: str) -> bool:
        return bool(self.nearest_code(test_file) or self.code_loaded_by(test_file))

    def nearest_code(self, test_file: str) -> str | None:
        """A changed file to which this test file is nearer than any that ran."""
        home = home_of(test_file)
        nearer = [other for other in self._homes[_kind(test_file)] if other.startswith(home)]
        own = (path for path in self._code if path.startswith(home) and _kind(path) == _kind(test_file))
        return next((path for path in own if not path.startswith(tuple(nearer))), None)

    def code_loaded_by(self, test_file: str) -> list[str]:
        return sorted(set(self._sources.reached_from([test_file])).intersection(self._code))

    def is_loaded_by_others(self, path: str) -> bool:
        return path in self._sources.reached_from(sorted(self.working & self._sources.paths))

    @cached_property
    def _homes(self) -> dict[str, set[str]]:
        homes = defaultdict(set)
        for path in self.working:
            homes[_kind(path)].add(home_of(path))
        return homes


def _kind(path: str) -> str:
    return language_of(path) or posixpath.splitext(path)[1]


def run_unstarted(
    project: Project,
    uses: Uses,
    code: Sequence[str],
    suites: list[Suite],
    results: list[SuiteRuns],
    others: list[Report],
) -> tuple[list[SuiteRuns], list[Unstarted]]:
    """The runs of the test files that could be run after all, and the files that could not.

    `code` is what changed, and `others` are the reports of the tasks' tests that no suite collects.
    """
    code = list(filter(is_source, code))
    if not code or not all(result.change.works for result in results):
        return [], []
    reports = [*(result.change for result in results), *others]
    survey = _Survey(uses.after, code, reports)
    candidates = _candidates(project, uses.after, suites, [result.suite for result in results], survey)
    related = list(filter(survey.is_related, candidates))
    never_started = [path for path in related if path not in survey.failures]
    tried = together(jobs.run for jobs in _jobs_for(project, uses, suites, never_started))
    useful = list(filter(_tells_something, tried))
    survey = _Survey(uses.after, code, [*reports, *(runs.change for runs in tried)])
    return useful, _still_silent(related, survey, [*results, *useful])


def _tells_something(runs: SuiteRuns) -> bool:
    return any(report.works for report in (runs.change, runs.listing, *runs.on_base))


def _still_silent(paths: list[str], survey: _Survey, results: list[SuiteRuns]) -> list[Unstarted]:
    # The change is blocked for what it broke, so those tests are not reported as silent too.
    broken = {file_of(test) for runs in results for test in _broken(runs)}
    silent = [path for path in paths if path not in survey.working and path not in broken]
    return list(filter(None, (_described(path, survey) for path in silent)))


def _candidates(
    project: Project, sources: Sources, suites: list[Suite], ran: list[Suite], survey: _Survey
) -> list[str]:
    is_excluded = matcher(project.policy.paths.excluded_tests)
    named = sorted(filter(is_test_file, sources.paths))
    silent = [path for path in named if survey.is_silent(path) and not is_sample(path) and not is_excluded(path)]
    # A suite whose `paths` do not take in the change is left out on purpose.
    idle = {path for index, own in by_suite(suites, silent).items() if suites[index] not in ran for path in own}
    return [path for path in silent if path not in idle and _defines_tests(sources, path)]


def _defines_tests(sources: Sources, path: str) -> bool:
    reader = reader_for(path)
    return reader is None or any(reader.tests(sources.root(path)))


def _jobs_for(project: Project, uses: Uses, suites: list[Suite], paths: Iterable[str]) -> list[SuiteJobs]:
    """Each project's tests run apart, since two projects often give their test modules the same names."""
    jobs = []
    for index, own in by_suite(suites, paths).items():
        by_home = defaultdict(list)
        for path in own:
            by_home[home_of(path)].append(path)
        if not traits_of(suites[index]).is_opaque:
            jobs += [
                SuiteJobs(project.harness, suites[index], uses, frozenset(), tuple(files)) for files in by_home.values()
            ]
    return jobs


def _broken(runs: SuiteRuns) -> list[str]:
    failed = (test for test, case in runs.change.cases.items() if case.outcome == "failed")
    return [test for test in failed if runs.outcome_on_base(test) == "passed"]


def _described(path: str, survey: _Survey) -> Unstarted | None:
    output = survey.failures.get(path, "")[-limits.FAILURE_CHARS :]
    if nearest := survey.nearest_code(path):
        return Unstarted(path, nearest, True, output)
    loaded = survey.code_loaded_by(path)
    untested = next((code for code in loaded if not survey.is_loaded_by_others(code)), None)
    if untested:
        return Unstarted(path, untested, True, output)
    if loaded and path not in survey.failures:
        return Unstarted(path, loaded[0], False)
    return None
