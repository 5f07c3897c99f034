"""Tells the findings that count against a run of any age from those that only later rules may have found."""

from collections.abc import Iterable, Sequence

from telos.gate.codes import Code
from telos.gate.policy import FILE, Policy
from telos.gate.testing.outcomes import Report
from telos.gate.testing.proof import CHECK
from telos.gate.verdict import Finding
from telos.languages.layout import is_test_side
from telos.languages.protocol import Job
from telos.merkle_dag import limits
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.plan import file_of
from telos.proposal.run import OpenRun
from telos.verifier.project import by_suite
from telos.verifier.testing.suites import merged_cases

from .missing_tools import missing_tools

# Every version of the rules finds these alike. They rest on signatures, hashes, authority and the screens.
_LASTING = (
    Code.ARTIFACT_MISMATCH,
    Code.BAD_SIGNATURE,
    Code.HALTED,
    Code.HIDDEN_TEXT,
    Code.LEDGER_BROKEN,
    Code.MERGE_CONFLICT,
    Code.MISSING_LEDGER,
    Code.NOT_AUTHORIZED,
    Code.PATH_ESCAPE,
    Code.PLAN_INVALID,
    Code.PLAN_TAMPERED,
    Code.REVIEWER_ADDRESSED,
    Code.SECRET_FOUND,
    Code.STALE_LINEAGE,
    Code.UNDECLARED_CHANGE,
    Code.UNDISCHARGED_OBLIGATION,
    Code.UNKNOWN_SIGNER,
    Code.VACUOUS_TEST,
)


def is_lasting(run: OpenRun, tree: str, finding: Finding) -> bool:
    """Whether a finding about `tree` would stand under the first version of the rules too."""
    if finding.code in _LASTING:
        return True
    if finding.awaits_person:
        return _policy_asks(run.project.policy, finding)
    return _is_test_result(run, tree, finding) or bool(missing_tools(run, tree, [finding]))


def _policy_asks(policy: Policy, finding: Finding) -> bool:
    """Whether the policy's own words raise the request, whatever the rules have learnt about tests."""
    return finding.path is None or finding.path == FILE or matcher(policy.paths.protected)(finding.path)


def _is_test_result(run: OpenRun, tree: str, finding: Finding) -> bool:
    """Whether a plain run of the suites fails too. Later rules doubt tests that pass in one."""
    is_held_out = finding.code == Code.TEST_FAILED and finding.task and not finding.test
    if finding.test == CHECK or is_held_out:
        return True
    harness = run.project.harness
    suites = run.project.suites(tree, [run.plan])
    reports = [harness.run(Job(suite), tree) for suite in suites]
    if finding.test is None:
        return not reports or any(report.fault for report in reports)
    if finding.task and finding.test not in merged_cases(reports):
        # A task's test may lie outside what its suite collects by itself.
        reports = [harness.run(Job(suites[index], (finding.test,)), tree) for index in by_suite(suites, [finding.test])]
    return _any_fails(reports, (finding.test, *finding.other_tests))


def _any_fails(reports: list[Report], tests: Iterable[str]) -> bool:
    if any(report.fault for report in reports):
        return True
    cases = merged_cases(reports)
    found = (cases.get(test) or cases.get(file_of(test)) for test in tests)
    return any(case.outcome == "failed" for case in found if case)


def proved_by_first_rules(run: OpenRun, tree: str, tests: Sequence[str]) -> bool:
    """Whether the tests fail on the base's code, with code and tests told apart by their names alone."""
    project = run.project
    changes = project.objects.changes(project.harness.trusted, tree)
    code = {path: before for path, (before, _) in changes.items() if not is_test_side(path)}
    old_code = project.objects.edited(tree, code)
    suites = project.suites(tree, [run.plan])
    routed = by_suite(suites, dict.fromkeys(map(file_of, tests)))
    jobs = [Job(suites[index], tuple(own), seconds=limits.PATIENCE_SECONDS) for index, own in routed.items()]
    return _any_fails([project.harness.run(job, old_code) for job in jobs], tests)
