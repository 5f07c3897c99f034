"""The steps of the gate that rest on the tests. They are numbered as in `contracts/gate.md`."""

from collections.abc import Iterator, Mapping, Sequence

from telos.gate.authority import in_quorum, merge_findings
from telos.gate.codes import Code
from telos.gate.facts import Facts, Tested
from telos.gate.ledger.evidence import Run
from telos.gate.protection import protection_findings
from telos.gate.requests import People, Request, screen_findings
from telos.gate.review.packets import council_of
from telos.gate.verdict import Finding
from telos.merkle_dag.lineage import obligation_hash
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.plan import Task, file_of

from .existing import compare
from .outcomes import Case, selectors_of
from .pinning import pinning_notes, tailored_findings, unloaded_findings, unpinned_findings
from .proof import picked_cases, task_findings
from .suite_advice import lines_to_try
from .unstarted import unstarted_findings, unstarted_notes


def judge_tests(
    people: People, runs: Sequence[Run], facts: Facts, tested: Tested, notes: list[str]
) -> Iterator[Finding]:
    """`notes` gains what does not block."""
    people = in_quorum(people, (council_of(people.policy, run) for run in runs))
    # 8. The tests could tell: there are some, those of the changed code ran, and so did any new dependency's setup.
    yield from _unable(tested, notes)
    # 9. An owner approved each change to the policy, to CI and to what steers the tests, and a person whatever the
    #    screens found and any merge of high risk.
    yield from screen_findings(people, facts.marks)
    yield from merge_findings(people, runs)
    yield from protection_findings(people, tested.edits, tested.steering)
    # 10. The existing tests hold, or a person approved their amendment.
    existing = _existing(people, runs, facts, tested, notes)
    unknown = [finding for finding in existing if not finding.blocks]
    if tested.uninstalled:
        # What fails for want of a dependency does not count against the work.
        yield from unknown
        return
    if not all(finding.is_answerable for finding in unknown):
        yield from existing
        return
    # 11. Each task's tests pass, and each obligation's test has passed.
    own = list(_tasks(runs, tested))
    yield from own
    yield from _not_repeated(existing, own)
    # 12. No code is written to the test, and where the policy requires proof there is some. Or a person approved.
    yield from tailored_findings(people, tested.pinning)
    yield from _unproven(people, runs, tested)


def _unable(tested: Tested, notes: list[str]) -> Iterator[Finding]:
    if not tested.suites and not tested.checks:
        remedy = f"add tests; or if there are some, {lines_to_try()}"
        yield Finding(Code.TESTS_UNAVAILABLE, "no tests were found", remedy)
    for label, added in tested.uninstalled.items():
        message = f"the change declares {', '.join(added)}, and the suite {label} has no `setup` to install that"
        yield Finding(Code.TESTS_UNAVAILABLE, message, "give the suite a `setup` in the base's telos.toml")
    yield from unstarted_findings(tested.unstarted)
    if not any(file.is_needed for file in tested.unstarted):
        yield from unloaded_findings(tested.pinning)
    notes += unstarted_notes(tested.unstarted)
    notes += pinning_notes(tested.pinning)
    if tested.is_reused:
        notes.append("nothing has changed since these tests last ran, so their results are reused; `--fresh` runs them")
    if tested.suites and not tested.runs:
        notes.append("no suite ran: the change is outside the `paths` of all of them")


def _existing(people: People, runs: Sequence[Run], facts: Facts, tested: Tested, notes: list[str]) -> list[Finding]:
    retired = [test for run in runs for test in run.plan.retires]
    steered = not tested.steering.keys().isdisjoint(facts.files)
    findings = []
    for suite_runs in tested.runs:
        comparison = compare(suite_runs, tested.edits, retired, people, steered=steered)
        findings += comparison.findings
        notes += comparison.notes
    return findings


def _not_repeated(existing: list[Finding], own: list[Finding]) -> Iterator[Finding]:
    """A task's test that fails is reported under its task, and not again as a new test of the suite."""
    named = {test for finding in own for test in finding.tests}
    for finding in existing:
        is_repeated = finding.code == Code.TEST_FAILED and finding.test and named.issuperset(finding.tests)
        if not is_repeated:
            yield finding


def binding_tests(runs: Sequence[Run]) -> list[tuple[Run, Task, list[str]]]:
    """Each task's tests, less those that a later run rewrote or retired: these count as existing tests."""
    binding = []
    rewritten: set[str] = set()
    retired: set[str] = set()
    for run in reversed(runs):
        for task in run.plan.tasks:
            selectors = []
            if not run.plan.is_from_diff:
                selectors = [*task.tests, *task.held_out]
            own = [each for each in selectors if file_of(each) not in rewritten and not selectors_of(each) & retired]
            binding.append((run, task, own))
        rewritten.update(artifact.path for artifact in run.artifacts)
        retired.update(run.plan.retires)
    return binding


def _tasks(runs: Sequence[Run], tested: Tested) -> Iterator[Finding]:
    if any(suite_runs.change.fault for suite_runs in tested.runs):
        return
    binding = binding_tests(runs)
    wanted = [selector for _, _, selectors in binding for selector in selectors]
    wanted += [obligation.check for run in runs for obligation in run.plan.obligations]
    picked = picked_cases(tested.cases, wanted)
    for run, task, selectors in binding:
        yield from task_findings(task, selectors, picked, tested.checks.get(task.check))
        if task.verifies:
            yield from _undischarged(run, task, picked)


def _undischarged(run: Run, task: Task, picked: Mapping[str, Mapping[str, Case]]) -> Iterator[Finding]:
    for obligation in run.plan.obligations:
        outcomes = {case.outcome for case in picked[obligation.check].values()}
        if obligation_hash(obligation) in task.verifies and outcomes != {obligation.result}:
            message = f"{obligation.check} has not passed, and it answers the concern {obligation.concern}"
            yield Finding(Code.UNDISCHARGED_OBLIGATION, message, "make that test run and pass", task.id)


def _unproven(people: People, runs: Sequence[Run], tested: Tested) -> Iterator[Finding]:
    patterns = people.policy.paths.require_proof
    if not patterns:
        return
    proven = _proven(runs, tested)
    unproven = []
    for path, edit in tested.edits.items():
        needs_proof = edit.is_change and matcher(patterns)(path) and tested.sides.get(path) != "tests"
        if needs_proof and not proven.get(path):
            why = "the policy requires a test that failed before this change, and there is none"
            yield from people.ask(Request("proof", path, *edit.lines()), why, path=path)
            unproven.append(path)
    yield from unpinned_findings(people, tested.pinning, unproven)


def _proven(runs: Sequence[Run], tested: Tested) -> dict[str, bool]:
    """For each signed path, whether the last task to write it has a test that failed before and passes now."""
    proven: dict[str, bool] = {}
    # A certify run's proof is inferred over all the work certified so far, so it decides for all of that.
    certified: set[str] = set()
    for run in runs:
        for task in run.plan.tasks:
            settled = run.settlements.get(task.id)
            if settled is None:
                continue
            paths = {artifact.path for artifact in settled.artifacts}
            if run.plan.is_from_diff:
                certified |= paths
                paths = certified
            else:
                certified -= paths
            proven |= dict.fromkeys(paths, task.proof == "new" and _proof_holds(task, settled.failed_before, tested))
    return proven


def _proof_holds(task: Task, failed_before: Sequence[str], tested: Tested) -> bool:
    picked = picked_cases(tested.cases, failed_before).values()
    return bool(task.check) or any(case.outcome == "passed" for cases in picked for case in cases.values())
