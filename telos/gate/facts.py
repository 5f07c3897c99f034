"""All that the gate is told about the disk. The controller gathers it, and nothing in it is anyone's claim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from telos.merkle_dag.plan import Suite
from telos.merkle_dag.tree import Artifact, Entry

from .edits import Edit
from .protection import Steers
from .requests import Answer
from .screens import Mark
from .testing.outcomes import Case
from .testing.pinning import Pinning
from .testing.sides import Side
from .testing.suite_runs import SuiteRuns
from .testing.unstarted import Unstarted
from .verdict import Finding


@dataclass(frozen=True)
class Tested:
    """What happened when the tests ran on the merge of the change into the base's tip."""

    # Every suite that there is, and the runs of those that the change concerns.
    suites: Sequence[Suite]
    runs: Sequence[SuiteRuns]
    # The outcome of each test, and of each `check` command, that a task names.
    cases: Mapping[str, Case]
    checks: Mapping[tuple[str, ...], Case]
    # The text, on the base's tip and in the merge, of each path that a person might be asked about.
    edits: Mapping[str, Edit]
    # For each suite with no `setup`, the dependencies that the change adds.
    uninstalled: Mapping[str, Sequence[str]]
    # The changed files that are the tests', or may be. All others are code.
    sides: Mapping[str, Side] = field(default_factory=dict)
    # How each changed file that may need an owner steers the tests.
    steering: Mapping[str, Steers] = field(default_factory=dict)
    unstarted: Sequence[Unstarted] = ()
    pinning: Pinning = field(default_factory=Pinning)
    # An earlier command ran these tests, on the same inputs.
    is_reused: bool = False


@dataclass(frozen=True)
class Facts:
    # Each changed or signed path, at the merge base and now.
    files: Mapping[str, Artifact]
    # The same for what changed under `.telos/`.
    evidence_files: Sequence[Artifact] = ()
    # Where the base moved: the clean three-way merge of a path's signed change with the base's version.
    carried: Mapping[str, Entry | None] = field(default_factory=dict)
    # What the screens found in the lines that each path gains.
    marks: Mapping[str, Sequence[Mark]] = field(default_factory=dict)
    conflicts: Sequence[str] = ()
    # The target of every symbolic link in the tree, if the change touches one.
    links: Mapping[str, str] = field(default_factory=dict)
    # Of the runs that the branch adds or names: those on the base now, and those that its history ever held.
    runs_on_base: frozenset[str] = frozenset()
    runs_once_merged: frozenset[str] = frozenset()
    # People's answers whose signatures hold.
    answers: Sequence[Answer] = ()
    # The text of each forged product's design, by its path.
    designs: Mapping[str, str] = field(default_factory=dict)
    # What could not be gathered, or was found damaged.
    faults: Sequence[Finding] = ()
    tested: Tested | None = None
    # The time, in seconds since 1970. Without it, a verdict that involves a key with a last day is never ready.
    now: float | None = None
