"""Runs all that the gate needs run on the judged tree: the suites, the tasks' tests and their checks."""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from telos.gate.edits import Edit
from telos.gate.facts import Tested
from telos.gate.ledger.evidence import Run
from telos.gate.protection import Steers
from telos.gate.testing.outcomes import Report, selected, selectors_of
from telos.gate.testing.pinning import Pinning
from telos.gate.testing.sides import Side
from telos.gate.testing.steps import binding_tests
from telos.gate.testing.suite_runs import SuiteRuns
from telos.languages.detect import declared
from telos.languages.layout import is_manifest, is_test_file, is_test_side
from telos.languages.outlines import outlined
from telos.languages.protocol import Job
from telos.languages.steering import SteeringFiles
from telos.merkle_dag.paths import covers, matcher
from telos.merkle_dag.plan import Suite, file_of
from telos.verifier.checks import NO_SUITE, run_checks
from telos.verifier.pinning.gather import Pinner
from telos.verifier.project import Project, by_suite
from telos.workspace.git.objects import Changes, Item, Objects, item_of
from telos.workspace.threads import Background, together

from .moves import moved_tests
from .reporting import reported
from .skips import with_skips_traced
from .suites import SuiteJobs, merged_cases
from .unstarted import run_unstarted
from .uses import Observed, Uses


def tested(
    project: Project,
    tree: str,
    runs: Sequence[Run],
    base: str | None = None,
    *,
    is_shown: bool = False,
    suites_ended: Callable[[], object] = lambda: None,
) -> Tested:
    """`base` is the tree to compare with: the base's tip unless given. Only against that is anything pinned.

    If it `is_shown`, the project's progress is told how the suites are getting on.
    """
    is_whole_change = base is None
    base = base or project.harness.trusted
    suites = project.suites(tree, (run.plan for run in runs))
    changes = project.objects.changes(base, tree)
    routed = by_suite(suites, (selector for _, _, selectors in binding_tests(runs) for selector in selectors))
    inherited = _inherited(project, tree, suites, runs)
    uses = Uses(project.objects, base, tree, changes | inherited, suites)
    concerned = [suite for index, suite in enumerate(suites) if index in routed or _concerns(suite, changes)]
    checks = Background(partial(run_checks, project.harness, tree, lender(suites), _check_commands(runs)))
    pinner = Pinner(project, uses, concerned * is_whole_change)
    may_scout = not inherited and not any(run.plan.retires for run in runs)
    try:
        with reported(project, concerned * is_shown, uses, may_scout=may_scout):
            results = together(SuiteJobs(project.harness, suite, uses, frozenset(inherited)).run for suite in concerned)
        suites_ended()
    finally:
        checks.wait()
        pinner.wait()
    uncollected = _uncollected(project, tree, suites, routed, _on_change(results))
    own_reports = [report for _, report in uncollected]
    sides = uses.sides(Observed.of([*_on_change(results), *(result.listing for result in results)]))
    code = _code(changes, sides)
    more, unstarted = run_unstarted(project, uses, code, suites, results, own_reports)
    results += more
    _trace_new_skips(results, uses, code)
    moved = moved_tests(uses)
    for result in results:
        result.moved = moved
    pinning = Pinning()
    if is_whole_change:
        pinning = pinner.pinning(results, uncollected, code)
    edits, steering = _edits(project, uses, suites, results, moved)
    return Tested(
        suites,
        results,
        cases=merged_cases(_frozen_skips_traced([*_on_change(results), *own_reports], uses, runs)),
        checks=checks.result(),
        edits=edits,
        uninstalled=_uninstalled(project, base, tree, concerned, changes),
        sides=_confirmed(project, uses, sides),
        steering=steering,
        unstarted=unstarted,
        pinning=pinning,
    )


def _check_commands(runs: Sequence[Run]) -> list[tuple[str, ...]]:
    return [task.check for run in runs for task in run.plan.tasks if task.check]


