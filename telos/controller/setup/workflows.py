"""Writes the CI workflow that runs the gate."""

import json
import re
import textwrap
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Literal

from telos.gate.codes import Code
from telos.gate.errors import Invalid

from .own_source import own_source

_FILES = {"github": ".github/workflows/telos.yml", "gitlab": ".gitlab/telos.yml"}
_PIPELINE = ".gitlab-ci.yml"
_RULES = {
    "github": "require this workflow in a ruleset; or require its check, and code owners' review of .github/",
    "gitlab": "require pipelines to succeed, and have GitLab read the CI/CD configuration from the default branch",
}


def write_workflow(root: Path, service: Literal["github", "gitlab"], *, keyless: bool = False) -> list[str]:
    """Returns what it did and what is left to do. A file that exists stays as it is."""
    name = _FILES[service]
    source, about_source = own_source()
    if _create(root, name, _workflow(service, source, keyless=keyless)):
        notes = [f"wrote {name}", about_source]
    else:
        notes = [f"{name} is there already and was left as it is; delete it to have it written anew"]
    if service == "github":
        notes += _github_notes(root, keyless=keyless)
    else:
        notes += _gitlab_notes(root, keyless=keyless)
    return [*notes, f"so that a change cannot choose its own check, {_RULES[service]} (see telos's docs/ci.md)"]


def _github_notes(root: Path, *, keyless: bool) -> Iterator[str]:
    for part in ("review", "again"):
        name = f".github/workflows/telos-{part}.yml"
        if keyless and _create(root, name, _template(f"github-{part}.yml")):
            yield f"wrote {name}, so that a review runs the check again"
    yield "a public repository must allow the event pull_request_target in its Actions policy"


def _gitlab_notes(root: Path, *, keyless: bool) -> Iterator[str]:
    if _create(root, _PIPELINE, _template("gitlab-include.yml")):
        yield f"wrote {_PIPELINE}, which includes it"
    else:
        yield (
            f"{_PIPELINE} was left as it is; it needs `- local: {_FILES['gitlab']}` under `include:`, "
            "and a rule of its own for `merge_request_event`"
        )
    if keyless:
        yield "put an access token with the role Reporter and the scope `api` in the masked variable TELOS_GITLAB_TOKEN"


def _workflow(service: str, source: str, *, keyless: bool) -> str:
    if source:
        value = json.dumps(source)
    elif service == "github":
        value = "${{ vars.TELOS_SOURCE }}"
    else:
        # On GitLab, a project's variable outranks the job's own.
        value = '""'
    text = _template(f"{service}.yml").replace("<source>", value)
    if keyless:
        text = text.replace("<keyless>", "").replace("<command>", "check --pull-request")
    else:
        text = re.sub(r" *<keyless>.*\n", "", text).replace("<command>", "verify")
    return re.sub(r"( +)<fetch>\n", lambda match: textwrap.indent(_template("fetch-telos.sh"), match[1]), text)


def _template(name: str) -> str:
    return (resources.files("telos.controller.setup") / "templates" / name).read_text(encoding="utf-8")


def _create(root: Path, name: str, text: str) -> bool:
    path = root / name
    if path.is_symlink() or path.exists():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except OSError as error:
        raise Invalid(Code.USAGE, name, [f"it cannot be written: {error}"], "make its folder a writable one") from None
    return True
