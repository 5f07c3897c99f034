"""What every test runner's module provides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from telos.gate.testing.outcomes import Report
from telos.merkle_dag.plan import Suite
from telos.workspace.sandbox.sandbox import Sandbox


@dataclass(frozen=True)
class Job:
    """Which tests to run. Ids and selectors are from the repository's root; a runner may run more than it is asked."""

    suite: Suite
    # Files, folders or test ids. None of them means the whole suite.
    only: tuple[str, ...] = ()
    # Only the ids are wanted. A runner that cannot list its tests runs them.
    listing: bool = False
    # The values of parametrized cases are wanted too.
    describe: bool = False
    # A time limit shorter than the suite's. It does not bind the setup.
    seconds: int | None = None
    # Test files that are not in the tree: the runner adds them, and keeps them from the code under test if it can.
    hidden: Mapping[str, bytes] = field(default_factory=dict)
    # Which share of the tests to run, and of how many. The report names the rest as listed.
    shard: tuple[int, int] = (0, 1)
    # The files of which the report is to say whether the run read them.
    watched: tuple[str, ...] = ()
    # The tests whose objects are examined in a forked process, where that can change nothing.
    apart: tuple[str, ...] = ()
    # The tests are compiled as the runner would compile them, and their comparisons are not watched.
    is_bare: bool = False


class RunnerModule(Protocol):
    def owns(self, path: str) -> bool:
        """Whether this kind of runner could run the tests in that file."""

    def run(self, job: Job, sandbox: Sandbox) -> Report:
        """Never raises for what the tests did: that is a `fault` or a failed case."""
