"""`agy`, the seat that applies rules and has no model."""

from collections.abc import Iterator, Mapping

from telos.gate.assertions import asserts_something
from telos.gate.codes import Code
from telos.gate.verdict import Finding
from telos.merkle_dag import limits
from telos.merkle_dag.paths import covers, is_reserved
from telos.merkle_dag.plan import Plan, Task, file_of

from .judgment import Concern, Judgment

VERSION = "agy-1"


def apply_rules(plan: Plan, tests: Mapping[str, Mapping[str, str]], folders: frozenset[str]) -> list[Finding]:
    """`tests` holds the files under each path named as a test, and `folders` the writes that are folders."""
    findings = [
        Finding(Code.PATH_ESCAPE, "it is inside .git or .telos", "take it out of the change", path=path)
        for path in plan.paths
        if is_reserved(path)
    ]
    for task in () if plan.change else plan.tasks:
        for code, message, remedy in (
            *_paths(plan, task, tests, folders),
            *proof_faults(task, tests),
            *_limits(task, tests),
        ):
            findings.append(Finding(code, message, remedy, task=task.id))
    return findings


def judgment_of(findings: list[Finding]) -> Judgment:
    if not findings:
        return Judgment("approve", "the paths, proofs, assertions and limits pass the rules", ())
    concerns = tuple(Concern(f.task or f.path or "plan", f"{f.message}; {f.remedy}", "high") for f in findings)
    return Judgment("revise", f"it breaks {len(findings)} of the rules", concerns)


_Fault = tuple[str, str, str]


def _paths(plan: Plan, task: Task, tests: Mapping[str, Mapping[str, str]], folders: frozenset[str]) -> Iterator[_Fault]:
    for path in folders.intersection(task.writes):
        yield Code.PLAN_INVALID, f"it writes {path}, which is a folder", f"declare it as {path}/"
    for selector in (*task.tests, *task.held_out) if task.proof == "new" else ():
        for path in tests[file_of(selector)]:
            if path not in plan.files and covers(task.writes, path):
                yield (
                    Code.PLAN_INVALID,
                    f"its worker could rewrite its own test {path}",
                    "freeze that test under `files`",
                )


def proof_faults(task: Task, tests: Mapping[str, Mapping[str, str]]) -> Iterator[_Fault]:
    selectors = (*task.tests, *task.held_out)
    missing = [selector for selector in selectors if not tests[file_of(selector)]]
    for selector in missing:
        yield Code.VACUOUS_TEST, f"{selector} matches no test file", "freeze the file under `files`, or mend the path"
    if task.proof == "preserve" or task.check or missing:
        return
    if not selectors:
        yield Code.VACUOUS_TEST, "nothing proves it", 'give it `tests` or a `check`, or set `proof = "preserve"`'
    elif not any(
        asserts_something(path, source, selector.partition("::")[2])
        for selector in selectors
        for path, source in tests[file_of(selector)].items()
    ):
        yield Code.VACUOUS_TEST, "its tests assert nothing", "make a test check what the requirements promise"


def _limits(task: Task, tests: Mapping[str, Mapping[str, str]]) -> Iterator[_Fault]:
    if len(task.requirements) > limits.REQUIREMENTS_CHARS or not task.requirements.strip():
        cause = f"its requirements are blank or pass the limit of {limits.REQUIREMENTS_CHARS:,} characters"
        yield Code.PLAN_INVALID, cause, "say briefly what is wanted, or split the task"
    for selector in task.tests:
        for path, source in tests[file_of(selector)].items():
            if len(source) > limits.FROZEN_FILE_BYTES:
                yield Code.PLAN_INVALID, f"{path} passes the limit of {limits.FROZEN_FILE_BYTES:,} bytes", "split it"
