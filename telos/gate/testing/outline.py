"""The tests in a file's source, as its language read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Written:
    """One test as it is written. The default stands for one whose source was not found, which is taken to assert."""

    # From its outermost group to itself.
    names: tuple[str, ...] = ()
    # `whole` has its decorators and its first line too.
    whole: str = ""
    body: str = ""
    asserts: bool = True
    # The literals and the called names: in each line of its body, and in the whole of it.
    line_values: tuple[frozenset[str], ...] = ()
    all_values: frozenset[str] = frozenset()

    @property
    def body_values(self) -> frozenset[str]:
        return frozenset().union(*self.line_values)


@dataclass(frozen=True)
class Outline:
    """`tests` are by their own names, and `rest` is all the lines that belong to no test."""

    tests: Mapping[str, list[Written]] = field(default_factory=dict)
    rest: str = ""

    def find(self, test: str) -> Written:
        """The source of the test with that id. Of two with one name, the later counts, as it does when they load."""
        names = function_of(test).split("::")[1:]
        known = (self.tests[name] for name in reversed(names) if name in self.tests)
        candidates = next(known, [Written()])
        in_its_group = [each for each in candidates if each.names[-2:] == tuple(names[-2:])]
        return (in_its_group or candidates)[-1]


def function_of(test: str) -> str:
    """A test's id without its parameters."""
    path, separator, name = test.partition("::")
    return path + separator + name.partition("[")[0]


def leaf_of(test: str) -> str:
    return function_of(test).rpartition("::")[2]