def _on_change(results: Iterable[SuiteRuns]) -> list[Report]:
    return [result.change for result in results]


def _code(changes: Changes, sides: Mapping[str, Side]) -> list[str]:
    """The changed files that are code, or that may be and are not named like the tests'."""
    return [path for path in changes if path not in sides or (sides[path] == "unsure" and not is_test_side(path))]


def lender(suites: Sequence[Suite]) -> Suite:
    """The suite whose tools and setup the checks and the workers get."""
    # They run commands of any kind, so their setup leaves out no tool.
    with_setup = (replace(suite, runner="command") for suite in suites if suite.setup)
    return next(with_setup, next(iter(suites), NO_SUITE))


def _concerns(suite: Suite, changes: Changes) -> bool:
    return not suite.paths or any(map(matcher(suite.paths), changes))


def _inherited(project: Project, tree: str, suites: list[Suite], runs: Sequence[Run]) -> Changes:
    """An earlier run's frozen test counts as an existing one, so a later edit is measured from its frozen form."""
    steering = SteeringFiles(project.policy, suites)
    found: Changes = {}
    for index, run in enumerate(runs):
        for path, entry in run.plan.files.items():
            frozen, now = item_of(entry), project.objects.find(tree, path)
            if frozen != now and not steering.concerns(path) and _is_written(path, runs[index + 1 :]):
                found[path] = (frozen, now)
    return found


def _is_written(path: str, runs: Sequence[Run]) -> bool:
    return any(artifact.path == path for run in runs for artifact in run.artifacts)


def _uncollected(
    project: Project, tree: str, suites: list[Suite], routed: dict[int, list[str]], reports: list[Report]
) -> list[tuple[Job, Report]]:
    """Runs the tasks' tests that lie outside what their suite collects by itself."""
    if any(report.fault for report in reports):
        return []
    known = merged_cases(reports)
    jobs = []
    for index, selectors in routed.items():
        picked = selected(known, selectors)
        missing = tuple(selector for selector in selectors if not picked[selector] and file_of(selector) not in known)
        if missing:
            jobs.append(Job(suites[index], missing))
    return list(zip(jobs, together(partial(project.harness.run, job, tree) for job in jobs), strict=True))


def _trace_new_skips(results: Iterable[SuiteRuns], uses: Uses, code: Iterable[str]) -> None:
    is_changed = set(code).__contains__
    for runs in results:
        new = {test for test in runs.change.cases if file_of(test) in uses.changes} - runs.existing.keys()
        runs.change = with_skips_traced(runs.change, uses.after, new.__contains__, is_changed, strict=False)


def _frozen_skips_traced(reports: list[Report], uses: Uses, runs: Sequence[Run]) -> list[Report]:
    """A worker must have no say in whether its own tests run, not even by telling them what machine they are on."""
    binding = binding_tests(runs)
    selectors = {selector for _, _, own in binding for selector in own}
    writes = {path for _, task, own in binding if own for path in task.writes}

    def is_frozen(test: str) -> bool:
        return not selectors.isdisjoint(selectors_of(test))

    return [with_skips_traced(each, uses.after, is_frozen, partial(covers, writes), strict=True) for each in reports]


def _confirmed(project: Project, uses: Uses, sides: dict[str, Side]) -> dict[str, Side]:
    """The tests' files need no proof, so under `require_proof` one that the new code imports is not theirs."""
    needs_proof = matcher(project.policy.paths.require_proof)
    adopted = uses.imported_by_new_code([path for path in sides if needs_proof(path)])
    return {path: side for path, side in sides.items() if path not in adopted}


