"""Settles a task: hashes the candidate, runs its tests in the sandbox, and signs the result into the ledger."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from functools import cached_property, partial
from itertools import starmap

from msgspec.structs import replace

from telos.controller.before import confirmed, patience
from telos.gate.audit import tree_findings
from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.facts import Facts
from telos.gate.ledger.events import Failed, Settled
from telos.gate.requests import screen_findings
from telos.gate.review.judgment import Call
from telos.gate.review.rules import PlanTests, proof_faults
from telos.gate.testing.existing import compare
from telos.gate.testing.outcomes import Case, Report, selected
from telos.gate.testing.proof import CHECK, picked_cases, task_findings
from telos.gate.verdict import Finding
from telos.languages.outlines import asserts_something
from telos.languages.protocol import Job
from telos.languages.sources import Sources
from telos.merkle_dag import limits
from telos.merkle_dag.paths import covers, matcher
from telos.merkle_dag.plan import Node, Task
from telos.merkle_dag.tree import SYMLINK, Artifact
from telos.proposal.plans import tests_of
from telos.verifier.checks import run_checks
from telos.verifier.project import by_suite
from telos.verifier.testing.gather import lender, tested
from telos.verifier.testing.skips import with_skips_traced
from telos.verifier.testing.suites import merged_cases
from telos.workspace.git.objects import Item
from telos.workspace.git.screening import screened
from telos.workspace.threads import Background, together

from .lint import is_linted
from .plan_build import Log, PlanBuild

# Of the tests that failed before the work, the ledger names this many.
_NAMED = 3


@dataclass(frozen=True)
class Output:
    """What a worker left. With `refusal` it left nothing to test."""

    worker: str
    changes: Mapping[str, Item | None] = field(default_factory=dict)
    dropped: Sequence[str] = ()
    calls: Sequence[Call] = ()
    refusal: Finding | None = None


@dataclass(frozen=True)
class _Results:
    """The reports of a task's own tests, each with its job, and the outcome of its check."""

    shown: list[tuple[Job, Report]]
    hidden: list[tuple[Job, Report]]
    check: Case | None


def _cases(reports: list[tuple[Job, Report]]) -> Mapping[str, Case]:
    return merged_cases([report for _, report in reports])


def held_out_failure(task: Task) -> Finding:
    return Finding(Code.TEST_FAILED, "a held-out test does not pass", "meet the requirements in general", task.id)


