"""Gives the results of an earlier command in the place of running the tests, where that is allowed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from telos.gate.facts import Tested
from telos.gate.ledger.evidence import Run
from telos.verifier.project import Project
from telos.workspace.storage.cache import entry_name

# What the tests gave, and those of them that failed on the old code.
Tried = tuple[Tested, list[str]]


def remembered(project: Project, tree: str, runs: Sequence[Run], work: object, run_tests: Callable[[], Tried]) -> Tried:
    """`work` is whatever else decides the results, beside the trees, the policy and the runs."""
    policy = project.policy
    judging = (policy.paths, policy.proof, policy.seats, policy.suites)
    inputs = (project.harness.trusted, judging, [(run.plan.hash, run.artifacts) for run in runs], work)
    key = entry_name(tree, inputs)
    if key not in project.tried:
        project.tried[key] = _kept(project, tree, runs, inputs, run_tests)
    return project.tried[key]


def _kept(project: Project, tree: str, runs: Sequence[Run], inputs: object, run_tests: Callable[[], Tried]) -> Tried:
    results = project.harness.results
    if results is None:
        return run_tests()
    suites = project.suites(tree, (run.plan for run in runs))
    if earlier := results.recalled(suites, tree, inputs, tuple[Tested, list[str]]):
        return replace(earlier[0], is_reused=True), earlier[1]
    keep = results.keeping(suites, tree, inputs)
    tried = run_tests()
    if _is_conclusive(tried[0]):
        keep(tried)
    return tried


def _is_conclusive(tested: Tested) -> bool:
    """A run that broke down may well work the next time."""
    reports = [report for runs in tested.runs for report in (runs.change, runs.listing, runs.old_form) if report]
    has_broken = any(report.fault for report in reports) or any(case.broke_down for case in tested.checks.values())
    return not has_broken and not any(runs.weakening.untold for runs in tested.runs)
