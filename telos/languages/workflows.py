"""Tells whether a change to a GitHub workflow can affect how changes are judged, or reach a secret."""

import json
import posixpath
import re

from telos.gate.edits import Edit
from telos.workspace.git.objects import Files

from .ci_steps import WORKFLOW, mapping_of, runs_tests
from .manifests import at, strings, table, tables

_EXPRESSION = re.compile(r"\$\{\{.*?\}\}", re.DOTALL)
# The gate itself, a secret, a token that can write, or a machine of the project's own.
_POWER = re.compile(
    r"""(?i)telos|\bsecrets\b|\bgithub\W+token\b|toJSON\(\s*github\s*\)|"write(-all)?"|"environment"|self-hosted"""
)
_HOSTED_RUNNER = re.compile(r"(?i)(ubuntu|windows|macos)-.*|.*\$\{\{.*")
# A run that one of these starts has the base's secrets and caches, whoever caused it.
_TRUSTED_EVENTS = re.compile(r"pull_request_target|workflow_run|workflow_call|issue_comment|discussion")
# Of a job or a step that runs tests, these say whether it runs and whether its failure counts.
_DECIDING = ("if", "continue-on-error", "needs", "run", "shell", "env", "working-directory", "defaults")
_OWN_ACTION = re.compile(r"^(actions/[\w-]+)@[\w.]+$")
_VERSIONS = re.compile(r'\[("(pypy-?)?\d[\w.-]*"(, )?)+\]')
_AS_A_MODULE = re.compile(r"\bpython3? -m (?=(pip|tox|nox|pytest|coverage)\b)")
_LOCAL_ACTIONS = ".github/actions/"


def is_harmless(path: str, edit: Edit, base: Files) -> bool:
    if "120000" in edit.modes:
        return False
    if path.startswith(_LOCAL_ACTIONS):
        return _is_harmless_action(path, edit, base)
    if not WORKFLOW.fullmatch(path):
        return False
    old, new = (_loaded(text) for text in (_respelled(edit), edit.after))
    if old is None or new is None:
        return False
    if _limited_jobs(old) & (table(new, "jobs").keys() - _limited_jobs(new)):
        return False
    if _powerful_parts(old) != _powerful_parts(new):
        return False
    if _only_loses_filters(old.get("on"), new.get("on")):
        old["on"] = new["on"]
    return _testing_parts(old) <= _testing_parts(new)


def _respelled(edit: Edit) -> str | None:
    """The old text, where the new one starts a tool by its own name and no longer by `python -m`.

    The other way round is a real change, since `-m` would find a file of that name in the repository first.
    """
    if edit.before is None:
        return None
    now = set((edit.after or "").splitlines(keepends=True))
    lines = []
    for line in edit.before.splitlines(keepends=True):
        shorter = _AS_A_MODULE.sub("", line)
        if line not in now and shorter in now:
            line = shorter
        lines.append(line)
    return "".join(lines)


def _only_loses_filters(old: object, new: object) -> bool:
    """Whether every event that started the workflow still does, on the same branches and paths or on all."""
    if not table(old) or not table(old).keys() <= table(new).keys():
        return False
    for event in table(old):
        kept = {key: value for key, value in table(old, event).items() if not key.startswith(("branches", "paths"))}
        is_unfiltered = table(old, event) and not kept and not at(new, event)
        if at(old, event) != at(new, event) and not is_unfiltered:
            return False
    return True


def _loaded(text: str | None) -> dict[str, object] | None:
    """None for a file that cannot be read as a workflow."""
    if text is None:
        return {}
    workflow = mapping_of(text)
    if not table(workflow, "jobs"):
        return None
    return workflow


def _limited_jobs(workflow: dict[str, object]) -> set[str]:
    """The jobs whose token has stated rights. Any other has the repository's default, which may be to write."""
    jobs = table(workflow, "jobs")
    return {name for name, job in jobs.items() if "permissions" in workflow or "permissions" in table(job)}


