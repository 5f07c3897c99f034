"""Is this change ready to merge? The steps are numbered as in `contracts/gate.md`."""

from collections.abc import Iterator, Sequence

from telos.merkle_dag.lineage import obligation_hash
from telos.merkle_dag.paths import link_escapes, matcher
from telos.merkle_dag.plan import Task, file_of
from telos.merkle_dag.tree import SYMLINK, bound

from .accounting import CERTIFY, settlement_findings, unexplained
from .authority import builder_findings, in_quorum, merge_findings, people_at, undated_findings
from .codes import Code
from .decide import decide
from .facts import Facts, Tested
from .ledger.evidence import RUNS, Evidence, Run, in_order, stray_files
from .market import market_findings
from .policy import FILE, Policy
from .protection import protection_findings
from .requests import People, Request, screen_findings
from .review.breakout import breakout
from .review.packets import Council
from .testing.existing import compare
from .testing.outcomes import selectors_of
from .testing.proof import picked_cases, task_findings
from .testing.unstarted import unstarted_findings, unstarted_notes
from .verdict import Assurance, Finding, Verdict, status_of


def done(policy: Policy, evidence: Sequence[Evidence], facts: Facts) -> Verdict:
    """The verdict on a change. It reads no disk and no clock, and takes no one's word."""
    runs, people = in_order(evidence), people_at(policy, facts)
    findings, notes = list(audit(people, evidence, facts)), list[str]()
    if facts.tested is not None:
        findings += judge_tests(people, runs, facts, facts.tested, notes)
    elif not findings and facts.files:
        findings.append(Finding(Code.TESTS_UNAVAILABLE, "the tests were not run", "run `telos verify`"))
    if not runs:
        notes += [] if findings else ["the branch changes nothing, so there was nothing to judge"]
        return Verdict(merge_status=status_of(findings), findings=tuple(findings), notes=tuple(notes))
    last = runs[-1]
    return Verdict(
        merge_status=status_of(findings),
        run=last.history.run,
        plan_hash=last.plan.hash,
        decision=decide(_council(policy, last), people).decision,
        tasks=tuple(state for run in runs for state in run.history.task_states(run.plan)),
        assurance=_assurance(policy, runs, people, facts.tested),
        findings=tuple(dict.fromkeys(findings)),
        notes=tuple(notes),
    )


def audit(people: People, evidence: Sequence[Evidence], facts: Facts, *, quick: bool = False) -> Iterator[Finding]:
    """The steps that need no test to be run. A `quick` one only tells whether the tests are worth running."""
    yield from facts.faults
    if people.policy.halt and facts.files.keys() - {FILE}:
        yield Finding(
            Code.HALTED, f"an owner has halted all work: {people.policy.halt}", f"an owner takes `halt` out of {FILE}"
        )
    # 1. Each ledger is one whole, signed and closed chain, and each plan has the hashes that it claims.
    damaged = [item.opened for item in evidence if isinstance(item.opened, Finding)]
    yield from damaged
    runs, policy = in_order(evidence), people.policy
    yield from undated_findings(policy, runs, facts)
    for run in runs:
        # 2. Every signer is a controller in the base's policy, and not past its last day.
        for key in sorted(run.history.signers - policy.keys("controller").keys()):
            remedy = f"remove {RUNS}/{run.history.run}, then {CERTIFY} with a key that the base's policy lists"
            yield Finding(Code.UNKNOWN_SIGNER, f"the run is signed by {key}, which the base does not trust", remedy)
        # 3. The run has not been merged before, and the run that it follows is here or merged.
        yield from _lineage(run, {item.folder for item in evidence}, facts)
        if quick:
            continue
        # 4. The packets authorize the plan, and a breakout passed the work.
        yield from _authority(_council(policy, run), people)
        # 5. Every task is settled, by a worker with the grant for it, and a forge passes the market gate.
        yield from settlement_findings(run)
        yield from builder_findings(policy, run)
        yield from market_findings(run, facts)
    # 6. The diff is exactly what was signed, and the evidence.
    yield from stray_files(facts.evidence_files, facts.runs_on_base)
    if facts.files and not evidence:
        yield Finding(Code.MISSING_LEDGER, "the branch has changes and no evidence", CERTIFY)
    if not damaged:
        yield from unexplained(runs, facts.files, facts.carried)
    # 7. No link leaves the repository, and the change merges into the base's tip.
    yield from tree_findings(facts)


