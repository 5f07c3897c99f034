"""The third-party packages that a Python project declares, in any of the places where it can."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from telos.languages.manifests import at, read, strings, table, under, within
from telos.workspace.git.objects import Files

from .rules import is_requirements

_DOCS = re.compile(r"(?i)(^|[/_.-])(docs?|documentation|sphinx|mkdocs)($|[/_.-])")
_LINE_END = re.compile(r"(^|\s)(#|--hash|\\$).*")


def declared(files: Files, folder: str) -> set[str]:
    """Each requirement in one spelling, so that only a real change of one makes a difference."""
    project = read(files, folder, "pyproject.toml")
    lines = [*_listed(files, folder, project), *_in_requirements_files(files, folder)]
    found = [*map(_requirement, lines), *_in_tables(files, folder, project)]
    own = ("", "python", canonicalize_name(str(at(project, "project", "name") or "")))
    return {spelling for name, spelling in found if name not in own}


def _requirement(line: str) -> tuple[str, str]:
    """A line's package, and its spelling. An option or a blank line has no package."""
    line = _LINE_END.sub("", line).strip()
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        # A bare URL names a package only once it is downloaded, so the line stands for it.
        return re.sub(r"^\W.*", "", line), line
    requirement.name = canonicalize_name(requirement.name)
    return requirement.name, str(requirement)


def _listed(files: Files, folder: str, project: object) -> Iterator[str]:
    settings = read(files, folder, "setup.cfg")
    arguments = setup_arguments(files.text(within(folder, "setup.py")))
    yield from strings(at(project, "project", "dependencies"))
    yield from strings(at(project, "tool", "uv", "dev-dependencies"))
    for key in ("install_requires", "tests_require"):
        yield from strings(at(settings, "options", key)) + strings(arguments.get(key))
    for groups in (
        table(project, "project", "optional-dependencies"),
        table(project, "dependency-groups"),
        table(project, "tool", "pdm", "dev-dependencies"),
        table(settings, "options.extras_require"),
        table(arguments, "extras_require"),
    ):
        for name, lines in groups.items():
            if not _DOCS.search(str(name)):
                yield from strings(lines)


def _in_requirements_files(files: Files, folder: str) -> Iterator[str]:
    for path in under(files, folder):
        if path.count("/") <= 1 and is_requirements(path) and not _DOCS.search(path):
            yield from files.text(within(folder, path)).splitlines()


def _in_tables(files: Files, folder: str, project: object) -> Iterator[tuple[str, str]]:
    """Poetry and Pipenv keep a table of names, with versions in a notation of their own."""
    poetry = table(project, "tool", "poetry")
    pipfile = read(files, folder, "Pipfile")
    groups = [group for name, group in table(poetry, "group").items() if not _DOCS.search(name)]
    for packages in (
        *(table(poetry, key) for key in ("dependencies", "dev-dependencies")),
        *(table(group, "dependencies") for group in groups),
        *(table(pipfile, key) for key in ("packages", "dev-packages")),
    ):
        for name, wanted in packages.items():
            yield canonicalize_name(name), _requirement(canonicalize_name(name) + _versions(wanted))[1]


def _versions(wanted: object) -> str:
    if not isinstance(wanted, str):
        wanted = at(wanted, "version") or "*"
    return re.sub(r"^(?=\d)", "==", str(wanted)).removeprefix("*").replace(" ", "")


def setup_arguments(source: str) -> dict[str, object]:
    """The literal keyword arguments in a `setup.py`, which is never run for this."""
    arguments: dict[str, object] = {}
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        nodes = list(ast.walk(ast.parse(source)))
        names = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
        for node in nodes:
            if isinstance(node, ast.keyword) and node.arg:
                value = node.value
                if isinstance(value, ast.Name):
                    value = names.get(value.id, value)
                with suppress(ValueError, TypeError):
                    arguments[node.arg] = ast.literal_eval(value)
    return arguments
