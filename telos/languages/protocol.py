"""What every test runner's module provides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from telos.gate.testing.outcomes import Report
from telos.merkle_dag.plan import Suite


@dataclass(frozen=True)
class Finished:
    """How a sandboxed command ended. `stopped` names the limit that ended it, if one did."""

    status: int
    output: str
    stopped: str = ""
    timed_out: bool = False


class Sandbox(Protocol):
    """A throwaway copy of a tree, and the sandbox to run commands on it."""

    tree: Path
    """The copy, as this process sees it. Write to it only before `run`, and never read it afterwards."""
    root: str
    """Where commands see the copy: the repository's own path."""
    exchange: str
    """Where commands see a writable folder outside the tree, for reports."""
    probe: str
    """Where commands see the `probe` folder beside this file, read-only."""

    def put(self, name: str, data: bytes) -> None:
        """Write a file to the exchange folder."""

    def get(self, name: str) -> bytes | None:
        """A regular file from the exchange folder, or None if there is none or it is too large."""

    def run(self, command: list[str], env: Mapping[str, str]) -> Finished:
        """Run in the suite's `cwd`, with the suite's `env` and then `env`. `output` is the end of what it printed."""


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


class Runner(Protocol):
    def owns(self, path: str) -> bool:
        """Whether this kind of runner could run the tests in that file."""

    def run(self, job: Job, sandbox: Sandbox) -> Report:
        """Never raises for what the tests did: that is a `fault` or a failed case."""
