"""`certify` and `check`: the pipeline for work that is already there. The plan is derived from the diff."""

import os
from collections.abc import Sequence
from dataclasses import replace as with_fields
from functools import partial

from msgspec.structs import replace

from telos.controller import runs
from telos.gate.accounting import unexplained
from telos.gate.audit import audit
from telos.gate.authority import AUTHOR
from telos.gate.codes import Code
from telos.gate.decide import refusal
from telos.gate.done import done
from telos.gate.errors import Invalid, Refused, Unavailable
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
from telos.proposal.attack import attack, with_tests
from telos.proposal.review import authorize
from telos.proposal.run import OpenRun
from telos.verifier.change import Change
from telos.verifier.opening import Where, controller_keys, open_project, own_answers, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress, Project, by_suite
from telos.verifier.testing.suites import merged_cases
from telos.verifier.verify import disk_commit, judge, left_out
from telos.workspace.git import refs
from telos.workspace.git.branches import commit_on, evidence_items
from telos.workspace.git.merging import uncommitted
from telos.workspace.storage.keys import Keyring, redacted
from telos.workspace.storage.store import Journal, Store
from telos.workspace.threads import Background

from .inference import derived_plan, try_work

# What `certify` is there to put right.
_UNEXPLAINED = (Code.MISSING_LEDGER, Code.UNDECLARED_CHANGE, Code.ARTIFACT_MISMATCH)


@as_verdict
def certify(
    where: Where = ".",
    *,
    base: str | None = None,
    goal: str | None = None,
    rev: str | None = None,
    out: Where | None = None,
    executor: str | None = None,
    host_ports: Sequence[int] = (),
    progress: Progress = silent,
) -> Verdict:
    """Takes the commits that no run explains through the pipeline, and commits the evidence on top.

    With `rev` and `out`, it judges that commit without checking it out, commits nothing, and writes a bundle.
    """
    if rev and not out:
        raise Invalid(
            Code.USAGE, "--rev", ["it commits nothing, so the evidence needs somewhere to go"], "add `--out FILE`"
        )
    with open_project(where, base, progress, writes=True, executor=executor, host_ports=host_ports) as project:
        if out:
            return _certify_aside(project, refs.revision(project.git, rev or "HEAD"), goal, out)
        head, branch = refs.revision(project.git, "HEAD"), refs.current_branch(project.git)
        verdict, run = judge_work(project, controller_keys(project), head, goal)
        if run and run.history.closed:
            commit_on(
                project.objects,
                branch,
                head,
                runs.evidence_files(run, verdict),
                f"Certify: {run.history.opened.title[:60]}\n\nTelos-Run: {verdict.run}",
            )
        elif answers := runs.answer_files(project, verdict):
            tree, items = project.objects.tree_of(head), evidence_items(project.objects, answers)
            if missing := {path: item for path, item in items.items() if not project.objects.find(tree, path)}:
                commit_on(project.objects, branch, head, missing, "Add people's answers")
        verdict = replace(verdict, branch=branch, notes=(*verdict.notes, *left_out(*uncommitted(project.git))))
        runs.raise_requests(project, verdict)
        return verdict


def _certify_aside(project: Project, head: str, goal: str | None, out: Where) -> Verdict:
    from telos.controller.history.export import export

    verdict, _ = judge_work(project, controller_keys(project), head, goal)
    if verdict.run is None or not project.store.run_folder(verdict.run):
        return replace(verdict, notes=(*verdict.notes, "no run was made, so there is no bundle"))
    written = export(verdict.run, out, where=project.git.root)
    findings = (*verdict.findings, *written.findings)
    return replace(verdict, merge_status=status_of(findings), findings=findings, notes=(*verdict.notes, *written.notes))


