"""The pipeline for work that is already there, which `certify` and `check` share. The plan comes from the diff."""

import os
from collections.abc import Sequence
from dataclasses import replace as with_fields

from msgspec.structs import replace

from telos.controller import runs
from telos.gate.accounting import unexplained
from telos.gate.audit import audit
from telos.gate.authority import AUTHOR
from telos.gate.codes import Code
from telos.gate.done import done
from telos.gate.errors import Refused, Unavailable
from telos.gate.facts import Facts, Tested
from telos.gate.ledger.events import Closed, Settled
from telos.gate.ledger.evidence import in_order
from telos.gate.policy import CouncilSettings, Signer
from telos.gate.requests import People
from telos.gate.testing.proof import picked_cases, task_findings
from telos.gate.testing.steps import judge_tests
from telos.gate.verdict import Finding, Verdict, finding_of, status_of
from telos.languages.protocol import Job
from telos.merkle_dag import limits
from telos.merkle_dag.hashing import public_key
from telos.merkle_dag.paths import EVIDENCE
from telos.merkle_dag.plan import Plan
from telos.proposal.attack import attack, objections_of, with_tests
from telos.proposal.review import authorize
from telos.proposal.run import OpenRun
from telos.verifier.change import Change
from telos.verifier.project import Project, by_suite
from telos.verifier.testing.reporting import StoppedEarly
from telos.verifier.testing.suites import merged_cases
from telos.verifier.verify import judge
from telos.workspace.storage.keys import Keyring, redacted
from telos.workspace.storage.store import Journal, Store

from .inference import derived_plan, try_work

# A new run resolves these findings, since it explains the changed files.
_UNEXPLAINED = (Code.MISSING_LEDGER, Code.UNDECLARED_CHANGE, Code.ARTIFACT_MISMATCH)


def rehearsal(project: Project) -> tuple[Project, Keyring]:
    """A copy of the project whose runs are discarded when the command ends, and a key that only this copy trusts."""
    keys = Keyring(os.urandom(32), throwaway=True)
    policy = replace(project.policy, signers=project.policy.signers | {"": Signer(public_key(keys.seed), "controller")})
    return with_fields(project, policy=policy, store=Store(project.harness.folder(), beneath=project.store)), keys


def judge_work(
    project: Project, keys: Keyring, head: str, goal: str | None, *, reviewed: bool = True
) -> tuple[Verdict, OpenRun | None]:
    """The verdict, and the new run if one was needed. Unless `reviewed`, no model is called."""
    change = Change.of(project, head)
    project.harness.start_setups(project.policy.suites)
    answers = runs.clone_answers(project)
    facts = change.facts(change.evidence, answers)
    earlier = in_order(change.evidence)
    people = People(project.policy, facts.answers)
    open_paths = {finding.path for finding in unexplained(earlier, facts.files, facts.carried)}
    work = tuple(artifact for path, artifact in sorted(facts.files.items()) if path in open_paths)
    if not work:
        return judge(change, change.evidence, answers), None
    faults = [
        finding
        for finding in audit(people, change.evidence, facts)
        if finding.code not in _UNEXPLAINED or (finding.path not in open_paths and (finding.path or change.evidence))
    ]
    if faults:
        return Verdict(merge_status=status_of(faults), findings=tuple(faults)), None
    goal = redacted(goal or _subjects(project, head))
    project.progress("tests", "running on the merge with the base", False)
    try:
        results, failed_before = try_work(change, earlier, goal, work)
    except StoppedEarly as stop:
        return stop.verdict, None
    project.progress("tests", "done", True)
    if not reviewed:
        # Only the rules review this run. That is enough to raise its requests.
        project = with_fields(project, policy=replace(project.policy, council=CouncilSettings()))
        change = with_fields(change, project=project)
    run = runs.attach(project, _journal(change, keys, head, derived_plan(goal, work, failed_before)), keys)
    run.finished_work = work
    run.people = people
    run.lines = results.pinning.lines
    try:
        with run.journal.exclusive():
            return _decide(run, change, facts, results, failed_before), run
    except (Refused, Unavailable) as error:
        return runs.stopped(run, [finding_of(error)]), run


