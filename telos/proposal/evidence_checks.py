"""The closed list of evidence checks. Each says whether the fault is there, or None if it cannot tell."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from telos.gate.errors import Refused
from telos.gate.ledger.history import History
from telos.gate.review.judgment import ConcernEvidence, EvidenceKind, Stage
from telos.gate.testing.outcomes import selectors_of
from telos.gate.testing.proof import picked_cases
from telos.languages.protocol import Job
from telos.languages.steering import SteeringFiles
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed, parse
from telos.merkle_dag.lineage import hashed
from telos.merkle_dag.paths import covers, matcher, path_problem
from telos.merkle_dag.tree import bound
from telos.verifier.project import by_suite
from telos.workspace.git.objects import item_of

from .run import OpenRun


@dataclass(frozen=True)
class EvidenceCheck:
    """`tree` is what the seat judged: the start with the frozen files, or the finished work."""

    run: OpenRun
    stage: Stage
    tree: str
    evidence: ConcernEvidence

    def reproduced(self) -> bool | None:
        return _CHECKERS[self.evidence.kind](self)

    def content(self, path: str | None = None) -> bytes | None:
        return self.run.project.objects.files(self.tree).data(path or self.evidence.path)

    @property
    def is_unbuilt(self) -> bool:
        """Whether the file is one that a task has yet to write, so that its present state is no fault."""
        plan = self.run.plan
        return (
            self.stage == "review"
            and not plan.is_from_diff
            and any(covers(t.writes, self.evidence.path) for t in plan.tasks)
        )


def _test_fails(claim: EvidenceCheck) -> bool | None:
    plan = claim.run.plan
    project = claim.run.project
    test = claim.evidence.path
    tasks = [task for task in plan.tasks if selectors_of(test).intersection((*task.tests, *task.held_out))]
    # Before the work, a task's new tests are meant to fail.
    if not tasks or (claim.stage == "review" and not plan.is_from_diff and any(task.proof == "new" for task in tasks)):
        return False
    suites = project.suites(claim.tree, [plan])
    for index in by_suite(suites, [test]):
        report = project.harness.run(Job(suites[index], (test,)), claim.tree)
        if not report.fault:
            return any(
                case.outcome in ("failed", "suspect") for case in picked_cases(report.cases, [test])[test].values()
            )
    return None


def _artifact_hash(claim: EvidenceCheck) -> bool:
    """Hashes the stored content again. The judged tree would not do: a review's has none of the settled work."""
    signed = (a for a in claim.run.history.artifacts(claim.run.plan) if a.path == claim.evidence.path)
    return any(bound(claim.run.project.objects.entry(item_of(a.after))) != bound(a.after) for a in signed)


def _plan_hash(claim: EvidenceCheck) -> bool:
    return hashed(claim.run.plan, claim.run.plan.tasks) != claim.run.plan


def _provenance(claim: EvidenceCheck) -> bool:
    council = claim.run.council
    return any(council.fault(review) for _, review in council.history.reviews)


def _signature(claim: EvidenceCheck) -> bool:
    try:
        signers = History(claim.run.journal.ledger).signers
    except Refused:
        return True
    return not claim.run.project.policy.trusts(*signers)


def _document(claim: EvidenceCheck, path: str) -> Any:
    return parse(claim.content(path) or b"", toml=path.endswith(".toml"), limit=limits.TEXT_BYTES)


def _schema(claim: EvidenceCheck) -> bool | None:
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if claim.content() is None or claim.content(claim.evidence.value) is None:
        return False
    try:
        schema = _document(claim, claim.evidence.value)
        validator = validators.validator_for(schema, Draft202012Validator)
        validator.check_schema(schema)
        # The empty registry keeps a `$ref` from being fetched.
        return not validator(schema, registry=Registry()).is_valid(_document(claim, claim.evidence.path))
    except (Malformed, SchemaError, Unresolvable, RecursionError, TypeError):
        return None


def _path_policy(claim: EvidenceCheck) -> bool:
    run = claim.run
    path = claim.evidence.path
    steering = SteeringFiles(run.project.policy, run.project.suites(claim.tree, [run.plan]))
    is_barred = path_problem(path) or steering.needs_an_owner(path) or matcher(run.history.opened.protected)(path)
    return bool(is_barred) and covers(set(run.plan.paths), path)


def _json_equals(claim: EvidenceCheck) -> bool:
    try:
        value = _document(claim, claim.evidence.path)
        for token in claim.evidence.pointer.split("/")[1:]:
            key = token.replace("~1", "/").replace("~0", "~")
            if isinstance(value, list):
                value = value[int(key)]
            else:
                value = value[key]
    except (ValueError, LookupError, TypeError):
        return False
    try:
        claimed = json.loads(claim.evidence.value)
    except ValueError:
        claimed = claim.evidence.value
    return bool(value == claimed) and isinstance(value, bool) == isinstance(claimed, bool)


def _exists(claim: EvidenceCheck) -> bool:
    return claim.run.project.objects.locate(claim.tree, claim.evidence.path) is not None


def _contains(claim: EvidenceCheck) -> bool:
    return bool(claim.evidence.value) and claim.evidence.value.encode() in (claim.content() or b"")


def _of_a_file(checker: Callable[[EvidenceCheck], bool | None]) -> Callable[[EvidenceCheck], bool | None]:
    """Wraps a check of a file, so that it finds no fault in an invalid path or in a file that is not built yet."""

    def check(claim: EvidenceCheck) -> bool | None:
        if claim.is_unbuilt or path_problem(claim.evidence.path):
            return False
        return checker(claim)

    return check


_CHECKERS: dict[EvidenceKind, Callable[[EvidenceCheck], bool | None]] = {
    "test-fails": _test_fails,
    "artifact-hash": _artifact_hash,
    "plan-hash": _plan_hash,
    "provenance": _provenance,
    "signature": _signature,
    "path-policy": _path_policy,
    "schema": _of_a_file(_schema),
    "file-exists": _of_a_file(_exists),
    "file-missing": _of_a_file(lambda claim: not _exists(claim)),
    "file-contains": _of_a_file(_contains),
    "file-lacks": _of_a_file(lambda claim: _exists(claim) and bool(claim.evidence.value) and not _contains(claim)),
    "json-equals": _of_a_file(_json_equals),
}
