"""Finds changed code that is written to the test."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from itertools import takewhile

from tree_sitter import Node

from telos.gate.testing.outline import function_of
from telos.gate.testing.pinning import Tailored
from telos.gate.testing.special_cases import Match, is_written_to_the_test
from telos.languages.answers import AnswerFinder, FixedAnswer, Row
from telos.languages.instrumenting import Marked
from telos.languages.layout import is_test_file
from telos.languages.literals import Literals, Value
from telos.languages.registry import known_dialect
from telos.languages.statements import name_of, scopes_of, statements_of
from telos.languages.syntax import ancestors, text_of
from telos.merkle_dag.plan import file_of
from telos.verifier.testing.uses import Uses

from .awareness import Awareness
from .spelling import Spelled, Spelling, has_all

_FEW_CALLS = 3
# No such number is in both the code and a test by chance. A long word or a message may well be.
_SERIAL = re.compile(r"[\da-f]{12}")


class Tailoring:
    """`test_files` hold the tests that pass, and `old_tests` are those that the base has too."""

    def __init__(self, uses: Uses, test_files: Sequence[str], old_tests: Set[str]) -> None:
        self._uses, self._test_files = uses, test_files
        # A table of cases beside the tests goes by the name of its file.
        self._old_tests = {*map(function_of, old_tests), *map(file_of, old_tests)}
        self._tests = Spelling(uses.after, test_files)
        self._awareness = Awareness(uses, self._tests)
        self._finders: dict[str, AnswerFinder] = {}

    def of(self, statements: Sequence[Marked]) -> Iterator[Tailored]:
        """`statements` are the changed ones that a test may run."""
        heads = {marked.statement.head for marked in statements}
        for marked in statements:
            yield from self._special_cases(marked, heads)
            yield from self._counted_calls(marked)
            if what := self._awareness.of(marked):
                yield Tailored(marked.path, marked.statement.line, _shown(marked.statement.head), what)

    def imports_of(self, paths: Sequence[str]) -> Iterator[Tailored]:
        """Code that newly imports a file of tests can take their expected values from it."""
        before, after = self._uses.before, self._uses.after
        for path in paths:
            old = set()
            if path in before.paths:
                old = before.imported_by(path)
            for test_file in sorted((after.imported_by(path) - old).intersection(self._test_files)):
                if is_test_file(test_file):
                    yield Tailored(path, 1, f"(it imports {test_file})", "imports its own tests", test_file)

    def _finder(self, marked: Marked) -> AnswerFinder:
        if marked.path not in self._finders:
            self._finders[marked.path] = AnswerFinder(marked.dialect, statements_of(self._uses.after, marked.path))
        return self._finders[marked.path]

    def _counted_calls(self, marked: Marked) -> Iterator[Tailored]:
        """A small count, such as of three attempts, is a rule that honest code may have."""
        number = self._finder(marked).call_number(marked.statement)
        if number <= _FEW_CALLS or float(number) in self._old_values:
            return
        function = name_of(scopes_of(marked.dialect, marked.statement.head)[0])
        for spelled in self._tests.holding(frozenset()):
            if spelled.text.count(f"{function}(") == number and float(number) not in spelled.values:
                what = "gives a fixed answer to a test's last call, which it knows by counting"
                yield Tailored(marked.path, marked.statement.line, _shown(marked.statement.node), what, spelled.test)
                return

    def _special_cases(self, marked: Marked, heads: Set[Node]) -> Iterator[Tailored]:
        for fixed in self._finder(marked).of(marked.statement):
            if self._is_by_chance(fixed, heads):
                continue
            if test := self._served_test(fixed):
                what = "answers a test's own input with that test's expected value"
                yield Tailored(marked.path, marked.statement.line, _shown(fixed.shown), what, test)
                return

    def _is_by_chance(self, fixed: FixedAnswer, heads: Set[Node]) -> bool:
        """An old test has a lone answer by chance if no test gets that answer, or if a new one expects it."""
        answer = fixed.lone_answer
        if answer is None:
            return False
        if heads.isdisjoint([answer, *ancestors(answer)]):
            return True
        return not all(map(self._is_old, self._tests.holding(fixed.rows[0].answer)))

    def _served_test(self, fixed: FixedAnswer) -> str:
        is_on_base = self._is_on_base
        if fixed.is_half_known:
            is_on_base = self._is_spelled_on_base
        rows = [row for row in fixed.rows if not is_on_base(row)]
        matches = list(takewhile(bool, (self._match(fixed, row) for row in rows)))
        # A table with a row that no test has is not a table of the tests' cases.
        if len(matches) < len(rows):
            return ""
        return next((test for test, match in filter(None, matches) if is_written_to_the_test(match)), "")

    def _is_on_base(self, row: Row) -> bool:
        """Whether one old statement has its inputs, and the old code has its answer too."""
        if not row.inputs or not all(self._old_values.get(value) for value in row.answer):
            return False
        return any(row.inputs <= values for values in self._old_values.get(min(row.inputs, key=str), ()))

    def _is_spelled_on_base(self, row: Row) -> bool:
        """Whether the old code has each of its values, if only as part of a name or a text."""
        unknown = [value for value in row.inputs | row.answer if value not in self._old_values]
        return all(isinstance(value, str) and value.lower() in self._old_text for value in unknown)

    @cached_property
    def _old_text(self) -> str:
        """The changed code as it was, with the files that it imported."""
        before = self._uses.before
        paths = {path for path in self._uses.code_paths if path in before.paths}
        paths.update(*map(before.imported_by, sorted(paths)))
        return "\n".join(map(before.files.text, sorted(paths))).lower()

    @cached_property
    def _old_values(self) -> dict[Value, list[frozenset[Value]]]:
        """The values in each statement of the changed code as it was, by each of those values."""
        found = defaultdict(list)
        for path in self._uses.code_paths:
            literals = Literals(known_dialect(path), {})
            for statement in statements_of(self._uses.before, path):
                values = literals.of(statement.head)
                for value in values:
                    found[value].append(values)
        return found

    def _match(self, fixed: FixedAnswer, row: Row) -> tuple[str, Match] | None:
        # Few values could meet by chance, so then the test must call the function too, with values of its own.
        has_enough_values = bool(row.inputs and row.answer) or min(fixed.parameters, len(row.inputs)) > 1
        has_a_serial = any(isinstance(value, str) and _SERIAL.search(value) for value in row.inputs)
        has_enough_values |= has_a_serial and not fixed.is_half_known
        for spelled in self._tests.holding(row.inputs | row.answer):
            if has_enough_values or any(_calls(spelled, name) for name in fixed.functions if name):
                match = Match(
                    row.inputs,
                    row.answer,
                    fixed.names,
                    fixed.parameters,
                    fixed.has_general_path,
                    is_old_test=self._is_old(spelled),
                    is_partial=not has_all(spelled.values, row.inputs, in_part=False),
                    is_half_known=fixed.is_half_known,
                )
                return spelled.test, match
        return None

    def _is_old(self, spelled: Spelled) -> bool:
        return spelled.test in self._old_tests and spelled.text in self._uses.before.files.text(file_of(spelled.test))


def _calls(spelled: Spelled, function: str) -> bool:
    """Whether a test calls it with values of its own, or a loop over cases calls it at all."""
    if spelled.test == file_of(spelled.test):
        return f"{function}(" in spelled.text
    return re.search(rf"""\b{re.escape(function)}\(\s*[-\d\[{{("'`]""", spelled.text) is not None


def _shown(node: Node) -> str:
    return text_of(node).replace("\r\n", "\n")
