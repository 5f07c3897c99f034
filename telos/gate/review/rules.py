"""`agy`, the seat that applies rules and has no model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from telos.gate.codes import Code
from telos.gate.verdict import Finding
from telos.merkle_dag import limits
from telos.merkle_dag.paths import covers, is_reserved
from telos.merkle_dag.plan import Plan, Task, file_of

from .judgment import Concern, Judgment

VERSION = "agy-1"


@dataclass(frozen=True)
class PlanTests:
    """`files` has the text of the files under each path named as a test. `asserting` are the selectors that assert."""

    files: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    asserting: frozenset[str] = frozenset()


def apply_rules(plan: Plan, tests: PlanTests, folders: frozenset[str]) -> list[Finding]:
    """`folders` are the paths that the plan writes as files, and that are folders."""
    findings = [
        Finding(Code.PATH_ESCAPE, "it is inside .git or .telos", "take it out of the change", path=path)
        for path in plan.paths
        if is_reserved(path)
    ]
    if plan.is_from_diff:
        return findings
    for task in plan.tasks:
        faults = (*_paths(plan, task, tests, folders), *proof_faults(task, tests), *_limits(task, tests))
        findings += [Finding(*fault, task=task.id) for fault in faults]
    return findings


def judgment_of(findings: list[Finding]) -> Judgment:
    if not findings:
        return Judgment("approve", "the paths, proofs, assertions and limits pass the rules", ())
    concerns = tuple(Concern(f.task or f.path or "plan", f"{f.message}; {f.remedy}", "high") for f in findings)
    return Judgment("revise", f"it breaks {len(findings)} of the rules", concerns)


_Fault = tuple[Code, str, str]


def _paths(plan: Plan, task: Task, tests: PlanTests, folders: frozenset[str]) -> Iterator[_Fault]:
    for path in folders.intersection(task.writes):
        yield Code.PLAN_INVALID, f"it writes {path}, which is a folder", f"declare it as {path}/"
    if task.proof != "new":
        return
    for selector in (*task.tests, *task.held_out):
        for path in tests.files[file_of(selector)]:
            if path not in plan.files and covers(task.writes, path):
                yield (
                    Code.PLAN_INVALID,
                    f"its worker could rewrite its own test {path}",
                    "freeze that test under `files`",
                )


def proof_faults(task: Task, tests: PlanTests) -> Iterator[_Fault]:
    selectors = (*task.tests, *task.held_out)
    missing = [selector for selector in selectors if not tests.files[file_of(selector)]]
    for selector in missing:
        yield Code.VACUOUS_TEST, f"{selector} matches no test file", "freeze the file under `files`, or mend the path"
    if task.proof == "preserve" or task.check or missing:
        return
    if not selectors:
        yield Code.VACUOUS_TEST, "nothing proves it", 'give it `tests` or a `check`, or set `proof = "preserve"`'
    elif tests.asserting.isdisjoint(selectors):
        yield Code.VACUOUS_TEST, "its tests assert nothing", "make a test check what the requirements promise"


def _limits(task: Task, tests: PlanTests) -> Iterator[_Fault]:
    if len(task.requirements) > limits.REQUIREMENTS_CHARS or not task.requirements.strip():
        cause = f"its requirements are blank or pass the limit of {limits.REQUIREMENTS_CHARS:,} characters"
        yield Code.PLAN_INVALID, cause, "say briefly what is wanted, or split the task"
    for selector in task.tests:
        for path, source in tests.files[file_of(selector)].items():
            if len(source) > limits.FROZEN_FILE_BYTES:
                yield Code.PLAN_INVALID, f"{path} passes the limit of {limits.FROZEN_FILE_BYTES:,} bytes", "split it"
