"""Gathers all that the gate is told about what the tests pin."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from telos.gate.screens import masked
from telos.gate.testing.outcomes import Report
from telos.gate.testing.pinning import Pinning, Tailored, Unloaded
from telos.gate.testing.suite_runs import SuiteRuns
from telos.gate.verdict import Lines, Unpinned
from telos.languages.instrumenting import Marked
from telos.languages.layout import is_source
from telos.languages.protocol import Job
from telos.languages.registry import language_of, reader_for, traits_of
from telos.languages.statements import name_of, scopes_of
from telos.languages.syntax import text_of
from telos.merkle_dag.hashing import digest
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.plan import Suite, file_of
from telos.verifier.project import Project
from telos.verifier.testing.uses import Observed, Uses
from telos.workspace.threads import Background, together

from .reading_list import ReadingList
from .tailoring import Tailoring
from .tracing import Reach, can_reach, reach_of, traced_job
from .unasked import unasked_statements
from .weakening import weakened_tests


class Pinner:
    """Starts at once the traces that need a run of their own, so that they go beside the verdict's runs."""

    def __init__(self, project: Project, uses: Uses, suites: Sequence[Suite]) -> None:
        self._project, self._uses = project, uses
        self._code, self._tree = uses.changed_code, uses.after.files.tree
        apart = [suite for suite in suites if can_reach(suite, self._code) and not traits_of(suite).traces_in_memory]
        jobs = [traced_job(suite, self._code) for suite in apart]
        self._early = [Background(partial(project.harness.run, job, self._tree)) for job in jobs]

    def wait(self) -> None:
        for background in self._early:
            background.wait()

    def pinning(self, results: Sequence[SuiteRuns], others: Sequence[tuple[Job, Report]], code: list[str]) -> Pinning:
        """`others` are the runs of tests that no suite collects, and `code` the changed files that are not tests.

        Each of the `results` is told which of its tests are weakened.
        """
        key = digest("cache", [self._tree, self._uses.changes, [job for job, _ in others], [r.suite for r in results]])
        if key not in self._project.pinnings:
            searches = [partial(weakened_tests, self._project.harness, self._uses, runs) for runs in results]
            weakenings = Background(partial(together, searches))
            try:
                pinning = self._pinning(results, others, code)
            finally:
                weakenings.wait()
            self._project.pinnings[key] = pinning, weakenings.result()
        pinning, found = self._project.pinnings[key]
        for runs, weakening in zip(results, found, strict=True):
            runs.weakening = weakening
        return pinning

    def _pinning(self, results: Sequence[SuiteRuns], others: Sequence[tuple[Job, Report]], code: list[str]) -> Pinning:
        uses = self._uses
        judged = [*((Job(runs.suite, runs.scope), runs.change) for runs in results), *others]
        statements = self._statements(code, Observed.of([report for _, report in judged]))
        reading = ReadingList(self._project, uses.after, self._code, self._reaches(judged, statements), statements)
        unpinned = list(reading.unpinned())
        counted = {each.mark for each in reading.counted}
        if self._project.policy.proof.seconds != 0:
            unasked = [pair for runs in results for pair in unasked_statements(self._project.harness, uses, runs, code)]
            unpinned = _merged(unpinned, unasked)
            counted.update(marked.mark for marked, _ in unasked)
        changed = len(counted)
        return Pinning(
            Lines(changed, changed - len(unpinned), tuple(_screened(entry) for _, entry in unpinned)),
            sources={entry: _source(marked) for marked, entry in unpinned if _could_be_pinned(marked, entry)},
            tailored=self._tailored(results, judged, _maybe_run(statements, unpinned), code),
            unloaded=list(self._unloaded(unpinned, [report for _, report in judged])),
            unread=[path for path in code if _is_unread(uses, path)],
        )

    def _tailored(
        self,
        results: Sequence[SuiteRuns],
        judged: Sequence[tuple[Job, Report]],
        statements: list[Marked],
        code: list[str],
    ) -> list[Tailored]:
        test_files = list(dict.fromkeys(path for job, report in judged for path in Reach(job.suite, report, []).files))
        tailoring = Tailoring(self._uses, test_files, {test for runs in results for test in runs.existing})
        in_known_languages = [path for path in code if language_of(path) and path in self._uses.after.paths]
        return [*tailoring.of(statements), *tailoring.imports_of(in_known_languages)]

    def _reaches(self, judged: Sequence[tuple[Job, Report]], statements: list[Marked]) -> list[Reach]:
        if not statements:
            return []
        able = [(job, report) for job, report in judged if can_reach(job.suite, self._code)]
        return together(partial(reach_of, self._project.harness, self._tree, self._code, *pair) for pair in able)

    def _statements(self, code: Sequence[str], observed: Observed) -> list[Marked]:
        """The changed statements, without those of the tests that live among the code."""
        paths = set(code)
        own = [marked for marked in self._code.marked if marked.path in paths]
        return [marked for marked in own if marked.path not in observed.with_tests or not self._is_in_a_test(marked)]

    def _is_in_a_test(self, marked: Marked) -> bool:
        reader = reader_for(marked.path)
        assert reader
        start = marked.statement.head.start_byte
        tests = reader.tests(self._uses.after.root(marked.path))
        return any(test.node.start_byte <= start < test.node.end_byte for test in tests)

    def _unloaded(self, unpinned: Sequence[tuple[Marked, Unpinned]], reports: list[Report]) -> Iterator[Unloaded]:
        is_excluded = matcher(self._project.policy.paths.excluded_tests)
        loaded = {file_of(test) for report in reports for test in report.cases if test != file_of(test)}
        cases = {test: case for report in reports for test, case in report.cases.items() if case.outcome == "failed"}
        unrun = [(marked, entry) for marked, entry in unpinned if entry.state == "not_run"]
        for path in sorted((cases.keys() & self._uses.after.paths) - loaded):
            entry = next((entry for marked, entry in unrun if self._imports(path, marked)), None)
            if entry and not is_excluded(path):
                yield Unloaded(path, entry, cases[path].output)

    def _imports(self, test_file: str, marked: Marked) -> bool:
        """A package's first file imports nearly everything, so through one only what the test names counts."""
        sources = self._uses.after
        if marked.path in sources.imported_by(test_file):
            return True
        names = [name_of(scope) for scope in scopes_of(marked.dialect, marked.statement.head)[-1:]]
        is_named = any(re.search(rf"\b{re.escape(name)}\b", sources.files.text(test_file)) for name in names if name)
        return is_named and marked.path in sources.reached_from([test_file])


