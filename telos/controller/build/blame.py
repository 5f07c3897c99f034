"""Finds the tasks that must be built again when the finished change fails, and withdraws their settlements."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.review.judgment import Packet
from telos.gate.testing.outcomes import WHOLE_RUN
from telos.gate.testing.proof import CHECK
from telos.gate.verdict import Finding
from telos.languages.protocol import Job
from telos.merkle_dag.paths import covers
from telos.merkle_dag.plan import Suite, Task
from telos.merkle_dag.tree import composed
from telos.verifier.checks import run_checks
from telos.verifier.harness import Harness
from telos.verifier.project import by_suite
from telos.verifier.testing.gather import lender

from .plan_build import Log, PlanBuild
from .task_build import held_out_failure


def blame_tests(plan_build: PlanBuild, findings: Sequence[Finding]) -> bool:
    """Withdraws the first task after which a test fails. False if no task's work is at fault."""
    failing = [finding for finding in findings if finding.code in (Code.REGRESSION, Code.TEST_FAILED)]
    if not failing:
        return False
    tasks = plan_build.plan.tasks
    first = failing[0]
    # A task's own test passed when it settled, so it is that task or a later one.
    start = next((n for n, task in enumerate(tasks) if task.id == first.task), 0)
    index = bisect_left(range(len(tasks) - 1), True, lo=start, key=lambda n: _fails(plan_build, tasks[: n + 1], first))
    task = tasks[index]
    told = []
    for finding in failing:
        if finding.path and plan_build.is_held_out(finding.path):
            told.append(held_out_failure(task))
        else:
            told.append(replace(finding, task=task.id))
    _withdraw(plan_build, task, told)
    return True


def _fails(plan_build: PlanBuild, done: Sequence[Task], finding: Finding) -> bool:
    """Whether the finding's test or check fails with only the work of the tasks in `done`."""
    run = plan_build.run
    project = plan_build.run.project
    assert run.history.planned
    tree = run.tree_with(
        composed([*run.history.planned.frozen, *(a for t in done for a in plan_build.settled[t.id].artifacts)])
    )
    suites = project.suites(tree, [plan_build.plan])
    if finding.test == CHECK and finding.task in plan_build.nodes:
        check = plan_build.nodes[finding.task].task.check
        return run_checks(project.harness, tree, lender(suites), [check])[check].outcome != "passed"
    return _test_fails(project.harness, suites, tree, finding.test or "")


def _test_fails(harness: Harness, suites: list[Suite], tree: str, test: str) -> bool:
    """Runs the test alone if a suite claims it, and otherwise runs every suite."""
    if test and test != WHOLE_RUN:
        for index in by_suite(suites, [test]):
            report = harness.run(Job(suites[index], (test,)), tree)
            return not report.works or any(case.outcome in ("failed", "suspect") for case in report.cases.values())
    reports = (harness.run(Job(suite), tree) for suite in suites)
    return any(report.fault or report.patched or report.outcome(test) == "failed" for report in reports)


def blame_breakout(plan_build: PlanBuild, findings: Sequence[Finding], against: Sequence[Packet]) -> None:
    """Withdraws the tasks that the breakout's concerns name, or all of them if they name none."""
    tracked = (
        t.concern for t in plan_build.run.history.concerns.values() if t.stage == "breakout" and t.state == "verified"
    )
    scopes = {concern.scope for concern in (*tracked, *(c for packet in against for c in packet.judgment.concerns))}
    named = [
        task
        for task in plan_build.plan.tasks
        if task.id in scopes or any(covers(task.writes, scope) for scope in scopes)
    ]
    for task in named or plan_build.plan.tasks:
        _withdraw(plan_build, task, [replace(finding, task=task.id) for finding in findings])


def blame_linters(plan_build: PlanBuild, findings: Sequence[Finding]) -> None:
    """Withdraws the tasks whose files the linters name, or the last one if they name none."""
    said = "\n".join(finding.output or "" for finding in findings)
    tasks = plan_build.plan.tasks
    named = [task for task in tasks if any(each.path in said for each in plan_build.settled[task.id].artifacts)]
    for task in named or tasks[-1:]:
        _withdraw(plan_build, task, [replace(finding, task=task.id) for finding in findings])


def _withdraw(plan_build: PlanBuild, task: Task, findings: Sequence[Finding]) -> None:
    settled = plan_build.settled[task.id]
    log = Log(tuple(dict.fromkeys(findings)), settled.artifacts)
    plan_build.run.append(plan_build.failure(plan_build.nodes[task.id], settled.worker, log))
