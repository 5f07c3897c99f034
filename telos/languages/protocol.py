"""What every test runner's module provides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from telos.gate.testing.outcomes import Report
from telos.merkle_dag.hashing import Shape
from telos.merkle_dag.plan import Suite
from telos.workspace.sandbox.sandbox import Sandbox


class Switch(Shape, frozen=True):
    """Turns on the alteration of one marked statement. The default turns none on."""

    mark: int = 0
    # With these the statement stays as it is, and that one result of it is given one of its wrong forms.
    value: str = ""
    variant: int = 0


class Trial(Shape, frozen=True):
    """Some tests or files, to be run with a switch on until one fails."""

    switch: Switch
    tests: tuple[str, ...]
    # The switch must be on while the tests are imported.
    is_cold: bool = False
    # How long it may wait, if its runner can end one trial alone.
    patience: float = 0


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
    # It is the run that decides the verdict, so people are shown how far it has come.
    is_followed: bool = False
    # Every test file is loaded, although `only` some tests are run.
    loads_all: bool = False
    # It may end at its first failure.
    stops_early: bool = False
    # Files with marks, which a runner that `traces_in_memory` loads in the place of the tree's.
    traced: Mapping[str, str] = field(default_factory=dict)
    # Files with marks and switches, which are written over the tree's.
    marked: Mapping[str, str] = field(default_factory=dict)
    # The switch that is on for the whole run.
    switch: Switch = field(default_factory=Switch)
    # A test that passes this count of steps fails. With none, steps are not counted.
    steps: int = 0
    # A runner that `takes_trials` runs these and nothing else. If it can, it starts none after `window` seconds.
    trials: tuple[Trial, ...] = ()
    window: float = 0
    # The trials may share a process, if the runner `shares_processes`.
    shares_process: bool = False
    # A runner that can should repeat a trial's failed test on the spot, with the alteration and without it.
    confirms: bool = False
    # The tests whose outcome in a trial says nothing.
    ignored: tuple[str, ...] = ()


class RunnerModule(Protocol):
    def owns(self, path: str) -> bool:
        """Whether this kind of runner could run the tests in that file."""

    def run(self, job: Job, sandbox: Sandbox) -> Report:
        """Never raises for what the tests did: that is a `fault` or a failed case."""
