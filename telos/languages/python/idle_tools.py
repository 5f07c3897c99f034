"""Finds the locked tools, such as linters, that a project's tests have no use for. They are most of many installs."""

import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress

from telos.languages.manifests import strings, table, tables, within
from telos.workspace.git.objects import Files

_TOOLS = (
    "basedpyright",
    "black",
    "mypy",
    "pre-commit",
    "prek",
    "pylint",
    "pyrefly",
    "pyright",
    "ruff",
    "tox",
    "ty",
    "uv",
)
# Each of these only serves the tool that its name starts with.
_THEIR_OWN = re.compile(r"pre-commit-uv|tox-.*")
_NEVER_TESTS = re.compile(r"(^|/)(noxfile\.py|tasks\.py|docs/conf\.py)$")


def idle_tools(files: Files, folder: str) -> list[str]:
    """A tool is kept if another package needs it, or if any Python file imports it or has it first in a string."""
    packages = _packages(files.text(within(folder, "uv.lock")))
    needs = {str(package.get("name")): set(_needed_by(package)) for package in packages}
    idle = {name for name in needs if name in _TOOLS or _THEIR_OWN.fullmatch(name)}
    idle -= _named_in_code(files, idle)
    while needed := {name for user in needs.keys() - idle for name in needs[user] & idle}:
        idle -= needed
    own = {str(package.get("name")) for package in packages if "registry" not in table(package, "source")}
    return sorted(idle - own)


def _packages(lock: str) -> list[dict[str, object]]:
    """Nearly all of a lock file lists downloads, which take long to parse."""
    with suppress(tomllib.TOMLDecodeError):
        return tables(tomllib.loads(re.sub(r"(?m)^ *(sdist = |\{ url = ).*\n", "", lock)).get("package"))
    return []


def _needed_by(package: dict[str, object]) -> Iterable[str]:
    """The groups for development are left out."""
    lists = [package.get("dependencies"), *table(package, "optional-dependencies").values()]
    return (name for each in lists for entry in tables(each) for name in strings(entry.get("name")))


def _named_in_code(files: Files, tools: set[str]) -> set[str]:
    spellings = {spelling: tool for tool in tools for spelling in (tool, tool.replace("-", "_"))}
    found = set()
    for path, word in files.search(spellings):
        use = rf"""(\b(import|from) +|["'/]|-m +|\brun +){re.escape(word)}\b"""
        if path.endswith((".py", ".sh")) and not _NEVER_TESTS.search(path) and re.search(use, files.text(path)):
            found.add(spellings[word])
    return found
