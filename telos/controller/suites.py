"""Runs one suite as often as the gate needs: once in the usual case, and again only for what is in doubt."""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from telos.gate.amendments import leaf_of
from telos.gate.existing import SuiteRuns
from telos.gate.layout import could_be_test_data, is_test_file, is_test_side
from telos.gate.outcomes import WHOLE_RUN, Case, Report
from telos.gate.requests import Edit
from telos.gate.restoration import CODE, accomplices, restoration
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite, file_of
from telos.workspace.objects import Changes, Item, Objects
from telos.workspace.runners.protocol import Job
from telos.workspace.site import Site
from telos.workspace.threads import Background, together

# More failures than this at once are not put down to chance.
_FLAKY_AT_MOST = 20
# As many as fit on one command line.
_DATA_NAMES = 2000


def edit_of(objects: Objects, old: Item | None, new: Item | None) -> Edit:
    before, after = (objects.text(item) if item else None for item in (old, new))
    return Edit(before, after, (old.mode if old else "", new.mode if new else ""))


@dataclass(frozen=True)
class Trial:
    """`changes` lead from `base` to `tree`, except that an `inherited` file starts from its frozen form."""

    site: Site
    suite: Suite
    base: str
    tree: str
    changes: Changes
    inherited: frozenset[str]

    def run(self) -> SuiteRuns:
        lab, suite = self.site.lab, self.suite
        describe = any(old and (is_test_side(path) or path in self._data) for path, (old, _) in self.changes.items())
        whole = Background(partial(lab.run, Job(suite, describe=describe), self.tree))
        try:
            is_listed = suite.runner != "command"
            listing = (
                lab.run(Job(suite, listing=True), self.base) if is_listed else Report({suite.label: Case("listed")})
            )
            runs = SuiteRuns(suite, Report(), listing, inherited=self.inherited)
            old_tree = self._run_old_form(runs)
        finally:
            whole.wait()
        runs.change = whole.result()
        self._resolve_doubts(runs, old_tree)
        return runs

    def _run_old_form(self, runs: SuiteRuns) -> str:
        objects = self.site.objects
        collected = {file_of(test) for test in runs.listing.cases if leaf_of(test).lower().startswith("test")}
        own = {
            path: pair
            for path, pair in self.changes.items()
            if (is_test_side(path) or path in collected or path in self.inherited or path in self._data)
            and self._is_near(path)
        }
        has_old = any(old for old, _ in own.values())
        if not own or not (has_old or collected or any(map(is_test_side, objects.listing(self.base)))):
            return self.tree
        plan = restoration(
            {path: edit_of(objects, *pair) for path, pair in own.items()},
            lambda path: path in collected or is_test_file(path),
            self._is_module,
        )
        tests = {*plan.tests, *(self.inherited & own.keys())}
        code = {p: edit_of(objects, *pair) for p, pair in self.changes.items() if p.endswith(CODE) and p not in own}
        support = (*plan.support, *filter(self._is_imported, plan.tests), *accomplices(code, own))
        if not tests and not support:
            return self.tree
        tree = objects.edited(self.tree, {path: old for path, (old, _) in own.items()})
        runs.support, runs.restored = support, None if support else frozenset(tests)
        runs.old_form = self.site.lab.run(Job(self.suite, tuple(sorted(runs.restored or ())), describe=True), tree)
        return tree

    @cached_property
    def _data(self) -> frozenset[str]:
        """The edited data files outside the tests' folders that the base's tests name, and its other code does not."""
        names = {p: posixpath.basename(p) for p, (old, _) in self.changes.items() if old and could_be_test_data(p)}
        patterns = [word for name in sorted(set(names.values()))[:_DATA_NAMES] for word in ("-e", name)]
        if not patterns:
            return frozenset()
        globs = [f"*{ending}" for ending in CODE]
        found = self.site.git.maybe("grep", "-z", "-o", "-w", "-F", *patterns, self.base, "--", *globs) or ""
        readers = defaultdict(set)
        for row in found.splitlines():
            path, _, name = row.removeprefix(self.base + ":").partition("\0")
            readers[name.rpartition("\0")[2]].add(is_test_side(path))
        return frozenset(path for path, name in names.items() if readers[name] == {True})

    def _is_near(self, path: str) -> bool:
        """A suite in a folder of its own cannot depend on another folder's test files."""
        return (
            not is_test_file(path)
            or self.suite.cwd in ("", ".")
            or path.startswith(self.suite.cwd.removesuffix("/") + "/")
        )

    def _is_module(self, name: str) -> bool:
        pattern = re.compile(rf"(^|/){re.escape(name)}(\.\w+$|/)")
        paths = self.site.objects.listing(self.base)
        return name in sys.stdlib_module_names or any(
            name in p and pattern.search(p) and not is_test_side(p) for p in paths
        )

    def _is_imported(self, path: str) -> bool:
        """Whether other tests build on this test file."""
        stem = re.escape(posixpath.basename(path).rpartition(".")[0]).replace("\\-", "-")
        if path.endswith(".go"):
            return True
        pattern = rf"(import|from|require).*[ ./'\"]{stem}([ .,'\"]|$)"
        top = path.split("/")[0] if "/" in path else "."
        found = self.site.git.maybe("grep", "-l", "-E", "-e", pattern, self.base, "--", top) or ""
        return any(is_test_side(row.removeprefix(self.base + ":")) for row in found.splitlines())

    def _resolve_doubts(self, runs: SuiteRuns, old_tree: str) -> None:
        lab, everything = self.site.lab, Job(self.suite)
        doubts = runs.doubts()
        if not runs.change.works or WHOLE_RUN in doubts or (self.suite.runner == "command" and doubts):
            runs.on_base.append(lab.run(everything, self.base))
        elif unseen := tuple(test for test in doubts if not runs.seen_on_base(test)):
            # A test may fail there only because it ran alone, so one that failed runs with the rest of its file.
            # Unless it then fails in the same way, the whole suite decides.
            failed = {test for test in unseen if "failed" in (runs.change.outcome(test), runs.as_it_was(test))}
            selectors = {file_of(test) if test in failed else test for test in unseen}
            runs.on_base.append(lab.run(Job(self.suite, tuple(sorted(selectors))), self.base))
            if any(_fails_differently(runs, test) for test in unseen):
                runs.on_base[:] = [lab.run(everything, self.base)]
        if not runs.change.fault:
            self._retry(runs, old_tree, [test for test in doubts if test != WHOLE_RUN])

    def _retry(self, runs: SuiteRuns, old_tree: str, doubts: list[str]) -> None:
        """Looks for flakiness, within fixed bounds: a failure on the base together with a pass on the change."""

        def is_open(test: str, turn: int) -> bool:
            seen, passed = set(runs.seen_on_base(test)), runs.passed_again(test)
            if (
                "failed" not in (runs.change.outcome(test), runs.as_it_was(test))
                or not seen
                or (passed and "failed" in seen)
            ):
                return False
            if "passed" not in seen:
                return turn < limits.RETRIES_ON_CHANGE and _fails_differently(runs, test)
            return turn < limits.RETRIES_ON_CHANGE or passed or "failed" in seen

        for turn in range(limits.RETRIES_ON_BASE):
            doubts = [test for test in doubts if is_open(test, turn)]
            if not 0 < len(doubts) <= _FLAKY_AT_MOST:
                return
            waiting = [test for test in doubts if not runs.passed_again(test)]
            current = [test for test in waiting if runs.change.outcome(test) == "failed"]
            rounds = [
                (reports, Job(self.suite, tuple(tests)), tree)
                for reports, tests, tree in (
                    (runs.on_base, doubts, self.base),
                    (runs.retries, current, self.tree),
                    (runs.old_form_retries, [test for test in waiting if test not in current], old_tree),
                )
                if tests
            ]
            results = together(partial(self.site.lab.rerun, job, tree) for _, job, tree in rounds)
            for (reports, _, _), report in zip(rounds, results, strict=True):
                reports.append(report)


def _fails_differently(runs: SuiteRuns, test: str) -> bool:
    cases = [report.cases.get(test) for report in (runs.change, *runs.on_base[:1], runs.listing)]
    failures = [case for case in cases if case and case.outcome == "failed"]
    if runs.change.outcome(test) != "failed":
        return bool(runs.on_base) and runs.on_base[0].outcome(test) == "failed"
    return len(failures) > 1 and _gist(failures[0].output) != _gist(failures[1].output)


def _gist(output: str) -> list[str]:
    """A failure's own lines, without the addresses, line numbers and temporary names that vary."""
    lines = [line for line in output.splitlines() if line.startswith("E ")] or output.splitlines()[-3:]
    return [re.sub(r"0x[0-9a-f]+|:\d+|/tmp/\S+|\d+\.\d+", "", line) for line in lines]


def merged_cases(reports: list[Report]) -> Mapping[str, Case]:
    """All cases. Where two suites report one test, a pass does not hide a failure."""
    cases: dict[str, Case] = {}
    for report in reports:
        cases |= {
            t: c for t, c in report.cases.items() if t not in cases or cases[t].outcome not in ("failed", "suspect")
        }
    return cases