class TaskBuild:
    """Builds one task on top of its parents' work. Its tests run on that tree at once, while the worker works."""

    def __init__(self, plan_build: PlanBuild, node: Node) -> None:
        self.plan_build = plan_build
        self.node = node
        self.task = node.task
        self.project = plan_build.run.project
        self.tree = plan_build.tree_for(node.task)
        self._before: Background[_Results] | None = None
        if self.task.proof == "new":
            self._before = Background(partial(self._run, self.tree, limits.PATIENCE_SECONDS))
        # The results before the work, once finished work has shown which timeouts and crashes were the tests' own.
        self._confirmed: _Results | None = None

    def wait(self) -> None:
        if self._before:
            self._before.wait()

    def _run(self, tree: str, seconds: int | None = None) -> _Results:
        harness = self.project.harness
        task = self.task
        suites = self.project.suites(tree, [self.plan_build.plan])
        shown = [Job(suites[n], tuple(own), seconds=seconds) for n, own in by_suite(suites, task.tests).items()]
        files = self.plan_build.hidden_files(task)
        hidden = [
            Job(suites[n], tuple(own), hidden=files, seconds=seconds)
            for n, own in by_suite(suites, task.held_out).items()
        ]
        jobs = [*shown, *hidden]
        reports = list(zip(jobs, together(partial(harness.run, job, tree) for job in jobs), strict=True))
        return _Results(reports[: len(shown)], reports[len(shown) :], self._check(tree, seconds))

    def _check(self, tree: str, seconds: int | None = None) -> Case | None:
        if not self.task.check:
            return None
        suite = lender(self.project.suites(tree, [self.plan_build.plan]))
        return run_checks(self.project.harness, tree, suite, [self.task.check], seconds)[self.task.check]

    def _results_before(self) -> _Results:
        if self._before is None:
            return _Results([], [], None)
        return self._confirmed or self._before.result()

    def _confirm(self, tree: str, after: _Results) -> None:
        """`tree` passes the tests. What broke down before the work is tried again, now that its time is known."""
        before = self._results_before()
        harness = self.project.harness
        passing = [test for test, case in _cases(after.shown + after.hidden).items() if case.outcome == "passed"]

        def again(job: Job, report: Report) -> tuple[Job, Report]:
            own = [test for tests in selected(passing, job.only).values() for test in tests if self._asserts(test)]
            return job, confirmed(harness, job, report, (self.tree, tree), own)

        check = before.check
        if check and check.broke_down:
            harness.forget_failed_setups()
            check = self._check(self.tree, patience(partial(self._check, tree)))
        self._confirmed = _Results([*starmap(again, before.shown)], [*starmap(again, before.hidden)], check)

    @cached_property
    def _sources(self) -> PlanTests:
        return tests_of(self.project.objects, self.plan_build.run.start, self.plan_build.plan.files, [self.task])

    def _asserts(self, test: str) -> bool:
        """A test that checks nothing still fails before the work, just by importing what is not there."""
        path, _, name = test.partition("::")
        files = {
            p: text for own in self._sources.files.values() for p, text in own.items() if covers({path, path + "/"}, p)
        }
        return not files or any(asserts_something(p, text, name) for p, text in files.items())

    def vacuous(self) -> list[Finding]:
        """The reasons why this task's tests could not prove any work, if there are any."""
        if self._before is None:
            return []
        if faults := [Finding(*fault, task=self.task.id) for fault in proof_faults(self.task, self._sources)]:
            return faults
        if self._failed_before():
            return []
        before = self._results_before()
        cause = "its tests match no test that a suite runs"
        if _cases(before.shown + before.hidden) or before.check:
            cause = "its tests already pass before the work, or those that fail there assert nothing"
        remedy = 'give it a test that fails without the work, or set `proof = "preserve"`'
        return [Finding(Code.VACUOUS_TEST, cause, remedy, self.task.id)]

    def _failed_before(self) -> list[str]:
        """Until there is finished work to compare with, a run that broke down is taken to have failed."""
        before = self._results_before()
        failed = []
        for job, report in before.shown + before.hidden:
            for own in picked_cases(report.cases, job.only).values():
                failed += [test for test, case in own.items() if case.outcome in ("failed", "skipped")]
            if report.fault and self._confirmed is None:
                failed += job.only
        failed = list(filter(self._asserts, failed))
        if before.check and before.check.outcome != "passed":
            failed.append(CHECK)
        return failed

    def formatted(self, output: Output) -> Output:
        """The work as the project's formatter leaves it."""
        run = self.plan_build.run
        if output.refusal or not is_linted(run):
            return output
        objects = self.project.objects
        taken = self._allowed(output.changes)
        tree = objects.edited(self.tree, taken)
        rewritten = objects.changes(tree, run.linting.formatted(self.tree, tree, taken))
        return with_fields(output, changes={**output.changes, **{path: new for path, (_, new) in rewritten.items()}})

    def submit(self, output: Output, record: Callable[[Settled | Failed], None]) -> list[Finding]:
        """Tests the attempt, has it recorded as settled or failed, and returns why it failed."""
        objects = self.project.objects
        run = self.plan_build.run
        taken = self._allowed(output.changes)
        tree = objects.edited(self.tree, taken)
        changes = objects.changes(self.tree, tree)
        leaks = [f for f in screen_findings(run.people, screened(objects, changes)) if f.code == Code.SECRET_FOUND]
        artifacts = tuple(Artifact(p, objects.entry(old), objects.entry(new)) for p, (old, new) in changes.items())
        if output.refusal:
            misplaced = [output.refusal]
        else:
            misplaced = [*leaks, *self._misplaced(tree, artifacts)]
        findings = misplaced or self._failures(tree)
        if not findings and not artifacts:
            findings = [Finding(Code.TEST_FAILED, "the worker changed none of the task's paths", "do the work")]
        findings = [replace(finding, task=self.task.id) for finding in findings]
        if findings:
            dropped = (*output.dropped, *(path for path in output.changes if path not in taken))
            if misplaced:
                artifacts = ()
            log = Log(tuple(findings), artifacts, dropped)
            event: Settled | Failed = self.plan_build.failure(self.node, output.worker, log, output.calls)
        else:
            failed = tuple(self._failed_before()[:_NAMED])
            event = Settled(self.task.id, self.node.effective, output.worker, artifacts, failed, tuple(output.calls))
        record(event)
        return findings

    def _allowed(self, changes: Mapping[str, Item | None]) -> dict[str, Item | None]:
        """The changes to paths that the task declares and may write."""
        declared = set(self.task.writes)
        is_off_limits = matcher(self.plan_build.run.history.opened.protected)
        return {
            path: item
            for path, item in changes.items()
            if covers(declared, path) and not self.plan_build.is_untouchable(path) and not is_off_limits(path)
        }

    def _misplaced(self, tree: str, artifacts: Sequence[Artifact]) -> Iterator[Finding]:
        for artifact in artifacts:
            # A file that takes a folder's place removes what was in it.
            if not covers(self.task.writes, artifact.path) or self.plan_build.is_untouchable(artifact.path):
                yield Finding(
                    Code.UNDECLARED_CHANGE, "the work displaces this file", "leave it in place", path=artifact.path
                )
        if any(artifact.after and artifact.after.mode == SYMLINK for artifact in artifacts):
            yield from tree_findings(Facts({a.path: a for a in artifacts}, links=self.project.objects.links(tree)))

    def _failures(self, tree: str) -> list[Finding]:
        task = self.task
        if not (task.tests or task.held_out or task.check):
            return list(self._regressions(tree))
        after = self._run(tree)
        for _, report in after.shown:
            if report.fault:
                self._require_a_working_suite()
                message = f"its tests gave no result: {report.fault}"
                output = report.output[-limits.FAILURE_CHARS :]
                return [Finding(Code.TEST_FAILED, message, "mend the code", output=output)]
        shown = self._traced(tree, after.shown, task.tests)
        if findings := [*task_findings(task, task.tests, shown, after.check), *self._tampering(after)]:
            return findings
        hidden = self._traced(tree, after.hidden, task.held_out)
        if any(task_findings(replace(task, check=()), task.held_out, hidden, None)):
            return [held_out_failure(task)]
        self._confirm(tree, after)
        return self.vacuous()

    def _traced(
        self, tree: str, reports: list[tuple[Job, Report]], selectors: Sequence[str]
    ) -> dict[str, dict[str, Case]]:
        """The cases of each selector. A test whose skip rests on what the task writes does not count as marked."""
        objects = self.project.objects
        traced = []
        is_written = partial(covers, set(self.task.writes))
        for job, report in reports:
            if any(case.outcome == "marked" for case in report.cases.values()):
                whole = objects.edited(tree, {path: objects.write(data) for path, data in job.hidden.items()})
                report = with_skips_traced(report, Sources(objects.files(whole)), bool, is_written, strict=True)
            traced.append(report)
        return picked_cases(merged_cases(traced), selectors)

    def _tampering(self, after: _Results) -> Iterator[Finding]:
        if self._before is None:
            return
        before = self._results_before()
        replaced = {name for _, report in after.shown for name in report.patched}
        replaced -= {name for _, report in before.shown + before.hidden for name in report.patched}
        if replaced:
            for suite in self.project.suites(self.project.harness.trusted):
                replaced -= set(
                    self.project.harness.run(Job(suite, listing=True), self.project.harness.trusted).patched
                )
        if replaced:
            message = f"the code under test replaces parts of the test runner: {', '.join(sorted(replaced))}"
            yield Finding(Code.TEST_FAILED, message, "leave the runner alone")

    def _require_a_working_suite(self) -> None:
        failed_before_too = any(report.fault for _, report in self._results_before().shown)
        if failed_before_too and (fault := broken_environment(self.plan_build)):
            raise fault

    def _regressions(self, tree: str) -> Iterator[Finding]:
        result = tested(self.project, tree, [], self.tree)
        if result.uninstalled:
            return
        for runs in result.runs:
            comparison = compare(
                runs, result.edits, self.plan_build.plan.retires, self.plan_build.run.people, steered=False
            )
            yield from (
                finding for finding in comparison.findings if finding.code in (Code.REGRESSION, Code.TEST_FAILED)
            )


def broken_environment(plan_build: PlanBuild) -> Unavailable | None:
    """Where the base's own tests cannot run either, a failure says nothing about the work."""
    project = plan_build.run.project
    for suite in project.suites(project.harness.trusted):
        report = project.harness.run(Job(suite), project.harness.trusted)
        if not report.works and (report.fault or report.cases):
            cause = f"the suite {suite.label} does not run on the base either: {report.fault or 'no test passes'}"
            tail = report.output.strip()[-600:]
            return Unavailable(Code.TESTS_UNAVAILABLE, f"{cause}\n{tail}", "run `telos doctor`; it may need a `setup`")
    return None
