"""Writes the CI workflow that runs the gate."""

import json
import re
import textwrap
from contextlib import suppress
from importlib import metadata, resources
from pathlib import Path
from typing import Literal

from telos.gate.codes import Code
from telos.gate.errors import Invalid

_FILES = {"github": ".github/workflows/telos.yml", "gitlab": ".gitlab/telos.yml"}
_PIPELINE = ".gitlab-ci.yml"
_RULES = {
    "github": "require this workflow in a ruleset; or require its check, and code owners' review of .github/",
    "gitlab": "require pipelines to succeed, and have GitLab read the CI/CD configuration from the default branch",
}
# The groups leave out any login. Characters that YAML, a shell or a CI service would interpret do not match.
_REMOTE = re.compile(r"(?:(https://)(?:[^/]*@)?|(ssh://(?:[\w.-]+@)?))([\w.:-]+/[\w.~%+/-]+@[0-9a-f]{40})", re.ASCII)


def write_workflow(root: Path, service: Literal["github", "gitlab"]) -> list[str]:
    """Returns what it did and what is left to do. A file that exists stays as it is."""
    name = _FILES[service]
    source = _source()
    if _create(root, name, _workflow(service, source)):
        notes = [f"wrote {name}", _about(source)]
    else:
        notes = [f"{name} is there already and was left as it is; delete it to have it written anew"]
    if service == "github":
        notes.append("a public repository must allow the event pull_request_target in its Actions policy")
    elif _create(root, _PIPELINE, _template("gitlab-include.yml")):
        notes.append(f"wrote {_PIPELINE}, which includes it")
    else:
        notes.append(f"{_PIPELINE} was left as it is; it needs `- local: {name}` under `include:`")
    return [*notes, f"so that a change cannot choose its own check, {_RULES[service]} (see telos's docs/ci.md)"]


def _source() -> str | None:
    """URL@COMMIT, if this telos was installed from a git repository that another machine can reach."""
    with suppress(metadata.PackageNotFoundError, ValueError, KeyError):
        origin = json.loads(metadata.distribution("telos-gate").read_text("direct_url.json") or "{}")
        match = _REMOTE.fullmatch(f"{origin['url']}@{origin['vcs_info']['commit_id']}")
        if match and origin["vcs_info"]["vcs"] == "git" and "subdirectory" not in origin:
            return "".join(filter(None, match.groups()))
    return None


def _about(source: str | None) -> str:
    if source:
        return f"it installs telos from {source}, which the runner must be able to fetch"
    return "it fails until you set the CI variable TELOS_SOURCE to URL@COMMIT, a git repository of telos that you trust"


def _workflow(service: str, source: str | None) -> str:
    if source:
        value = json.dumps(source)
    elif service == "github":
        value = "${{ vars.TELOS_SOURCE }}"
    else:
        # On GitLab, a project's variable outranks the job's own.
        value = '""'
    text = _template(f"{service}.yml").replace("<source>", value)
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
