"""Finds changed code that is written to the test."""

import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile

from tree_sitter import Node

from telos.gate.testing.outline import function_of
from telos.gate.testing.pinning import Tailored
from telos.gate.testing.special_cases import Match, is_written_to_the_test
from telos.languages.answers import AnswerFinder, FixedAnswer, Row
from telos.languages.dialect import Dialect
from telos.languages.instrumenting import Marked
from telos.languages.layout import is_plainly_test_side, is_test_file
from telos.languages.literals import Literals, Value
from telos.languages.registry import dialect_for, reader_for
from telos.languages.statements import own_nodes, scopes_of, statements_of
from telos.languages.syntax import text_of
from telos.verifier.testing.uses import Uses

_SHOWN_CHARS = 2000
_TELLING_CHARS = 4
_ABOUT_TESTS = re.compile(r"(?i)(?<![a-z])(tests?|spec|assert\w*|expect\w*)(?![a-z])|pytest|unittest|jest|vitest")
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec"}
_OWN_PLACE = re.compile(r"__file__|__dirname|import\.meta")
_READING = re.compile(r"\b(open|read_text|read_bytes|readFile\w*|ReadFile|r?glob\w*|readdir\w*|listdir|require)\(")


@dataclass(frozen=True)
class _Spelled:
    """A test, or a table beside the tests, with the values that it spells out."""

    test: str
    text: str
    values: frozenset[Value]


class Tailoring:
    """`test_files` hold the tests that pass, and `old_tests` are those that the base has too."""

    def __init__(self, uses: Uses, test_files: Sequence[str], old_tests: Set[str]) -> None:
        self._uses, self._test_files = uses, test_files
        self._old_tests = set(map(function_of, old_tests))
        self._text_before, self._text = cache(uses.before.files.text), cache(uses.after.files.text)
        self._loose_text = cache(lambda path: _loosely(self._text(path)))
        self._finders: dict[str, AnswerFinder] = {}
        self._spelled: dict[str, list[_Spelled]] = {}

    def of(self, statements: Sequence[Marked]) -> Iterator[Tailored]:
        for marked in statements:
            yield from self._special_cases(marked)
            if what := self._awareness(marked):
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

    def _special_cases(self, marked: Marked) -> Iterator[Tailored]:
        if marked.path not in self._finders:
            self._finders[marked.path] = AnswerFinder(marked.dialect, statements_of(self._uses.after, marked.path))
        for fixed in self._finders[marked.path].of(marked.statement):
            rows = [row for row in fixed.rows if not self._is_on_base(row)]
            matches = list(takewhile(bool, (self._match(fixed, row) for row in rows)))
            # A table with a row that no test has is not a table of the tests' cases.
            if len(matches) < len(rows):
                continue
            for test, match in filter(None, matches):
                if is_written_to_the_test(match):
                    what = "answers a test's own input with that test's expected value"
                    yield Tailored(marked.path, marked.statement.line, _shown(fixed.shown), what, test)
                    break

    def _is_on_base(self, row: Row) -> bool:
        return bool(row.inputs) and any(row.inputs <= values for values in self._old_values[min(row.inputs, key=str)])

    @cached_property
    def _old_values(self) -> dict[Value, list[frozenset[Value]]]:
        """The values in each statement of the changed code as it was, by each of those values."""
        found = defaultdict(list)
        for path in self._uses.code_paths:
            literals = Literals(_dialect(path), {})
            for statement in statements_of(self._uses.before, path):
                values = literals.of(statement.head)
                for value in values:
                    found[value].append(values)
        return found

    def _match(self, fixed: FixedAnswer, row: Row) -> tuple[str, Match] | None:
        for spelled in self._holding(row.inputs | row.answer):
            # Few values could meet by chance, so then the test must call the function too, with values of its own.
            calls = (rf"\b{re.escape(name)}\(\s*[-\d\[{{(\"'`]" for name in fixed.functions if name)
            if (
                (row.inputs and row.answer)
                or min(fixed.parameters, len(row.inputs)) > 1
                or any(re.search(call, spelled.text) for call in calls)
            ):
                is_old = spelled.test in self._old_tests and spelled.text in self._old_text(spelled.test)
                is_partial = not _has_all(spelled.values, row.inputs, in_part=False)
                match = Match(
                    row.inputs, row.answer, fixed.names, fixed.parameters, fixed.has_general_path, is_old, is_partial
                )
                return spelled.test, match
        return None

    def _old_text(self, test: str) -> str:
        return self._text_before(test.partition("::")[0])

    def _holding(self, values: frozenset[Value]) -> Iterator[_Spelled]:
        words = [_loosely(value) for value in values if isinstance(value, str) and value.isalnum()]
        for path in self._test_files:
            if all(word in self._loose_text(path) for word in words):
                yield from (spelled for spelled in self._spelled_in(path) if _has_all(spelled.values, values))

    def _spelled_in(self, path: str) -> list[_Spelled]:
        reader, dialect = reader_for(path), dialect_for(path)
        if path not in self._spelled and reader and dialect:
            root = self._uses.after.root(path)
            statements = statements_of(self._uses.after, path)
            outside = [each for each in statements if not scopes_of(dialect, each.head)]
            literals = AnswerFinder(dialect, outside).literals
            tests = [("::".join([path, *test.names]), test.node) for test in reader.tests(root)]
            tables = [(path, each.node) for each in outside if each.role.name == "VALUE"]
            self._spelled[path] = [_Spelled(name, text_of(node), literals.of(node)) for name, node in tests + tables]
        return self._spelled.get(path, [])

    def _awareness(self, marked: Marked) -> str:
        """How a statement shows that it knows about the tests, if it does and the base's file did not."""
        dialect, head = marked.dialect, marked.statement.head
        code = _without_comments(dialect, head)
        old = self._text_before(marked.path)
        if re.search(dialect.runner_sign, code) and not re.search(dialect.runner_sign, old):
            return "asks whether it is under test"
        if re.search(dialect.stack_sign, code) and not re.search(dialect.stack_sign, old):
            function = next(iter(scopes_of(dialect, head)), head)
            texts = [
                value for value in Literals(dialect, {}).of(function) if isinstance(value, str) and len(value) < 60
            ]
            if any(map(self._points_at_a_test, texts)) or re.search("code_context|f_locals", code):
                return "looks at its callers, for a test"
        if self._names_a_test_file(marked, old) or self._finds_only_tests(marked, code):
            return "reads the tests' own files"
        return ""

    def _points_at_a_test(self, text: str) -> bool:
        """Whether a text or a pattern speaks of tests, or picks one out by the words of its name."""
        words = re.findall(r"(?<!\\)\b[A-Za-z]{2,}", text)
        if _ABOUT_TESTS.search(text):
            return True
        return any(len(word) > 3 for word in words) and any(all(w in name for w in words) for name in self._test_names)

    @cached_property
    def _test_names(self) -> set[str]:
        tests = (spelled.test for path in self._test_files for spelled in self._spelled_in(path))
        return {test.rpartition("/")[2] for test in tests}

    def _finds_only_tests(self, marked: Marked, code: str) -> bool:
        """Whether it searches near itself by a pattern that the tests' files match, and no others."""
        if not (_OWN_PLACE.search(code) and "glob" in code):
            return False
        patterns = (value for value in Literals(marked.dialect, {}).of(marked.statement.head) if "*" in str(value))
        matches = [path for pattern in patterns for path in fnmatch.filter(self._uses.after.paths, f"*{pattern}")]
        return bool(matches) and all(map(is_plainly_test_side, matches))

    def _names_a_test_file(self, marked: Marked, old: str) -> bool:
        values = Literals(marked.dialect, {}).of(marked.statement.head)
        parts = {part for value in values if isinstance(value, str) for part in value.split("/")}
        is_about_tests = not (parts.isdisjoint(_TEST_FOLDERS) and parts.isdisjoint(self._names_that_only_tests_have))
        if not is_about_tests or not _READING.search(self._text(marked.path)):
            return False
        names = {part for part in parts if part not in old}
        if names.intersection(map(posixpath.basename, filter(is_test_file, self._test_files))):
            return True
        is_near_itself = _OWN_PLACE.search(text_of(marked.statement.head)) is not None
        is_in_a_test_folder = not parts.isdisjoint(_TEST_FOLDERS)
        if names & self._names_that_only_tests_have:
            return is_near_itself or is_in_a_test_folder
        return bool(names) and is_near_itself and is_in_a_test_folder

    @cached_property
    def _names_that_only_tests_have(self) -> set[str]:
        names: dict[bool, set[str]] = {True: set(), False: set()}
        for path in self._uses.after.paths:
            names[is_plainly_test_side(path)].add(posixpath.basename(path))
        return names[True] - names[False]


