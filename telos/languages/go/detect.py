"""Suites for Go modules."""

import posixpath
import re
import shlex
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from telos.languages.manifests import under, within
from telos.languages.projects import confined, folders_with
from telos.languages.shell_lines import ShellLine
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files


def suites(files: Files, root: Path) -> list[Suite]:
    """`./...` stops at a nested module, so each module has a suite."""
    paths = files.paths
    modules = folders_with(paths, "go.mod".__eq__)
    if "go.mod" in paths:
        modules.insert(0, "")
    if not modules and any(path.endswith("_test.go") and "testdata/" not in path for path in paths):
        modules = [""]
    return [suite for folder in modules if (suite := _suite(files, folder))]


def _suite(files: Files, folder: str) -> Suite | None:
    paths = under(files, folder)
    nested = tuple(path.removesuffix("go.mod") for path in paths if path.endswith("/go.mod"))
    if not any(path.endswith("_test.go") and not path.startswith((*nested, "vendor/")) for path in paths):
        return None
    if "go.mod" not in paths:
        # Such a project was written for a Go whose `test` ran no vet, or a far milder one.
        setup = f"{{ test -e go.mod || go mod init {shlex.quote(_import_path(files))}; }} && go mod tidy"
        return Suite("go", ("go", "test", "-vet=off", "./..."), setup=setup)
    setup = ""
    if declared(files, folder) and "vendor/modules.txt" not in paths:
        setup = "go mod download"
    return confined(Suite("go", ("go", "test", "./..."), setup=setup), folder)


def named(line: ShellLine, files: Files, root: Path) -> Suite | None:
    if line.words[:2] != ["go", "test"]:
        return None
    return replace(_suite(files, "") or Suite("go", ("go",)), command=tuple(line.words), env=line.env)


def _import_path(files: Files) -> str:
    """The path by which a project from before modules imports itself."""
    sources = {path: files.text(path) for path in files.paths if path.endswith(".go") and "vendor/" not in path}
    folders = {posixpath.dirname(path) for path in sources} - {""}
    at_root = "\n".join(text for path, text in sources.items() if "/" not in path)
    names = set(re.findall(r"(?m)^package\s+(\w+)", at_root))
    votes: Counter[str] = Counter()
    for imported in re.findall(
        r'(?m)^\s*(?:import\s+)?(?:[\w.]+\s+)?"([\w-]+\.[\w./-]+)"', "\n".join(sources.values())
    ):
        votes.update(imported.removesuffix(f"/{folder}") for folder in folders if imported.endswith(f"/{folder}"))
        if names.intersection(re.split(r"[.-]", posixpath.basename(imported))):
            votes[imported] += 1
    return min(votes, key=lambda path: (-votes[path], path), default="project")


def declared(files: Files, folder: str) -> set[str]:
    return _requirements(files.text(within(folder, "go.mod")))


def _requirements(source: str) -> set[str]:
    source = re.sub(r"//.*", "", source)
    blocks = re.findall(r"(?m)^\s*require\s*(\([^)]*\)|.*)", source)
    return {
        f"{name} {version}" for block in blocks for name, version in re.findall(r'([^\s("]+)"?\s+(v[^\s)]+)', block)
    }