def _subjects(project: Project, head: str) -> str:
    log = project.git.run(
        "log",
        "--no-merges",
        "--reverse",
        "--max-count=20",
        "--format=%s",
        head,
        f"^{project.base}",
        "--",
        ".",
        f":!{EVIDENCE}",
    )
    return "\n".join(row[:200] for row in log.decode(errors="replace").splitlines() if row.strip()) or "A change"


def _journal(change: Change, keys: Keyring, head: str, plan: Plan) -> Journal:
    """Takes up the run that already began on this very change, so that no review is paid for twice."""
    wanted = (plan.hash, runs.last_run(in_order(change.evidence)))
    for journal in reversed(change.project.store.journals(plan.hash)):
        history = journal.history
        is_own = journal.folder.is_relative_to(change.project.store.folder)
        is_same = (
            history.plans
            and (history.plans[0][1].plan, history.opened.previous) == wanted
            and change.project.policy.trusts(*history.signers)
        )
        # A closed run is resumed only if a crash kept its evidence from being committed.
        is_usable = not history.closed or (history.opened.start, history.opened.base) == (head, change.merge_base)
        if is_own and is_same and is_usable:
            return Journal(journal.folder)
    return runs.start(change, keys, head, plan, {})


def _decide(run: OpenRun, change: Change, facts: Facts, results: Tested, failed_before: list[str]) -> Verdict:
    if not run.history.closed:
        every = [*in_order(change.evidence), runs.so_far(run)]
        findings = list(judge_tests(run.people, every, facts, results, run.notes))
        # No review is paid for while the tests fail.
        if not runs.can_close(findings):
            return runs.stopped(run, findings)
        if against := _review(run, failed_before):
            return runs.stopped(run, against)
    last = []
    if not run.history.closed:
        last.append(Closed(run.plan.hash))
    evidence = [*change.evidence, runs.as_evidence(run, *last)]
    verdict = done(run.project.policy, evidence, with_fields(change.facts(evidence, facts.answers), tested=results))
    if not runs.can_close(verdict.findings):
        return runs.stopped(run, verdict.findings)
    if last:
        runs.close(run, verdict)
    return replace(verdict, notes=tuple(dict.fromkeys((*run.notes, *verdict.notes))))


def _review(run: OpenRun, failed_before: list[str]) -> Sequence[Finding]:
    """The council's review of the diff, the settlement and the breakout. Returns what stopped it."""
    for rounds_left in range(limits.BREAKOUT_ROUNDS - 1, -1, -1):
        ruling = authorize(run)
        if ruling.decision == "authorized" and run.plan.files:
            if failures := _offered_failures(run):
                return failures
            run.adopt(run.journal.plan(run.history.plans[0][1].plan))
            ruling = authorize(run)
        if ruling.decision != "authorized":
            return ruling.findings
        node = run.plan.nodes[0]
        if not run.history.settlements(run.plan):
            settled = Settled(node.task.id, node.effective, AUTHOR, run.finished_work, tuple(failed_before))
            run.append(runs.without_secrets(settled))
        result, offers = attack(run)
        if not offers or not rounds_left:
            break
        run.adopt(with_tests(run, offers) or run.plan, fallback=run.plan.hash)
    return objections_of(result)


def _offered_failures(run: OpenRun) -> list[Finding]:
    """Runs the breakout's tests, which the review has accepted. A failure goes to the author."""
    assert run.history.planned
    project = run.project
    files = list(run.plan.files)
    tree = run.tree_with([*run.finished_work, *run.history.planned.frozen])
    suites = project.suites(tree)
    cases = merged_cases(
        [project.harness.run(Job(suites[n], tuple(own)), tree) for n, own in by_suite(suites, files).items()]
    )
    findings = task_findings(run.plan.tasks[0], files, picked_cases(cases, files), None)
    return [
        replace(
            f,
            remedy="mend the code, and add the breakout's test",
            output=f"{project.objects.files(tree).text(f.path)}\n{f.output}",
        )
        for f in findings
        if f.test and f.path
    ]
