"""Runs all that the gate needs run on the judged tree: the suites, the tasks' tests and their checks."""

from collections.abc import Sequence
from functools import partial

from telos.gate.done import binding_tests
from telos.gate.evidence import Run
from telos.gate.existing import SuiteRuns
from telos.gate.facts import Tested
from telos.gate.layout import is_test_side
from telos.gate.outcomes import Report, selected
from telos.gate.protection import Protection
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.plan import Suite, file_of
from telos.workspace.checks import NO_SUITE, run_checks
from telos.workspace.dependencies import declared, is_manifest
from telos.workspace.objects import Changes, item_of
from telos.workspace.runners.protocol import Job
from telos.workspace.site import Site, by_suite
from telos.workspace.threads import Background, together

from .suites import Trial, edit_of, merged_cases


def tested(site: Site, tree: str, runs: Sequence[Run], base: str | None = None) -> Tested:
    """`base` is the tree to compare with: the base's tip unless given."""
    objects, base = site.objects, base or site.lab.trusted
    suites = site.suites(tree, (run.plan for run in runs))
    changes, binding = objects.changes(base, tree), binding_tests(runs)
    routed = by_suite(suites, (selector for _, _, selectors in binding for selector in selectors))
    guarded = Protection(site.policy, suites)
    # An earlier run's frozen test counts as an existing one, so a later edit is measured from its frozen form.
    inherited = {
        path: (item_of(entry), objects.find(tree, path))
        for run in runs
        for path, entry in run.plan.files.items()
        if item_of(entry) != objects.find(tree, path) and not guarded.concerns(path) and _is_rewritten(path, run, runs)
    }
    concerned = [
        suite
        for n, suite in enumerate(suites)
        if not suite.paths or n in routed or any(map(matcher(suite.paths), changes))
    ]
    checks = Background(
        partial(run_checks, site.lab, tree, lender(suites), [t.check for _, t, _ in binding if t.check])
    )
    try:
        results = together(
            Trial(site, suite, base, tree, changes | inherited, frozenset(inherited)).run for suite in concerned
        )
    finally:
        checks.wait()
    reports = [result.change for result in results]
    reports += _uncollected(site, tree, suites, routed, reports)
    cases = merged_cases(reports)
    shown = _shown(site, base, suites, results, changes | inherited)
    edits = {path: edit_of(objects, *pair) for path, pair in shown.items()}
    return Tested(suites, results, cases, checks.result(), edits, _uninstalled(site, base, tree, concerned, changes))


def lender(suites: Sequence[Suite]) -> Suite:
    """The suite whose tools and setup the checks and the workers get."""
    return next((suite for suite in suites if suite.setup), suites[0] if suites else NO_SUITE)


def _is_rewritten(path: str, run: Run, runs: Sequence[Run]) -> bool:
    later = runs[[other.history.run for other in runs].index(run.history.run) + 1 :]
    return any(artifact.path == path for other in later for artifact in other.artifacts)


def _uncollected(
    site: Site, tree: str, suites: list[Suite], routed: dict[int, list[str]], reports: list[Report]
) -> list[Report]:
    """Runs the tasks' tests that lie outside what their suite collects by itself."""
    if any(report.fault for report in reports):
        return []
    known = merged_cases(reports)
    jobs = [
        Job(suites[index], missing)
        for index, selectors in routed.items()
        if (
            missing := tuple(
                s for s, tests in selected(known, selectors).items() if not tests and file_of(s) not in known
            )
        )
    ]
    return together(partial(site.lab.run, job, tree) for job in jobs)


def _shown(site: Site, base: str, suites: list[Suite], results: list[SuiteRuns], changes: Changes) -> Changes:
    """The paths whose text the gate may need."""
    protection = Protection(site.policy, suites, (path for result in results for path in result.change.loaded))
    needs_proof = matcher(site.policy.paths.require_proof)
    with_tests = {file_of(test) for result in results for test in result.existing}
    with_tests.update(path for result in results for path in result.support)
    shown = {
        path: pair
        for path, pair in changes.items()
        if path in with_tests or is_test_side(path) or protection.concerns(path) or needs_proof(path)
    }
    for path in {file_of(test) for result in results for test in result.doubts()} - shown.keys():
        if item := site.objects.find(base, path):
            shown[path] = (item, item)
    return shown


def _uninstalled(site: Site, base: str, tree: str, suites: list[Suite], changes: Changes) -> dict[str, list[str]]:
    if not any(map(is_manifest, changes)):
        return {}
    old, new = site.objects.files(base), site.objects.files(tree)
    added = {suite.label: sorted(declared(new, suite) - declared(old, suite)) for suite in suites if not suite.setup}
    return {label: requirements for label, requirements in added.items() if requirements}