def tree_findings(facts: Facts) -> Iterator[Finding]:
    for path, found in facts.files.items() if facts.links else ():
        is_new_link = found.after and found.after.mode == SYMLINK and bound(found.before) != bound(found.after)
        if is_new_link and link_escapes(path, facts.links):
            message = f"it links to {facts.links.get(path)}, outside the repository's files"
            yield Finding(Code.PATH_ESCAPE, message, "make it a file, or link within the repository", path=path)
    for path in facts.conflicts:
        yield Finding(Code.MERGE_CONFLICT, "it conflicts with the base", f"merge the base, then {CERTIFY}", path=path)


def judge_tests(
    people: People, runs: Sequence[Run], facts: Facts, tested: Tested, notes: list[str]
) -> Iterator[Finding]:
    """The steps that rest on the tests. `notes` gains what does not block."""
    policy = people.policy
    people = in_quorum(people, (_council(policy, run) for run in runs))
    # 8. The tests could tell: there are some, and they ran with the dependencies that the change declares.
    if not tested.suites and not tested.checks:
        yield Finding(
            Code.TESTS_UNAVAILABLE, "no tests were found", "add tests, or name them under [[suites]] in telos.toml"
        )
    for label, added in tested.uninstalled.items():
        message = f"the change declares {', '.join(added)}, and the suite {label} has no `setup` to install that"
        yield Finding(Code.TESTS_UNAVAILABLE, message, "give the suite a `setup` in the base's telos.toml")
    yield from unstarted_findings(tested.unstarted)
    notes += unstarted_notes(tested.unstarted)
    if tested.suites and not tested.runs:
        notes.append("no suite ran: the change is outside the `paths` of all of them")
    # 9. An owner approved each change to the policy, to CI and to what steers the tests, and a person whatever the
    #    screens found and any merge of high risk.
    yield from screen_findings(people, facts.marks)
    yield from merge_findings(people, runs)
    yield from protection_findings(people, tested.edits, tested.steering)
    steered = not tested.steering.keys().isdisjoint(facts.files)
    # 10. The existing tests hold, or a person approved their amendment.
    retired = [test for run in runs for test in run.plan.retires]
    comparisons = [compare(suite, tested.edits, retired, people, steered=steered) for suite in tested.runs]
    notes += [note for comparison in comparisons for note in comparison.notes]
    existing = [finding for comparison in comparisons for finding in comparison.findings]
    if tested.uninstalled or any(not finding.blocks for finding in existing):
        # What fails where the tests cannot tell does not count against the work.
        yield from (finding for finding in existing if not tested.uninstalled or not finding.blocks)
        return
    # 11. Each task's tests pass, and each obligation's test has passed.
    own = list(_tasks(runs, tested)) if all(not suite.change.fault for suite in tested.runs) else []
    named = {test for finding in own if finding.test for test in (finding.test, *finding.other_tests)}
    yield from own
    yield from (f for f in existing if f.code != Code.TEST_FAILED or not named.issuperset((f.test, *f.other_tests)))
    # 12. Where the policy requires new proof, there is some, or a person approved its absence.
    yield from _unproven(policy, runs, tested, people)


def binding_tests(runs: Sequence[Run]) -> list[tuple[Run, Task, list[str]]]:
    """Each task's tests, less those that a later run rewrote or retired: these count as existing tests."""
    binding, rewritten, retired = [], set[str](), set[str]()
    for run in reversed(runs):
        for task in run.plan.tasks:
            own = () if run.plan.is_from_diff else (*task.tests, *task.held_out)
            binding.append(
                (run, task, [s for s in own if file_of(s) not in rewritten and not selectors_of(s) & retired])
            )
        rewritten.update(artifact.path for artifact in run.artifacts)
        retired.update(run.plan.retires)
    return binding


