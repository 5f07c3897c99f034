"""Shows a person what a revision does to a frozen test, and why, before they sign for it."""

from msgspec.structs import replace

from telos.council.reading import diff_of
from telos.gate.decide import ALTERED_TEST
from telos.gate.screens import masked
from telos.gate.verdict import Finding
from telos.merkle_dag.tree import Artifact

from .run import OpenRun


def explained(run: OpenRun, finding: Finding) -> Finding:
    """Any other finding comes back as it is."""
    if not finding.message.startswith(ALTERED_TEST):
        return finding
    now = run.plan.files.get(finding.path or "")
    earlier = (each for planned in run.history.started.values() for each in planned.frozen)
    forms = dict.fromkeys(each.after for each in earlier if each.path == finding.path and each.after != now)
    diffs = [diff_of(run.project.objects, Artifact(finding.path or "", form, now), 3) for form in forms]
    return replace(finding, output=masked("\n".join([*_reasons(run), *diffs])))


def _reasons(run: OpenRun) -> list[str]:
    reasons = []
    failures = [pair for own in run.history.failures.values() for pair in own]
    if failures:
        _, failure = max(failures, key=lambda pair: pair[0])
        reasons.append(f"The task {failure.task} had ended with {failure.code}.")
    given = [f"The planner's reason: {draft.reason}" for draft in run.history.drafts if draft.reason]
    return [*reasons, *(given or ["The planner gave no reason."])]