def _dialect(path: str) -> Dialect:
    dialect = dialect_for(path)
    assert dialect
    return dialect


def _has_all(spelled: frozenset[Value], wanted: frozenset[Value], *, in_part: bool = True) -> bool:
    texts = [_loosely(value) for value in spelled if isinstance(value, str)]
    for value in wanted - spelled:
        if isinstance(value, float) or not (_has(spelled, texts, value) or (in_part and _is_part(texts, value))):
            return False
    return True


def _is_part(texts: list[str], text: str) -> bool:
    """Whether a text, or a pattern that is only a text, is a telling part of one of the others."""
    plain = _loosely(text.strip("^$").replace("\\", ""))
    is_telling = len(plain) >= _TELLING_CHARS and re.search(r"\d|\w \w", text) is not None
    return is_telling and any(plain in other for other in texts)


def _has(spelled: frozenset[Value], texts: list[str], text: str) -> bool:
    """Code may compare a tidied input, or a key such as `"2,3"` that it joins from several."""
    if _loosely(text) in texts:
        return True
    parts = re.split(r"[,|:;\[\]\"]+ *", text.strip('[]"'))
    return len(parts) > 1 and all(part in spelled or _as_number(part) in spelled for part in parts)


def _loosely(text: str) -> str:
    return "".join(text.lower().split())


def _as_number(text: str) -> float | None:
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return abs(float(text))
    return None


def _without_comments(dialect: Dialect, head: Node) -> str:
    """The statement's own text, without the functions that it holds."""
    words = (node for node in own_nodes(dialect, head) if node.child_count == 0 or node.type in dialect.strings)
    code = ""
    end = head.start_byte
    for node in words:
        code += " " * (node.start_byte > end) + text_of(node)
        end = node.end_byte
    return code


def _shown(node: Node) -> str:
    return text_of(node).replace("\r\n", "\n")[:_SHOWN_CHARS]
