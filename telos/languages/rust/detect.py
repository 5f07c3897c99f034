"""Suites for Cargo's packages and workspaces."""

import re
from pathlib import Path

from telos.languages.manifests import at, read
from telos.languages.projects import confined, folders_with
from telos.languages.shell_lines import ShellLine
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .packages import MANIFEST, all_folders, members, package_around, requirements
from .rules import INSTALLER

_A_TEST = re.compile(r"#\[(\w+::)*\w*test\w*[\](]|//[/!]\s*```")


def suites(files: Files, root: Path) -> list[Suite]:
    """`cargo test` leaves out a package that is not a member of the workspace, so that has a suite of its own."""
    candidates = folders_with(files.paths, MANIFEST.__eq__)
    if MANIFEST in files.paths:
        candidates.insert(0, "")
    folders = []
    covered: set[str] = set()
    for folder in candidates:
        if folder not in covered:
            folders.append(folder)
            covered.update(members(files, folder))
    return [confined(_suite(files, folder), folder) for folder in folders if _has_tests(files, folder)]


def _has_tests(files: Files, folder: str) -> bool:
    own, folders = members(files, folder), all_folders(files)
    sources = (path for path in files.paths if path.endswith(".rs") and (package_around(path, folders) or ".") in own)
    return any(_A_TEST.search(files.text(path)) for path in sources)


def _suite(files: Files, folder: str) -> Suite:
    command = ["cargo", "test"]
    if at(read(files, folder, MANIFEST), "workspace") is not None:
        command.append("--workspace")
    return Suite("cargo", tuple(command), setup=INSTALLER)


def named(line: ShellLine, files: Files, root: Path) -> Suite | None:
    if line.words[:2] != ["cargo", "test"]:
        return None
    return Suite("cargo", tuple(line.words), setup=INSTALLER, env=line.env)


def declared(files: Files, folder: str) -> set[str]:
    manifests = (read(files, package, MANIFEST) for package in {folder, *members(files, folder)})
    found = (pair for manifest in manifests for pair in requirements(manifest))
    third_party = ((name, value) for name, value in found if not (at(value, "path") or at(value, "workspace")))
    return {f"{name} {at(value, 'version') or at(value, 'git') or value}" for name, value in third_party}