def _edits(
    project: Project, uses: Uses, suites: list[Suite], results: list[SuiteRuns], moved: Mapping[str, str]
) -> tuple[dict[str, Edit], dict[str, Steers]]:
    """The text of each path that the gate may need, and how those that may need an owner steer the tests."""
    steering = _steering_files(project, uses, suites, _on_change(results))
    needs_proof = matcher(project.policy.paths.require_proof)
    with_tests: set[str] = set()
    for result in results:
        with_tests.update(
            map(file_of, (*result.existing, *result.change.cases)), result.put_back, result.weakening.files
        )
    edits, steers = {}, {}
    for path, (old, new) in (_doubted_files(uses, results) | uses.changes).items():
        is_about_tests = path in with_tests or is_test_side(path)
        may_need_an_owner = old != new and steering.concerns(path)
        if is_about_tests or may_need_an_owner or needs_proof(path):
            edits[path] = _edit_of(project.objects, old, new)
        if is_about_tests:
            edits[path] = outlined(path, edits[path])
        if may_need_an_owner:
            steers[path] = steering.of(path, edits[path])
            if _is_harmless(path, edits[path], uses, moved):
                steers[path] = Steers(is_harmless=True)
    return edits, steers


def _is_harmless(path: str, edit: Edit, uses: Uses, moved: Mapping[str, str]) -> bool:
    """Whether a change to a file that could steer CI or the tests does not."""
    if path.startswith(".github/"):
        from telos.languages.workflows import is_harmless

        return is_harmless(path, edit, uses.before.files)
    if path == ".travis.yml":
        from telos.languages import travis

        return travis.is_harmless(edit)
    if posixpath.basename(path) != "conftest.py":
        return False
    from telos.languages.python.fixtures import only_gains_fixtures

    return _moves_with_its_tests(path, uses, moved) or only_gains_fixtures(edit, uses.before, uses.after)


def _moves_with_its_tests(path: str, uses: Uses, moved: Mapping[str, str]) -> bool:
    """It must come to rule the very tests that it ruled."""
    for old, new in moved.items():
        if path in (old, new):
            ruled = {moved.get(test, test) for test in _tests_under(uses.before.paths, old)}
            return ruled == _tests_under(uses.after.paths, new)
    return False


def _tests_under(paths: Iterable[str], conftest: str) -> set[str]:
    return {path for path in paths if path.startswith(conftest.removesuffix("conftest.py")) and is_test_file(path)}


def _steering_files(project: Project, uses: Uses, suites: list[Suite], reports: list[Report]) -> SteeringFiles:
    loaded = [path for report in reports for path in report.loaded]
    tools = [tool for report in reports for tool in report.reads.tools]
    return SteeringFiles(project.policy, suites, loaded, [*tools, *uses.launch.tools])


def _doubted_files(uses: Uses, results: list[SuiteRuns]) -> Changes:
    """A request shows the source of a test that is amended from elsewhere, though its own file is unchanged."""
    base = uses.before.files
    doubted = {
        file_of(test)
        for runs in results
        for test in (*runs.doubts(), *runs.weakening.witnesses, *runs.weakening.untold)
    }
    items = {path: base.objects.find(base.tree, path) for path in sorted(doubted)}
    return {path: (item, item) for path, item in items.items() if item}


def _edit_of(objects: Objects, old: Item | None, new: Item | None) -> Edit:
    (before, old_mode), (after, new_mode) = (_text_and_mode(objects, item) for item in (old, new))
    return Edit(before, after, (old_mode, new_mode))


def _text_and_mode(objects: Objects, item: Item | None) -> tuple[str | None, str]:
    if item is None:
        return None, ""
    return objects.text(item), item.mode


def _uninstalled(project: Project, base: str, tree: str, suites: list[Suite], changes: Changes) -> dict[str, list[str]]:
    if not any(map(is_manifest, changes)):
        return {}
    old, new = project.objects.files(base), project.objects.files(tree)
    added = {suite.label: sorted(declared(new, suite) - declared(old, suite)) for suite in suites if not suite.setup}
    return {label: requirements for label, requirements in added.items() if requirements}
