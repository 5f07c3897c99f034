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

# The id of a case that stands for a whole run which failed although none of its tests did.
WHOLE_RUN = "(the suite's exit status)"


class Case(Shape, frozen=True):
    """One test. Its id is `path::name` from the repository's root, or just `path` for a file that did not load."""

    outcome: Outcome
    output: str = ""
    # The values that a parametrized test was given.
    values: tuple[str, ...] = ()


class Report(Shape, frozen=True):
    """One run of a suite. With a `fault` it did not start, did not finish or was forged, and nothing in it passed."""

    cases: dict[str, Case] = field(default_factory=dict)
    fault: str = ""
    output: str = ""
    # Files of the tree that the runner loaded as its own plug-ins or settings.
    loaded: tuple[str, ...] = ()
    # Parts of the runner that were replaced while the tests were being imported.
    patched: tuple[str, ...] = ()

    def outcome(self, test: str) -> Outcome | None:
        case = self.cases.get(test)
        return case.outcome if case else None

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
    for part in name.partition("[")[0].split("::") if name else ():
        path += "::" + part
        found.add(path)
    return found


def selected(tests: Iterable[str], selectors: Iterable[str]) -> dict[str, list[str]]:
    """The tests that each selector picks."""
    picked: dict[str, list[str]] = {selector: [] for selector in selectors}
    for test in tests if picked else ():
        for selector in selectors_of(test) & picked.keys():
            picked[selector].append(test)
    return picked