def _powerful_parts(workflow: dict[str, object]) -> dict[str, object]:
    """The jobs that hold a power, those whose results they take, and the settings that they all share."""
    jobs = table(workflow, "jobs")
    shared = {key: value for key, value in workflow.items() if key not in ("jobs", "name", "run-name")}
    is_all = _has_power(shared) or _TRUSTED_EVENTS.search(json.dumps(workflow.get("on")))
    powerful = [name for name, job in jobs.items() if is_all or _is_powerful(name, job)]
    # The list grows while it is read.
    for name in powerful:
        powerful += [needed for needed in strings(at(jobs, name, "needs")) if needed not in powerful]
    if not powerful:
        return {}
    parts = {name: jobs.get(name) for name in powerful}
    if not is_all:
        parts |= {name: _without_upkeep(table(job)) for name, job in parts.items() if _tests_before_secrets(name, job)}
    return shared | {"jobs": parts}


def _tests_before_secrets(name: str, job: object) -> bool:
    """Whether its only power is in steps that follow its tests, as where it then uploads their coverage."""
    steps = tables(at(job, "steps"))
    first_test = next((index for index, step in enumerate(steps) if runs_tests(str(step.get("run", "")))), None)
    if first_test is None or not _has_power(steps[first_test + 1 :]) or "telos" in json.dumps(job).lower():
        return False
    return not _is_powerful(name, table(job) | {"steps": steps[: first_test + 1]})


def _without_upkeep(job: dict[str, object]) -> str:
    """The job without its machine, the releases of GitHub's own actions, and the versions that its matrix lists.

    Every change's code runs in such a job before the secret does, so these give a change nothing that it lacks.
    """
    steps = list(map(_without_release, tables(job.get("steps"))))
    strategy = _VERSIONS.sub("[]", json.dumps(job.get("strategy")))
    return json.dumps(job | {"steps": steps, "strategy": strategy, "runs-on": None}, sort_keys=True)


def _without_release(step: dict[str, object]) -> dict[str, object]:
    if _has_power(step):
        return step
    return step | {"uses": _OWN_ACTION.sub(r"\1", str(step.get("uses", "")))}


def _is_powerful(name: str, job: object) -> bool:
    return _has_power({name: job}) or _may_pose_as_the_gate(job) or _has_own_runner(job)


def _has_own_runner(job: object) -> bool:
    """A group or a label of the project's own picks its machine, with no need for the label `self-hosted`."""
    runner = at(job, "runs-on")
    return isinstance(runner, dict) or not all(map(_HOSTED_RUNNER.fullmatch, strings(runner)))


def _has_power(part: object) -> bool:
    return _POWER.search(json.dumps(part)) is not None


def _may_pose_as_the_gate(job: object) -> bool:
    """A required check is known by its name alone, and an expression can spell any name."""
    pieces = _EXPRESSION.split(str(at(job, "name") or "").strip())
    return re.fullmatch(".*".join(re.escape(piece.strip()) for piece in pieces), "telos", re.IGNORECASE) is not None


def _testing_parts(workflow: dict[str, object]) -> set[str]:
    """What decides whether the workflow's tests run and count. A change may add to these."""
    found = set()
    for name, job in table(workflow, "jobs").items():
        # A job that calls another workflow has no steps, and stands for one.
        steps = filter(_may_run_tests, [table(job), *tables(at(job, "steps"))])
        for step in steps:
            setting = [workflow.get("on"), *([at(part, key) for key in _DECIDING] for part in (workflow, job, step))]
            found.add(json.dumps([name, step.get("uses"), setting], sort_keys=True))
    return found


def _may_run_tests(step: dict[str, object]) -> bool:
    """A workflow or an action of the repository's own may hold the tests, or the gate."""
    return runs_tests(str(step.get("run", ""))) or str(step.get("uses", "")).startswith("./")


def _is_harmless_action(path: str, edit: Edit, base: Files) -> bool:
    """An action has the powers of whichever job uses it, and one action may use another."""
    texts = [base.text(other) for other in base.paths if WORKFLOW.fullmatch(other)]
    workflows = [_loaded(text) for text in texts if _LOCAL_ACTIONS in text]
    if any(each is None or _LOCAL_ACTIONS in json.dumps(_powerful_parts(each)) for each in workflows):
        return False
    actions = [mapping_of(text or "") for text in (edit.before, edit.after)]
    if any(action is None or _has_power(action) for action in actions):
        return False
    return posixpath.basename(path).startswith("action.") and not runs_tests(edit.before or "")