def _tasks(runs: Sequence[Run], tested: Tested) -> Iterator[Finding]:
    binding = binding_tests(runs)
    obligations = [obligation.check for run in runs for obligation in run.plan.obligations]
    picked = picked_cases(tested.cases, [*(s for _, _, selectors in binding for s in selectors), *obligations])
    for run, task, selectors in binding:
        yield from task_findings(task, selectors, picked, tested.checks.get(task.check))
        for obligation in run.plan.obligations if task.verifies else ():
            outcomes = {case.outcome for case in picked[obligation.check].values()}
            if obligation_hash(obligation) in task.verifies and outcomes != {obligation.result}:
                message = f"{obligation.check} has not passed, and it answers the concern {obligation.concern}"
                yield Finding(Code.UNDISCHARGED_OBLIGATION, message, "make that test run and pass", task.id)


def _unproven(policy: Policy, runs: Sequence[Run], tested: Tested, people: People) -> Iterator[Finding]:
    needs_proof = matcher(policy.paths.require_proof)
    proven: dict[str, bool] = {}
    # A certify run's proof is inferred over all the work certified so far, so it decides for all of that.
    certified: set[str] = set()
    for run in runs if policy.paths.require_proof else ():
        for task in run.plan.tasks:
            if settled := run.settlements.get(task.id):
                cases = picked_cases(tested.cases, settled.failed_before).values()
                holds = bool(task.check) or any(case.outcome == "passed" for own in cases for case in own.values())
                paths = {artifact.path for artifact in settled.artifacts}
                certified = certified | paths if run.plan.is_from_diff else certified - paths
                proven |= dict.fromkeys(certified if run.plan.is_from_diff else paths, task.proof == "new" and holds)
    for path, edit in tested.edits.items():
        is_changed = edit.before != edit.after or edit.modes[0] != edit.modes[1]
        if is_changed and needs_proof(path) and not proven.get(path) and tested.sides.get(path) != "tests":
            why = "the policy requires a test that failed before this change, and there is none"
            yield from people.ask(Request("proof", path, *edit.lines()), why, path=path)


def _council(policy: Policy, run: Run) -> Council:
    return Council(policy, run.plan, run.history, run.secrets)


def _lineage(run: Run, present: set[str], facts: Facts) -> Iterator[Finding]:
    name, previous = run.history.run, run.history.opened.previous
    remedy = f"remove {RUNS}/{name}, then {CERTIFY}"
    if name in facts.runs_once_merged:
        yield Finding(Code.STALE_LINEAGE, f"the run {name} was merged once already, and its evidence is spent", remedy)
    if previous and previous not in present | facts.runs_on_base | facts.runs_once_merged:
        yield Finding(Code.STALE_LINEAGE, f"the run {name} follows the run {previous}, which is not here", remedy)


def _authority(council: Council, people: People) -> Iterator[Finding]:
    yield from decide(council, people).findings
    result = breakout(council, people)
    yield from result.findings
    if result.is_required and not result.seat and not result.findings:
        remedy = f"remove {RUNS}/{council.history.run}, then {CERTIFY}"
        yield Finding(Code.NOT_AUTHORIZED, "no model seat has passed this work in a breakout", remedy)


def _assurance(policy: Policy, runs: Sequence[Run], people: People, tested: Tested | None) -> Assurance:
    councils = [_council(policy, run) for run in runs]
    reviewers = [council.model_reviewers() for council in councils]
    return Assurance(
        proof="new" if any(task.proof == "new" for run in runs for task in run.plan.tasks) else "preserve",
        tests_by_author=any(run.plan.is_from_diff for run in runs),
        model_reviewers=tuple(seat for seat in reviewers[0] if all(seat in others for others in reviewers)),
        hmac_checked=all(r.packet.call.seat in run.secrets for run in runs for _, r in run.history.reviews),
        breakout=breakout(councils[-1], people).seat,
        tests_passed=sum(c.outcome == "passed" for c in (*tested.cases.values(), *tested.checks.values()))
        if tested
        else 0,
        answered=tuple(sorted(people.answered)),
        tests_failing=sum(len(runs.failing_on_base()) for runs in tested.runs) if tested else 0,
    )
