"""Works out how a repository's tests are installed and run, from its files alone."""

from pathlib import Path

from telos.merkle_dag.plan import Suite
from telos.workspace.git.repository import Files


def suites(files: Files, root: Path) -> list[Suite]:
    """`root` is the user's checkout, which may hold an environment that git ignores."""
    return [*python.suites(files, root), *node.suites(files), *go.suites(files)]
