"""Suites for Go modules."""

from telos.merkle_dag.plan import Suite

from ..dependencies import go_requirements, under, within
from ..git import Files
from .projects import confined, folders_with


def suites(files: Files) -> list[Suite]:
    """`./...` stops at a nested module, so each module has a suite."""
    paths = files.paths
    modules = [""] * ("go.mod" in paths) + folders_with(paths, "go.mod".__eq__)
    return [suite for folder in modules if (suite := _suite(files, folder))]


def _suite(files: Files, folder: str) -> Suite | None:
    paths = under(files, folder)
    nested = tuple(path.removesuffix("go.mod") for path in paths if path.endswith("/go.mod"))
    if not any(path.endswith("_test.go") and not path.startswith((*nested, "vendor/")) for path in paths):
        return None
    downloads = go_requirements(files.text(within(folder, "go.mod"))) and "vendor/modules.txt" not in paths
    return confined(Suite("go", ("go", "test", "./..."), setup="go mod download" if downloads else ""), folder)