def _merged(*lists: Sequence[tuple[Marked, Unpinned]]) -> list[tuple[Marked, Unpinned]]:
    """A statement keeps its first entry."""
    by_mark = {marked.mark: (marked, entry) for own in reversed(lists) for marked, entry in own}
    return sorted(by_mark.values(), key=lambda pair: (pair[0].path, pair[0].statement.head.start_byte))


def _maybe_run(statements: list[Marked], unpinned: Sequence[tuple[Marked, Unpinned]]) -> list[Marked]:
    """A statement that no test runs cannot be what makes one pass."""
    unrun = {marked.mark for marked, entry in unpinned if entry.state == "not_run"}
    return [marked for marked in statements if marked.mark not in unrun]


def _is_unread(uses: Uses, path: str) -> bool:
    """Whether it is code in a language whose statements telos cannot read."""
    return is_source(path) and not language_of(path) and path in uses.after.paths and not path.endswith(".pyi")


def _could_be_pinned(marked: Marked, entry: Unpinned) -> bool:
    """In a language with no alterations, a test that runs a statement is all that can be asked for."""
    return entry.state == "not_run" or marked.dialect.switches is not None


def _source(marked: Marked) -> str:
    return text_of(marked.statement.head).replace("\r\n", "\n")


def _screened(entry: Unpinned) -> Unpinned:
    """A witness quotes code, which may hold a secret."""
    return Unpinned(entry.path, entry.line, entry.state, masked(entry.witness), entry.last_line)
