"""Reads a CODEOWNERS file, as GitHub and GitLab do."""

import re
from collections.abc import Iterator
from contextlib import suppress

from telos.merkle_dag.paths import matcher

# Each host takes the first of its files that exists.
PLACES = {
    "github": (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"),
    "gitlab": ("CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"),
}
_SECTION = re.compile(r"\^?\[[^\]]+\](?:\[\d+\])?(\s.*)?")
_WORD = re.compile(r"(?:\\.|\S)+")


def owners_of(text: str, path: str, host: str) -> list[str]:
    """The owners in the last rule that matches. GitLab has sections, and there the last rule of each counts."""
    by_section: dict[int, list[str]] = {}
    for section, pattern, owners in _rules(text, host):
        if _matches(pattern, path, host):
            by_section[section] = owners
    return [owner for owners in by_section.values() for owner in owners]


def _rules(text: str, host: str) -> Iterator[tuple[int, str, list[str]]]:
    section = 0
    usual: list[str] = []
    for line in text.splitlines():
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        heading = _SECTION.fullmatch(line)
        if heading and host == "gitlab":
            section += 1
            usual = (heading[1] or "").split()
        elif line:
            pattern, *owners = _WORD.findall(line)
            yield section, pattern, owners or usual


def _matches(pattern: str, path: str, host: str) -> bool:
    """Unlike in `.gitignore`, `docs/*` takes in no deeper file, and on GitLab it is found in any folder."""
    if host == "gitlab" and "/" in pattern and not pattern.startswith(("/", "!", "**")):
        pattern = f"**/{pattern}"
    with suppress(ValueError):
        if pattern.endswith("/*") and not pattern.endswith("**/*"):
            folder = path.rpartition("/")[0]
            return matcher((pattern,))(path) and not (folder and matcher((pattern,))(folder))
        return matcher((pattern,))(path)
    return False