@as_verdict
def check(
    where: Where = ".",
    *,
    base: str | None = None,
    rev: str | None = None,
    executor: str | None = None,
    host_ports: Sequence[int] = (),
    progress: Progress = silent,
) -> Verdict:
    """The judgment of `certify`, with no signing key and nothing written."""
    with open_project(
        where, base, progress, writes=False, needs_policy=False, executor=executor, host_ports=host_ports
    ) as project:
        head = refs.revision(project.git, rev or "HEAD")
        if rev:
            return replace(judge_work(*rehearsal(project), head, None)[0], run=None)
        unsaved = Background(partial(uncommitted, project.git))
        has_no_commits = refs.merge_bases(project.git, project.base, head) == [head]
        if has_no_commits and any(unsaved.result()):
            verdict, _ = judge_work(*rehearsal(project), disk_commit(project, with_untracked=True), None)
            notes = ["the branch has no commits of its own, so its uncommitted edits and untracked files were judged"]
        else:
            verdict, _ = judge_work(*rehearsal(project), head, None)
            notes = list(left_out(*unsaved.result()))
        return replace(verdict, run=None, branch=refs.current_branch(project.git), notes=(*verdict.notes, *notes))


def rehearsal(project: Project) -> tuple[Project, Keyring]:
    """A site whose runs vanish with the command, and a key that only this site's copy of the policy trusts."""
    keys = Keyring(os.urandom(32), throwaway=True)
    policy = replace(project.policy, signers=project.policy.signers | {"": Signer(public_key(keys.seed), "controller")})
    return with_fields(project, policy=policy, store=Store(project.harness.folder(), beneath=project.store)), keys


def judge_work(
    project: Project, keys: Keyring, head: str, goal: str | None, *, reviewed: bool = True
) -> tuple[Verdict, OpenRun | None]:
    """The verdict, and the new run if one was needed. Unless `reviewed`, no model is called."""
    change, answers = Change.of(project, head), [answer for answer, _ in own_answers(project).values()]
    facts, earlier = change.facts(change.evidence, answers), in_order(change.evidence)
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
    results, failed_before = try_work(change, earlier, goal, work)
    project.progress("tests", "done", True)
    if not reviewed:
        # The rules alone sit on the council of this run, which is enough to raise its requests.
        project = with_fields(project, policy=replace(project.policy, council=CouncilSettings()))
        change = with_fields(change, project=project)
    run = runs.attach(project, _journal(change, keys, head, derived_plan(goal, work, failed_before)), keys)
    run.finished_work, run.people = work, people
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
    earlier = in_order(change.evidence)
    wanted = (plan.hash, earlier[-1].history.run if earlier else "")
    trusted = change.project.policy.keys("controller").keys()
    for journal in reversed(change.project.store.journals(plan.hash)):
        history = journal.history
        is_own = journal.folder.is_relative_to(change.project.store.folder)
        is_same = (
            history.plans
            and (history.plans[0][1].plan, history.opened.previous) == wanted
            and history.signers <= trusted
        )
        # A closed one is taken up only where a crash kept its evidence from being committed.
        is_usable = not history.closed or (history.opened.start, history.opened.base) == (head, change.merge_base)
        if is_own and is_same and is_usable:
            return Journal(journal.folder)
    return runs.start(change, keys, head, plan, {})


def _decide(run: OpenRun, change: Change, facts: Facts, results: Tested, failed_before: list[str]) -> Verdict:
    if not run.history.closed:
        every = [*in_order(change.evidence), runs.so_far(run)]
        findings = list(judge_tests(run.people, every, facts, results, run.notes))
        # No review is paid for while the tests say no.
        if against := _review(run, failed_before) if runs.can_close(findings) else findings:
            return runs.stopped(run, against)
    last = () if run.history.closed else (Closed(run.plan.hash),)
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
    return result.findings or [refusal(packet) for packet in result.against if packet.offered]


def _offered_failures(run: OpenRun) -> list[Finding]:
    """Runs the breakout's tests, which the review has accepted. A failure goes to the author."""
    assert run.history.planned
    project, files = run.project, list(run.plan.files)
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
