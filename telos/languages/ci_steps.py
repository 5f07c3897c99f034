"""Reads the steps of a project's CI, and finds the one that runs its tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from telos.workspace.git.objects import Files

from .manifests import at, strings, table, tables

WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_TEXT_CHARS = 200_000
_RUNS_TESTS = re.compile(r"(?i)(?<![a-z])(\w*tests?|r?spec|make check|bats|prove|tox|nox|jest|mocha)(?![a-z])")
_INSTALLS = re.compile(r"\b(install|sync|ci|download|fetch|restore|deps\.get)\b")
# These need the host itself, or check something other than the tests.
_OF_THE_HOST = re.compile(r"\b(sudo|apt|apt-get|apk|brew|choco|docker|telos)\b|\$\{\{|\$GITHUB_|\$CI_")
_NO_TEST = re.compile(r"(?i)lint|format|ruff|mypy|flake8|black|twine|publish|deploy|upload|^(echo|test|\[|if)\b")


@dataclass
class CiStep:
    script: str
    env: dict[str, str]
    folder: str
    # The lines before it in its job that install something.
    setup: list[str] = field(default_factory=list)


def parsed(text: str) -> object:
    """A file of YAML, in which every value stays text. One that cannot be read is empty."""
    try:
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return {}


def mapping_of(text: str) -> dict[str, object] | None:
    """Aliases could make a small file huge, so one that has any is not read."""
    if len(text) > _TEXT_CHARS or re.search(r"(?m)(^|[:,\[{-])\s*\*\w", text):
        return None
    return table(parsed(text))


def steps_that_test(files: Files) -> Iterator[CiStep]:
    """The first of each job."""
    return (step for job in _jobs(files) for step in _in_job(job))


def every_step(files: Files) -> Iterator[CiStep]:
    return (step for job in _jobs(files) for step in job)


def _jobs(files: Files) -> Iterator[Iterator[CiStep]]:
    """The steps of each job. The workflows that are named for tests come first."""
    workflows = sorted(filter(WORKFLOW.fullmatch, files.paths), key=lambda path: not re.search("test|ci", path[18:]))
    for path in workflows:
        workflow = parsed(files.text(path))
        for job in table(workflow, "jobs").values():
            yield _github_steps(workflow, job)
    pipeline = table(parsed(files.text(".gitlab-ci.yml")))
    for name, job in pipeline.items():
        if not name.startswith("."):
            yield _gitlab_steps(pipeline, job)


def _github_steps(workflow: object, job: object) -> Iterator[CiStep]:
    for step in tables(at(job, "steps")):
        env = table(workflow, "env") | table(job, "env") | table(step, "env")
        folders = [step, table(job, "defaults", "run"), table(workflow, "defaults", "run")]
        folder = next((str(each["working-directory"]) for each in folders if "working-directory" in each), "")
        yield CiStep(str(step.get("run", "")), _texts(env), folder)


def _gitlab_steps(pipeline: object, job: object) -> Iterator[CiStep]:
    env = _texts(table(pipeline, "variables") | table(job, "variables"))
    before = at(job, "before_script") or at(pipeline, "default", "before_script") or at(pipeline, "before_script")
    if at(job, "script"):
        yield from (CiStep(line, env, "") for line in (*strings(before), *strings(at(job, "script"))))


def _texts(variables: dict[str, object]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if isinstance(value, str) and "$" not in value}


def runs_tests(script: str) -> bool:
    lines = (line.strip() for line in script.splitlines() if not _INSTALLS.search(line))
    return any(_RUNS_TESTS.search(line) and not _NO_TEST.search(line) for line in lines)


def _in_job(steps: Iterator[CiStep]) -> Iterator[CiStep]:
    setup = []
    for step in steps:
        lines = [line.strip() for line in step.script.replace("\\\n", " ").splitlines()]
        usable = [line for line in lines if line and not line.startswith("#") and not _OF_THE_HOST.search(line)]
        installing = [line for line in usable if _INSTALLS.search(line)]
        rest = [line for line in usable if line not in installing]
        setup += installing
        if runs_tests("\n".join(rest)):
            yield CiStep("\n".join(rest), step.env, step.folder.removeprefix("./").rstrip("/."), setup)
            return
