"""What a task's own tests prove."""

from collections.abc import Iterable, Iterator, Mapping

from telos.gate.codes import Code
from telos.gate.verdict import Finding
from telos.merkle_dag.plan import Task, file_of

from .failures import failure_findings
from .outcomes import Case, selected

CHECK = "check"


def picked_cases(cases: Mapping[str, Case], selectors: Iterable[str]) -> dict[str, dict[str, Case]]:
    """The cases of each selector. One whose file did not load gets that file's case."""
    picked = {}
    for selector, tests in selected(cases, selectors).items():
        picked[selector] = {test: cases[test] for test in tests or [file_of(selector)] if test in cases}
    return picked


def task_findings(
    task: Task, selectors: Iterable[str], picked: Mapping[str, Mapping[str, Case]], check: Case | None
) -> Iterator[Finding]:
    """Every test must pass, except that one skipped by its own marker is allowed beside another that passes."""
    cases: dict[str, Case] = {}
    for selector in selectors:
        cases |= picked[selector]
        if not picked[selector]:
            yield Finding(Code.VACUOUS_TEST, f"{selector} matches no test", "mend the plan", task.id, file_of(selector))
    failing = {test: case.output for test, case in cases.items() if case.outcome not in ("passed", "marked")}
    yield from failure_findings(Code.TEST_FAILED, "does not pass", failing, task.id)
    if cases and all(case.outcome == "marked" for case in cases.values()):
        yield Finding(Code.TEST_FAILED, "all of its tests are skipped", "give it a test that runs here", task.id)
    check = check or Case("failed")
    if task.check and check.outcome != "passed":
        message = f"its check fails: {' '.join(task.check)}"
        yield Finding(Code.TEST_FAILED, message, "mend the code", task.id, test=CHECK, output=check.output or None)
