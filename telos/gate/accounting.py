"""Every changed byte is explained: the diff must be exactly what the runs signed."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from telos.merkle_dag.paths import covers, is_reserved, matcher
from telos.merkle_dag.plan import Task
from telos.merkle_dag.tree import Artifact, Entry, bound, tree_hash

from .codes import Code
from .ledger.evidence import Run
from .ledger.stored import RESTORE
from .verdict import Finding

CERTIFY = "run `telos certify`"


def signed_steps(runs: Sequence[Run]) -> dict[str, list[Artifact]]:
    """Each path's signed changes, in order.

    Where one change starts from the file that the one before ended with, the two become one. A run of `certify` signs
    a path from the merge base, so it replaces what earlier runs signed for it.
    """
    steps: dict[str, list[Artifact]] = {}
    for run in runs:
        for artifact in run.artifacts:
            earlier = steps.get(artifact.path, [])
            if run.plan.is_from_diff:
                earlier = []
            if earlier and bound(earlier[-1].after) == bound(artifact.before):
                steps[artifact.path] = [*earlier[:-1], replace(earlier[-1], after=artifact.after)]
            else:
                steps[artifact.path] = [*earlier, artifact]
    return steps


def is_plain_match(steps: Sequence[Artifact], found: Artifact) -> bool:
    """Whether the file is as it was signed, on the base that it was signed on (or the base has the change already)."""
    last = steps[-1]
    return found == last or (
        bound(found.after) == bound(last.after) and bound(found.before) in (bound(last.before), bound(last.after))
    )


def unexplained(
    runs: Sequence[Run], files: Mapping[str, Artifact], carried: Mapping[str, Entry | None]
) -> Iterator[Finding]:
    """`files` has every changed or signed path at the merge base and now. `carried` has the clean three-way merges."""
    steps = signed_steps(runs)
    writers: dict[str, str] = {}
    for path, found in files.items():
        if path not in steps:
            if bound(found.before) != bound(found.after):
                yield Finding(
                    Code.UNDECLARED_CHANGE, "no run explains this change", f"drop it, or {CERTIFY}", path=path
                )
        elif not is_plain_match(steps[path], found) and not (
            path in carried and bound(carried[path]) == bound(found.after)
        ):
            writers = writers or {a.path: s.task for run in runs for s in run.settlements.values() for a in s.artifacts}
            cause = _mismatch(steps[path][-1], found)
            yield Finding(Code.ARTIFACT_MISMATCH, cause, f"restore it, or {CERTIFY}", writers.get(path), path)
    for path in steps.keys() - files.keys():
        yield Finding(Code.ARTIFACT_MISMATCH, "it was not looked at", CERTIFY, path=path)


def _mismatch(signed: Artifact, found: Artifact) -> str:
    if bound(found.before) != bound(signed.before):
        return "it is not the clean merge of what was settled with the base's version"
    if found.after is None:
        return "deleted after it was settled"
    if signed.after and signed.after.hash == found.after.hash:
        return "its mode changed after it was settled"
    return "changed after it was settled"


def settlement_findings(run: Run) -> Iterator[Finding]:
    """Every task settled, under authority, on its parents' work, within its declared paths and with its proof."""
    plan, history = run.plan, run.history
    if {artifact.path: artifact.after for artifact in history.frozen} != plan.files:
        yield Finding(Code.PLAN_TAMPERED, "the ledger froze other files than the plan's", RESTORE)
    for task_id in history.unauthorized:
        yield Finding(Code.NOT_AUTHORIZED, "it was settled before its plan was authorized", RESTORE, task_id)
    latest: dict[str, Entry | None] = {}
    for task in plan.tasks:
        settled = run.settlements.get(task.id)
        if settled is None:
            remedy = f"run `telos build --run {history.run}`"
            yield Finding(Code.STALE_LINEAGE, "it has no settlement for the plan as it is", remedy, task.id)
            continue
        if task.proof == "new" and not settled.failed_before:
            yield Finding(Code.VACUOUS_TEST, "none of its tests failed before the work", "mend the plan", task.id)
        if plan.is_from_diff and plan.change != tree_hash(settled.artifacts):
            yield Finding(Code.ARTIFACT_MISMATCH, "what was settled is not what was reviewed", CERTIFY, task.id)
        yield from _artifact_findings(run, task, settled.artifacts, latest)


def _artifact_findings(
    run: Run, task: Task, artifacts: Sequence[Artifact], latest: dict[str, Entry | None]
) -> Iterator[Finding]:
    """`latest` has each path as the tasks before this one left it, and is brought up to date."""
    declared = set(task.writes)
    is_off_limits = matcher(run.history.opened.protected)
    for artifact in artifacts:
        path = artifact.path
        if not covers(declared, path) or path in run.plan.files or is_reserved(path) or is_off_limits(path):
            yield Finding(Code.UNDECLARED_CHANGE, "the task may not write it", RESTORE, task.id, path)
        if path in latest and bound(latest[path]) != bound(artifact.before):
            yield Finding(Code.STALE_LINEAGE, "it was not built on its parent's version", RESTORE, task.id, path)
        latest[path] = artifact.after
