"""For work that is already there: the plan that its diff implies, and whether its own tests prove it."""

import time
from collections.abc import Sequence
from functools import partial
from itertools import islice

from telos.gate.assertions import asserts_something
from telos.gate.evidence import Run
from telos.gate.facts import Tested
from telos.gate.history import History
from telos.gate.layout import is_test_file, is_test_side
from telos.gate.outcomes import Report
from telos.merkle_dag import limits
from telos.merkle_dag.lineage import hashed
from telos.merkle_dag.plan import Plan, Task, file_of
from telos.merkle_dag.tree import Artifact, tree_hash
from telos.workspace.runners.protocol import Job
from telos.workspace.site import by_suite
from telos.workspace.threads import Background

from .change import Change
from .testing import tested

_NAMED = 3


def derived_plan(goal: str, work: Sequence[Artifact], failed_before: Sequence[str]) -> Plan:
    tests = tuple(sorted(set(map(file_of, failed_before))))
    task = Task("change", goal, tuple(a.path for a in work), tests, proof="new" if tests else "preserve")
    return hashed(Plan(1, "", goal, (), change=tree_hash(work)), [task])


def try_work(change: Change, earlier: list[Run], goal: str, work: Sequence[Artifact]) -> tuple[Tested, list[str]]:
    """Runs the tests, and meanwhile the change's own tests on the old code. Those that fail there are its proof."""
    site, objects = change.site, change.site.objects
    suites = site.suites(change.judged, (run.plan for run in earlier))
    # A test and the code that it proves may come in different commits, each certified as it came.
    authored = dict.fromkeys(
        a.path for own in (*(run.artifacts for run in earlier if run.plan.change), work) for a in own
    )
    code = [path for path in authored if not is_test_side(path)]
    files = [path for path in authored if code and is_test_file(path) and objects.find(change.judged, path)]
    routed = by_suite(suites, files)

    def on_old_code(seconds: int) -> list[Report]:
        tree = objects.edited(change.judged, {path: objects.find(site.lab.trusted, path) for path in code if routed})
        return [site.lab.run(Job(suites[n], tuple(paths), seconds=seconds), tree) for n, paths in routed.items()]

    before, started = Background(partial(on_old_code, limits.PATIENCE_SECONDS)), time.monotonic()
    try:
        results = tested(site, change.judged, [*earlier, Run(History(), derived_plan(goal, work, ()), {}, work)])
        patience = int(5 * (time.monotonic() - started))
    finally:
        before.wait()
    reports = before.result()
    if patience > limits.PATIENCE_SECONDS and any(report.fault for report in reports):
        reports = on_old_code(patience)
    existing = {test for runs in results.runs for test in runs.existing}

    def fails_before(test: str) -> bool:
        return any(
            "failed" in (report.outcome(test), report.outcome(file_of(test)))
            or ("time limit" in report.fault and file_of(test) in paths and test not in existing)
            for report, paths in zip(reports, routed.values(), strict=True)
        )

    own = set(files)
    proofs = (
        test
        for test, case in results.cases.items()
        if case.outcome == "passed" and file_of(test) in own and fails_before(test)
        if asserts_something(file_of(test), objects.files(change.judged).text(file_of(test)), test.partition("::")[2])
    )
    return results, list(islice(proofs, _NAMED))
