"""While a long suite runs, looks for a regression among the tests near the change. It can only ever say no."""

import posixpath
import threading
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from telos.gate.testing.outcomes import Report
from telos.languages.layout import is_test_file
from telos.languages.protocol import Job
from telos.languages.registry import runner_for
from telos.languages.statements import name_of, scopes_of
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite, file_of
from telos.verifier.harness import Harness
from telos.workspace.threads import Background, together

from .uses import Uses

# The test files that are tried, and how long each is given.
_FILES = 3
_FILE_SECONDS = 6
# After this many failures that turn out not to be regressions, the rest is left to the whole run.
_SUSPECTS = 3


class Scout:
    """`found` is told of a test that passes on the base and fails with the change, and of its failure."""

    def __init__(self, harness: Harness, suite: Suite, uses: Uses, found: Callable[[str, str], None]) -> None:
        self._harness, self._suite, self._uses, self._found = harness.aside(), suite, uses, found
        self._suspects: SimpleQueue[str] = SimpleQueue()
        self._lock = threading.Lock()
        self._seen: set[str] = set()

    def start(self) -> None:
        Background(self._try_nearby)
        Background(self._confirm_in_turn)

    def stop(self) -> None:
        self._harness.cancelled.set()
        self._suspects.put("")

    def suspect(self, test: str) -> None:
        """One test of a file is enough to look at."""
        with self._lock:
            if len(self._seen) < _SUSPECTS and file_of(test) not in self._seen:
                self._seen.add(file_of(test))
                self._suspects.put(test)

    def _try_nearby(self) -> None:
        for path in _nearby(self._uses, self._suite)[:_FILES]:
            job = Job(self._suite, (path,), seconds=_FILE_SECONDS, stops_early=True)
            cases = self._run(job, self._uses.after.files.tree).cases
            if failed := [test for test, case in cases.items() if case.outcome == "failed"]:
                self.suspect(failed[0])
                return

    def _confirm_in_turn(self) -> None:
        while test := self._suspects.get():
            if failure := self._sure_failure(test):
                self._found(test, failure)
                return

    def _sure_failure(self, test: str) -> str:
        """It must fail as often as the gate would try it, and once with every other test file loaded."""
        base, tree = self._uses.before.files.tree, self._uses.after.files.tree
        alone = Job(self._suite, (test,), is_bare=True)
        jobs = [(alone, base), (Job(self._suite, (test,), loads_all=True), tree)]
        jobs += [(alone, tree)] * (limits.RETRIES_ON_CHANGE - 1)
        on_base, *on_change = together(partial(self._run, *pair) for pair in jobs)
        has_passed = on_base.outcome(test) == "passed" or (test == file_of(test) and _all_pass(on_base))
        if has_passed and all(report.outcome(test) == "failed" for report in on_change):
            return on_change[0].cases[test].output or "it failed"
        return ""

    def _run(self, job: Job, tree: str) -> Report:
        if self._harness.cancelled.is_set():
            return Report()
        return self._harness.rerun(job, tree)


def _all_pass(report: Report) -> bool:
    return report.works and all(case.outcome != "failed" for case in report.cases.values())


def _nearby(uses: Uses, suite: Suite) -> list[str]:
    """The old test files that name a changed function or file. Those that do both come first."""
    scopes = (scope for each in uses.changed_code.marked for scope in scopes_of(each.dialect, each.statement.head))
    functions = {name for name in map(name_of, scopes) if name and not name.startswith("__")}
    stems = {posixpath.splitext(posixpath.basename(path))[0] for path in uses.code_paths}
    mentions = uses.before.mentions({*functions, *stems})
    is_own = runner_for(suite).owns
    files = {path for own in mentions.values() for path in own if is_test_file(path) and is_own(path)}
    files.update(path for path in uses.before.paths if is_test_file(path) and _is_named_after(path, stems))

    def distance(path: str) -> tuple[int, str]:
        signs = [any(path in mentions[word] for word in words) for words in (functions, stems)]
        return -(2 * signs[0] + signs[1] + 2 * _is_named_after(path, stems)), path

    return sorted(files & uses.after.paths, key=distance)


def _is_named_after(test_file: str, stems: set[str]) -> bool:
    name = posixpath.basename(test_file).partition(".")[0]
    return name.removeprefix("test_").removesuffix("_test") in stems
