"""For work that is already there: the plan that its diff implies, and whether its own tests prove it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice

from telos.controller.before import confirmed
from telos.gate.facts import Tested
from telos.gate.ledger.evidence import Run
from telos.gate.ledger.history import History
from telos.gate.testing.outcomes import Report
from telos.gate.testing.sides import Side
from telos.languages.layout import is_source, is_test_file, is_test_side
from telos.languages.outlines import asserts_something
from telos.languages.protocol import Job
from telos.merkle_dag import limits
from telos.merkle_dag.lineage import hashed
from telos.merkle_dag.plan import Plan, Task, file_of
from telos.merkle_dag.tree import Artifact, tree_hash
from telos.verifier.change import Change
from telos.verifier.project import by_suite
from telos.verifier.testing.gather import tested
from telos.verifier.testing.remembering import remembered
from telos.workspace.threads import Background

_NAMED = 3
# The suite and its old form. With no more cores than these, the run on the old code goes beside the trials.
_LONG_RUNS = 2


def derived_plan(goal: str, work: Sequence[Artifact], failed_before: Sequence[str]) -> Plan:
    tests = tuple(sorted(set(map(file_of, failed_before))))
    task = Task("change", goal, tuple(a.path for a in work), tests, proof="new" if tests else "preserve")
    return hashed(Plan(1, "", goal, (), change=tree_hash(work)), [task])


def try_work(change: Change, earlier: list[Run], goal: str, work: Sequence[Artifact]) -> tuple[Tested, list[str]]:
    """Runs the tests, and meanwhile the change's own tests on the old code. Those that fail there are its proof."""
    run_tests = partial(_try_work, change, earlier, goal, work)
    return remembered(change.project, change.judged, earlier, work, run_tests)


def _try_work(change: Change, earlier: list[Run], goal: str, work: Sequence[Artifact]) -> tuple[Tested, list[str]]:
    project = change.project
    suites = project.suites(change.judged, (run.plan for run in earlier))
    # A test and the code that it proves may come in different commits, each certified as it came.
    certified = [artifact for run in earlier if run.plan.is_from_diff for artifact in run.artifacts]
    authored = list(dict.fromkeys(artifact.path for artifact in (*certified, *work)))
    files = [path for path in authored if is_test_file(path) and project.objects.find(change.judged, path)]
    routed = by_suite(suites, files)
    jobs = [Job(suites[index], tuple(own), seconds=limits.PATIENCE_SECONDS) for index, own in routed.items()]
    # The files' names nearly always tell the code from the tests, so the run need not wait to learn which is which.
    guessed = [path for path in authored if not is_test_side(path)]
    on_old_code = cache(lambda: Background(partial(_on_old_code, change, jobs, guessed)))
    if project.harness.executor.slots(change.judged) > _LONG_RUNS:
        on_old_code()
    runs = [*earlier, Run(History(), derived_plan(goal, work, ()), {}, work)]
    results = tested(project, change.judged, runs, is_shown=True, suites_ended=on_old_code)
    on_old_code().wait()
    code = [path for path in authored if _is_code(path, results.sides)]
    return results, list(islice(_proofs(change, jobs, code, results), _NAMED))


def _is_code(path: str, sides: Mapping[str, Side]) -> bool:
    """Test data keeps its new form, since a test that fails only for lack of its data proves nothing."""
    return path not in sides or (sides[path] == "unsure" and is_source(path))


def _on_old_code(change: Change, jobs: Sequence[Job], code: Sequence[str]) -> tuple[str, list[Report]]:
    """The tree with the old code and the new tests, and each job's report on it."""
    project = change.project
    if not jobs or not code:
        return change.judged, [Report() for _ in jobs]
    tree = project.objects.edited(
        change.judged, {path: project.objects.find(project.harness.trusted, path) for path in code}
    )
    return tree, [project.harness.run(job, tree) for job in jobs]


def _proofs(change: Change, jobs: Sequence[Job], code: Sequence[str], results: Tested) -> Iterator[str]:
    tree, reports = _on_old_code(change, jobs, code)
    existing = {test for runs in results.runs for test in runs.existing}
    passing = [test for test, case in results.cases.items() if case.outcome == "passed"]
    for job, first in zip(jobs, reports, strict=True):
        own = set(job.only)
        tests = [test for test in passing if file_of(test) in own]
        new_tests = [test for test in tests if test not in existing]
        report = confirmed(change.project.harness, job, first, (tree, change.judged), new_tests)
        for test in tests:
            if "failed" in (report.outcome(test), report.outcome(file_of(test))) and _asserts(change, test):
                yield test


def _asserts(change: Change, test: str) -> bool:
    path, _, name = test.partition("::")
    return asserts_something(path, change.project.objects.files(change.judged).text(path), name)
