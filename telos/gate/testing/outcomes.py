"""What a test runner reported."""

from collections.abc import Iterable
from typing import Literal

from msgspec import field

from telos.merkle_dag.hashing import Shape

# marked:  skipped, or expected to fail, by a marker in the test's own source.
# skipped: any other skip that the test's own source asked for. A skip raised by the code under test is `failed`.
# suspect: passed, but by an object that equals everything, or with a part of the runner replaced.
# listed:  found but not run.
Outcome = Literal["passed", "failed", "marked", "skipped", "suspect", "listed"]

BAD = ("failed", "suspect")

# The id of a case that stands for a whole run which failed although none of its tests did.
WHOLE_RUN = "(the suite's exit status)"


class Case(Shape, frozen=True):
    """One test. Its id is `path::name` from the repository's root, or just `path` for a file that did not load."""

    outcome: Outcome
    output: str = ""
    # The values that a parametrized test was given.
    values: tuple[str, ...] = ()
    # A checksum of each of a doctest's examples, as the runner found them.
    examples: tuple[str, ...] = ()
    # It compared two objects whose class looks at none of their fields.
    is_loose: bool = False
    # The file of the code under test on which its skip condition depends.
    skipped_by: str = ""
    # A `check` failed because it reached a limit or could not be set up, and not by its own exit status.
    broke_down: bool = False


class Reads(Shape, frozen=True):
    """Which of the watched files a run opened. Only the Python runners can say who opened them."""

    files: tuple[str, ...] = ()
    by_tests: tuple[str, ...] = ()
    by_code: tuple[str, ...] = ()
    # The installed packages that took their settings from one.
    tools: tuple[str, ...] = ()


class Returned(Shape, frozen=True):
    """A value that a marked statement returned to a test, and the wrong ones that the probe can put in its place."""

    who: str
    mark: int
    value: str
    wrong: tuple[str, ...] = ()


class Trace(Shape, frozen=True):
    """The marked statements that ran, by who ran them: a test, a test file, or nobody in particular ("")."""

    reached: dict[str, tuple[int, ...]] = field(default_factory=dict)
    returned: tuple[Returned, ...] = ()
    # The marks existed only in the runner's own process.
    is_from_memory: bool = False


class Tried(Shape, frozen=True):
    """How a trial ended. The default is one that did not."""

    has_ended: bool = False
    failed: tuple[str, ...] = ()
    has_passed: bool = False
    # It passed the count of steps.
    has_looped: bool = False
    # It was not started, to leave time for confirming the others.
    was_put_off: bool = False


class Report(Shape, frozen=True):
    """One run of a suite. With a `fault` it did not start, did not finish or was forged, and nothing in it passed."""

    cases: dict[str, Case] = field(default_factory=dict)
    fault: str = ""
    output: str = ""
    # Files of the tree that the runner loaded as its own plug-ins or settings.
    loaded: tuple[str, ...] = ()
    # Parts of the runner that were replaced while the tests were being imported.
    patched: tuple[str, ...] = ()
    # The fault is that the run reached its time limit.
    timed_out: bool = False
    # The test files that the runner looked into, and the files and `folders/` that its settings tell it to leave out.
    collected: tuple[str, ...] = ()
    # The failed tests whose objects telos compared with other values, which may be why they failed.
    disturbed: tuple[str, ...] = ()
    reads: Reads = Reads()
    trace: Trace = field(default_factory=Trace)
    # One for each of the job's trials.
    tried: tuple[Tried, ...] = ()
    # How long the runner took. It sets the time allowed for alterations, and no verdict rests on it.
    seconds: float = 0
    # The same for each test of a traced run that was not quick.
    durations: dict[str, float] = field(default_factory=dict)

    def outcome(self, test: str) -> Outcome | None:
        if test not in self.cases:
            return None
        return self.cases[test].outcome

    @property
    def works(self) -> bool:
        return not self.fault and any(case.outcome == "passed" for case in self.cases.values())


def selectors_of(test: str) -> set[str]:
    """Every selector that picks `test`: its folders, its file, its classes, and itself with or without parameters."""
    path, _, name = test.partition("::")
    found = {test, path}
    for index, char in enumerate(path):
        if char == "/":
            found |= {path[:index], path[: index + 1]}
    for part in filter(None, name.partition("[")[0].split("::")):
        path += "::" + part
        found.add(path)
    return found


def selected(tests: Iterable[str], selectors: Iterable[str]) -> dict[str, list[str]]:
    """The tests that each selector picks."""
    picked: dict[str, list[str]] = {selector: [] for selector in selectors}
    if not picked:
        return picked
    for test in tests:
        for selector in selectors_of(test) & picked.keys():
            picked[selector].append(test)
    return picked
