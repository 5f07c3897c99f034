"""Takes a run from wherever its ledger stands to a verdict and a branch."""

from collections.abc import Sequence

from telos.controller import runs
from telos.council.situation import existing_targets, headline
from telos.gate.codes import Code
from telos.gate.errors import Refused, Unavailable
from telos.gate.ledger.events import Closed
from telos.gate.verdict import Finding, Verdict, finding_of
from telos.merkle_dag import limits
from telos.proposal import drafting
from telos.proposal.attack import attack, objections_of, with_tests
from telos.proposal.planner import require_no_question
from telos.proposal.review import authorize
from telos.proposal.run import OpenRun
from telos.verifier.verify import judge

from .blame import blame_breakout, blame_linters, blame_tests
from .candidate import change_of, test_whole
from .lint import lint_whole, lint_work
from .plan_build import PlanBuild
from .publishing import publish
from .schedule import build_tasks
from .task_build import broken_environment


def advance(run: OpenRun, worker: str | None, jobs: int, *, stop_at_decision: bool) -> Verdict:
    try:
        if run.history.closed:
            return publish(run, None)
        run.project.require_running()
        run.project.progress("project", headline(run.project, run.start), True)
        if not stop_at_decision:
            run.project.harness.prove_sandbox()
        require_no_question(run)
        if run.history.planned is None:
            drafting.draft(run)
        drafting.heed_answer(run)
        if stop_at_decision:
            return runs.stopped(run, authorize(run).findings)
        if findings := _build(run, worker, jobs):
            return runs.stopped(run, findings)
        change = change_of(run)
        evidence = [*change.evidence, runs.as_evidence(run, Closed(run.plan.hash))]
        verdict = judge(change, evidence, list(run.people.answers))
        if not runs.can_close(verdict.findings):
            return runs.stopped(run, verdict.findings)
        runs.close(run, verdict)
        return publish(run, verdict)
    except (Refused, Unavailable) as error:
        return runs.stopped(run, [finding_of(error)])


def _build(run: OpenRun, worker: str | None, jobs: int) -> Sequence[Finding]:
    """Returns what stopped the build. Each repeat of the loop uses up an attempt, a new plan or a breakout round."""
    replans = limits.REPLANS
    rounds = limits.BREAKOUT_ROUNDS
    may_add_tests = True
    while True:
        ruling = authorize(run)
        if ruling.decision != "authorized":
            return ruling.findings
        if failures := _build_cleanly(run, worker, jobs):
            replans -= 1
            if replans >= 0 and _replanned(run, failures):
                continue
            return failures
        plan_build = PlanBuild(run)
        findings = test_whole(run)
        if blame_tests(plan_build, findings):
            continue
        if not runs.can_close(findings):
            return findings
        if may_add_tests and drafting.strengthen(run):
            continue
        may_add_tests = False
        result, offers = attack(run)
        objections = objections_of(result)
        if not objections:
            return []
        rounds -= 1
        if rounds <= 0 or _awaits_a_person(objections):
            return objections
        if offers:
            run.adopt(with_tests(run, offers) or plan_build.plan, fallback=plan_build.plan.hash)
        else:
            blame_breakout(plan_build, objections, result.against)


def _build_cleanly(run: OpenRun, worker: str | None, jobs: int) -> Sequence[Finding]:
    """Builds the tasks until the project's linters accept their work. Returns why that failed."""
    while True:
        plan_build = PlanBuild(run)
        _announce_existing_targets(plan_build)
        if failures := build_tasks(plan_build, worker, jobs):
            _require_a_working_environment(plan_build, failures)
            return failures
        complaints = lint_work(run)
        if not complaints:
            return lint_whole(run)
        blame_linters(plan_build, complaints)


def _awaits_a_person(findings: Sequence[Finding]) -> bool:
    return any(finding.awaits_person for finding in findings)


def _announce_existing_targets(plan_build: PlanBuild) -> None:
    run = plan_build.run
    if not run.history.started and (existing := existing_targets(run.project, run.start, plan_build.plan)):
        run.project.progress("plan", f"changes what exists already: {', '.join(existing[:8])}", True)


def _require_a_working_environment(plan_build: PlanBuild, failures: Sequence[Finding]) -> None:
    if any(f.code == Code.TEST_FAILED for f in failures) and (fault := broken_environment(plan_build)):
        raise fault


def _replanned(run: OpenRun, failures: Sequence[Finding]) -> bool:
    """Sends a plan that a seat drafted back to it with the failures. Returns whether there is a new plan."""
    is_revisable = run.history.opened.kind == "idea" and all(failure.blocks for failure in failures)
    return is_revisable and drafting.revise(run, failures)
