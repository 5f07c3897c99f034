"""Finds the tasks that must be built again when the finished change fails, and withdraws their settlements."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.judgment import Packet
from telos.gate.outcomes import WHOLE_RUN
from telos.gate.proof import CHECK
from telos.gate.verdict import Finding
from telos.merkle_dag.paths import covers
from telos.merkle_dag.plan import Task
from telos.merkle_dag.tree import composed
from telos.workspace.checks import run_checks
from telos.workspace.runners.protocol import Job
from telos.workspace.site import by_suite

from .bench import Bench, Log
from .settling import held_out_failure
from .testing import lender


def blame_tests(bench: Bench, findings: Sequence[Finding]) -> bool:
    """Withdraws the first task after which a test fails. False if no task's work is at fault."""
    failing = [finding for finding in findings if finding.code in (Code.REGRESSION, Code.TEST_FAILED)]
    if not failing:
        return False
    tasks, first = bench.plan.tasks, failing[0]
    # A task's own test passed when it settled, so it is that task or a later one.
    start = next((n for n, task in enumerate(tasks) if task.id == first.task), 0)
    index = bisect_left(range(len(tasks) - 1), True, lo=start, key=lambda n: _fails(bench, tasks[: n + 1], first))
    task = tasks[index]
    told = [
        held_out_failure(task) if f.path and bench.is_held_out(f.path) else replace(f, task=task.id) for f in failing
    ]
    _withdraw(bench, task, told)
    return True


def _fails(bench: Bench, done: Sequence[Task], finding: Finding) -> bool:
    run, site = bench.run, bench.run.site
    assert run.history.planned
    tree = run.tree_with(
        composed([*run.history.planned.frozen, *(a for t in done for a in bench.settled[t.id].artifacts)])
    )
    suites = site.suites(tree, [bench.plan])
    if finding.test == CHECK and finding.task in bench.nodes:
        check = bench.nodes[finding.task].task.check
        return run_checks(site.lab, tree, lender(suites), [check])[check].outcome != "passed"
    for index in by_suite(suites, [finding.test]) if finding.test and finding.test != WHOLE_RUN else ():
        report = site.lab.run(Job(suites[index], (finding.test or "",)), tree)
        return not report.works or any(case.outcome in ("failed", "suspect") for case in report.cases.values())
    reports = (site.lab.run(Job(suite), tree) for suite in suites)
    return any(report.fault or report.patched or report.outcome(finding.test or "") == "failed" for report in reports)


def blame_breakout(bench: Bench, findings: Sequence[Finding], against: Sequence[Packet]) -> None:
    """Withdraws the tasks that the breakout's concerns name, or all of them if they name none."""
    tracked = (
        t.concern for t in bench.run.history.concerns.values() if t.stage == "breakout" and t.state == "verified"
    )
    scopes = {concern.scope for concern in (*tracked, *(c for packet in against for c in packet.judgment.concerns))}
    named = [
        task for task in bench.plan.tasks if task.id in scopes or any(covers(task.writes, scope) for scope in scopes)
    ]
    for task in named or bench.plan.tasks:
        _withdraw(bench, task, [replace(finding, task=task.id) for finding in findings])


def _withdraw(bench: Bench, task: Task, findings: Sequence[Finding]) -> None:
    settled = bench.settled[task.id]
    log = Log(tuple(dict.fromkeys(findings)), settled.artifacts)
    bench.run.append(bench.failure(bench.nodes[task.id], settled.worker, log))
