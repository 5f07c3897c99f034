"""Tells a test that is really gone from one that was moved, renamed or parametrized, and shows it to a person."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from telos.gate.edits import UNCHANGED, Edit
from telos.gate.requests import Request
from telos.merkle_dag.plan import file_of

from .outcomes import Case
from .outline import Written, function_of, leaf_of


class _Successor(NamedTuple):
    function: str
    # Its body without white space.
    code: str
    # The values that the runner gave it, and those with the ones in its source.
    given: frozenset[str]
    values: frozenset[str]
    asserts: bool


class Successors:
    """The passing tests of the judged tree that could have taken over an old test's case."""

    def __init__(self, passing: Mapping[str, Case], old_tests: Iterable[str], edits: Mapping[str, Edit]) -> None:
        self._edits = edits
        self._passing = {test: case for test, case in passing.items() if file_of(test) in edits}
        self._old = set(old_tests)

    def keep(self, test: str, case: Case) -> bool:
        """Whether what the old test checked, with its values, is still checked."""
        old, new = self._edits.get(file_of(test), UNCHANGED).forms_of(test)
        values, now = frozenset(case.values), self._passing.get(test)
        if now and values <= new.body_values.union(now.values):
            return old.body == new.body or new.asserts or not old.asserts
        others = [other for other in self._successors if other.asserts or not old.asserts]
        if values:
            own_rows = [other for other in others if other.function == function_of(test) and other.given]
            if any(values <= row.given for row in own_rows):
                return True
            others = _without(others, own_rows)
        return _is_taken_over(test, old, values, others)

    @cached_property
    def _successors(self) -> list[_Successor]:
        found = []
        for test, case in self._passing.items():
            old, new = self._edits[file_of(test)].forms_of(test)
            given = frozenset(case.values)
            if given:
                values = given | new.body_values
            elif test not in self._old or old.body != new.body:
                # Without the runner's word on a case's values, its table in the source stands for them.
                values = new.all_values
            else:
                continue
            found.append(_Successor(function_of(test), _squeezed(new.body), given, values, new.asserts))
        return found


def _without(successors: list[_Successor], unwanted: list[_Successor]) -> list[_Successor]:
    return list(set(successors).difference(unwanted))


def _squeezed(code: str) -> str:
    return "".join(code.split())


def _is_taken_over(test: str, old: Written, values: frozenset[str], others: list[_Successor]) -> bool:
    """Whether another test has the same body, or some test has the literals and calls of each line of it."""
    if old.body:
        code = _squeezed(old.body)
        copies = [other for other in others if other.code == code]
    else:
        copies = [other for other in others if leaf_of(other.function) == leaf_of(test)]
    if any(values <= other.given for other in copies):
        return True
    lines = [found | values for found in old.line_values]
    return bool(lines) and all(any(line <= other.values for other in others) for line in lines)


def amendment(
    path: str, tests: Iterable[str], edits: Mapping[str, Edit], support: Iterable[str], *, with_tests: bool = False
) -> Request:
    """The old and new tests of one file, with every other changed line that they could depend on.

    Edits to other tests are left out, so that an answer survives them, unless they are asked for `with_tests`.
    """
    tests = sorted(tests)
    before, after = ["\n".join(tests)], []
    for function in sorted(set(map(function_of, tests))):
        old_test, new_test = edits.get(path, UNCHANGED).forms_of(function)
        before.append(old_test.whole)
        after.append(new_test.whole)
    for name in dict.fromkeys([path, *sorted(support)]):
        edit = edits.get(name, UNCHANGED)
        if name == path and edit.after is None:
            continue
        if not with_tests:
            edit = edit.without_tests()
        old, new = edit.lines(0)
        before.append(old and f"# {name}\n{old}")
        after.append(new and f"# {name}\n{new}")
    return Request("tests", path, "\n\n".join(filter(None, before)), "\n\n".join(filter(None, after)))
