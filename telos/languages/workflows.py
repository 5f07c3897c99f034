"""Tells whether a change to a GitHub workflow can affect how changes are judged, or reach a secret."""

import json
import posixpath
import re

from telos.gate.edits import Edit
from telos.workspace.git.objects import Files

from .ci_steps import WORKFLOW, parsed, runs_tests
from .manifests import at, strings, table, tables

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}", re.DOTALL)
# The gate itself, a secret, a token that can write, or a machine of the project's own.
_POWER = re.compile(
    r"""(?i)telos|\bsecrets\b|\bgithub\W+token\b|toJSON\(\s*github\s*\)|"write(-all)?"|"environment"|self-hosted"""
)
# A run that one of these starts has the base's secrets and caches, whoever caused it.
_TRUSTED_EVENTS = re.compile(r"pull_request_target|workflow_run|workflow_call|issue_comment|discussion")
# Of a job or a step that runs tests, these say whether it runs and whether its failure counts.
_DECIDING = ("if", "continue-on-error", "needs", "run", "shell", "env", "working-directory", "defaults")
_LOCAL_ACTIONS = ".github/actions/"
_TEXT_CHARS = 200_000


def is_harmless(path: str, edit: Edit, base: Files) -> bool:
    if "120000" in edit.modes:
        return False
    if path.startswith(_LOCAL_ACTIONS):
        return _is_harmless_action(path, edit, base)
    if not WORKFLOW.fullmatch(path):
        return False
    old, new = (_loaded(text) for text in (edit.before, edit.after))
    if old is None or new is None:
        return False
    return _powerful_parts(old) == _powerful_parts(new) and _testing_parts(old).items() <= _testing_parts(new).items()


def _loaded(text: str | None) -> dict[str, object] | None:
    """None for a file that cannot be read as a workflow. Aliases could make a small one huge, so they are not read."""
    if text is None:
        return {}
    if len(text) > _TEXT_CHARS or re.search(r"(?m)(^|[:,\[{-])\s*\*\w", text):
        return None
    workflow = table(parsed(text))
    if not table(workflow, "jobs"):
        return None
    return workflow


def _powerful_parts(workflow: dict[str, object]) -> dict[str, object]:
    """The jobs that hold a power, those whose results they take, and the settings that they all share."""
    jobs = table(workflow, "jobs")
    shared = {key: value for key, value in workflow.items() if key not in ("jobs", "name", "run-name")}
    is_all = _has_power(shared) or _TRUSTED_EVENTS.search(json.dumps(workflow.get("on")))
    powerful = [name for name, job in jobs.items() if is_all or _has_power({name: job}) or _may_pose_as_the_gate(job)]
    # The list grows while it is read.
    for name in powerful:
        powerful += [needed for needed in strings(at(jobs, name, "needs")) if needed not in powerful]
    if not powerful:
        return {}
    return shared | {"jobs": {name: jobs.get(name) for name in powerful}}


def _has_power(part: object) -> bool:
    return _POWER.search(json.dumps(part)) is not None


def _may_pose_as_the_gate(job: object) -> bool:
    """A required check is known by its name alone, and an expression can spell any name."""
    pieces = _EXPRESSION.split(str(at(job, "name") or "").strip())
    return re.fullmatch(".*".join(re.escape(piece.strip()) for piece in pieces), "telos", re.IGNORECASE) is not None


def _testing_parts(workflow: dict[str, object]) -> dict[str, str]:
    """What decides whether the workflow's tests run and count. A change may add to these."""
    found = {}
    for name, job in table(workflow, "jobs").items():
        steps = [step for step in tables(at(job, "steps")) if runs_tests(str(step.get("run", "")))]
        for step in steps:
            setting = [workflow.get("on"), *([at(part, key) for key in _DECIDING] for part in (workflow, job, step))]
            found[f"{name} {step['run']}"] = json.dumps(setting, sort_keys=True)
    return found


def _is_harmless_action(path: str, edit: Edit, base: Files) -> bool:
    """An action has the powers of whichever job uses it, and one action may use another."""
    texts = [base.text(other) for other in base.paths if WORKFLOW.fullmatch(other)]
    workflows = [_loaded(text) for text in texts if _LOCAL_ACTIONS in text]
    if any(each is None or _LOCAL_ACTIONS in json.dumps(_powerful_parts(each)) for each in workflows):
        return False
    return posixpath.basename(path).startswith("action.") and not runs_tests(edit.before or "")
