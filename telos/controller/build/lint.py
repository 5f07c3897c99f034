"""Holds the project's linters and type checkers against a build's finished work."""

from telos.gate.verdict import Finding
from telos.proposal.held_out import without_held_out
from telos.proposal.run import OpenRun

from .starters import starter_of


def is_linted(run: OpenRun) -> bool:
    """A certified change is its author's, and a forged product is its pattern's."""
    return not run.plan.is_from_diff and bool(run.linting.linters) and not starter_of(run.journal)


def lint_work(run: OpenRun) -> list[Finding]:
    """The findings that a worker may be shown."""
    if not is_linted(run):
        return []
    tree = run.tree_with(run.history.artifacts(run.plan))
    return run.linting.findings(without_held_out(run, run.start), without_held_out(run, tree))


def lint_whole(run: OpenRun) -> list[Finding]:
    """The same with the held-out tests in place, which only the planner may hear of."""
    if not is_linted(run):
        return []
    return run.linting.findings(run.start, run.tree_with(run.history.artifacts(run.plan)))
