"""Suites for Cargo's packages and workspaces."""

import re
from pathlib import Path

from telos.languages.manifests import at, read, under, within
from telos.languages.projects import confined, folders_with, outermost
from telos.languages.shell_lines import Line
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .packages import MANIFEST, members, requirements
from .rules import INSTALLER

_A_TEST = re.compile(r"#\[(\w+::)*\w*test\w*[\](]|//[/!]\s*```")


def suites(files: Files, root: Path) -> list[Suite]:
    folders = [""]
    if MANIFEST not in files.paths:
        folders = outermost(folders_with(files.paths, MANIFEST.__eq__))
    return [confined(_suite(files, folder), folder) for folder in folders if _has_tests(files, folder)]


def _has_tests(files: Files, folder: str) -> bool:
    sources = (within(folder, path) for path in under(files, folder) if path.endswith(".rs"))
    return any(_A_TEST.search(files.text(path)) for path in sources)


def _suite(files: Files, folder: str) -> Suite:
    """A workspace that names its default members may have others that do not build here."""
    workspace = at(read(files, folder, MANIFEST), "workspace")
    command = ["cargo", "test"]
    if workspace is not None and not at(workspace, "default-members"):
        command.append("--workspace")
    return Suite("cargo", tuple(command), setup=INSTALLER)


def named(line: Line, files: Files, root: Path) -> Suite | None:
    if line.words[:2] != ["cargo", "test"]:
        return None
    return Suite("cargo", tuple(line.words), setup=INSTALLER, env=line.env)


def declared(files: Files, folder: str) -> set[str]:
    manifests = (read(files, package, MANIFEST) for package in {folder, *members(files, folder)})
    found = (pair for manifest in manifests for pair in requirements(manifest))
    third_party = ((name, value) for name, value in found if not (at(value, "path") or at(value, "workspace")))
    return {f"{name} {at(value, 'version') or at(value, 'git') or value}" for name, value in third_party}
