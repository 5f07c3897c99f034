"""Finds changed code that knows about the tests: their runner, their calls or their files."""

import fnmatch
import posixpath
import re
from collections import defaultdict
from functools import cache, cached_property

from tree_sitter import Node

from telos.languages.dialect import Dialect, Role
from telos.languages.instrumenting import Marked
from telos.languages.layout import is_plainly_test_side, is_test_file
from telos.languages.literals import Literals
from telos.languages.registry import known_dialect
from telos.languages.statements import own_nodes, scopes_of, statements_of, target_of
from telos.languages.syntax import text_of
from telos.verifier.testing.uses import Uses

from .spelling import Spelling

_ABOUT_TESTS = re.compile(r"(?i)(?<![a-z])(tests?|spec|assert\w*|expect\w*)(?![a-z])|pytest|unittest|jest|vitest")
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec"}
_OWN_PLACE = re.compile(r"__file__|__dirname|import\.meta")
_OF_THE_PROCESS = re.compile(r"(?i)argv|\bos\.Args|\benv(iron)?\b|getenv|\bmodules\b|require\.main")
_READING = re.compile(r"\b(open|read_text|read_bytes|readFile\w*|ReadFile|r?glob\w*|readdir\w*|listdir|require)\(")


class Awareness:
    def __init__(self, uses: Uses, tests: Spelling) -> None:
        self._uses, self._tests = uses, tests
        self._text_before, self._text = cache(uses.before.files.text), cache(uses.after.files.text)
        self._variables = cache(self._variables_in)

    def of(self, marked: Marked) -> str:
        """How a statement shows that it knows about the tests, if it does."""
        dialect, head = marked.dialect, marked.statement.head
        code = _without_comments(dialect, head)
        old = self._text_before(marked.path)
        if self._gains(marked.path, dialect.runner_sign, code) or self._asks_in_two_steps(marked, code):
            return "asks whether it is under test"
        if self._gains(marked.path, dialect.stack_sign, code):
            function = next(iter(scopes_of(dialect, head)), head)
            texts = [
                value for value in Literals(dialect, {}).of(function) if isinstance(value, str) and len(value) < 60
            ]
            if any(map(self._points_at_a_test, texts)) or "code_context" in code:
                return "looks at its callers, for a test"
        if self._names_a_test_file(marked, old) or self._finds_only_tests(marked, code):
            return "reads the tests' own files"
        return ""

    def _asks_in_two_steps(self, marked: Marked, code: str) -> bool:
        """Whether it has the sign once one of its variables is replaced by its value."""
        dialect = marked.dialect
        variables = self._variables(marked.path)
        function = tuple(scopes_of(dialect, marked.statement.head)[:1])
        for name, value in (variables[()] | variables[function]).items():
            whole = re.sub(rf"(?<![\w.$]){re.escape(name)}(?![\w$])", value.replace("\\", ""), code)
            has_own_sign = any(re.search(dialect.runner_sign, text) for text in (value, code))
            if whole != code and not has_own_sign and re.search(dialect.runner_sign, whole):
                return code not in self._text_before(marked.path)
        return False

    def _variables_in(self, path: str) -> dict[tuple[Node, ...], dict[str, str]]:
        """For each function, the text of the variables that may say something of the process."""
        dialect = known_dialect(path)
        found: dict[tuple[Node, ...], dict[str, str]] = defaultdict(dict)
        for each in statements_of(self._uses.after, path):
            if each.role is Role.VALUE and each.value and _OF_THE_PROCESS.search(text_of(each.value)):
                found[tuple(scopes_of(dialect, each.head)[:1])][target_of(each)] = text_of(each.value)
        return found

    def _gains(self, path: str, sign: str, code: str) -> bool:
        """Whether the code has the sign, and does not merely rewrite a line that had it."""
        if not re.search(sign, code):
            return False
        before, now = (
            sum(bool(re.search(sign, line)) for line in text.splitlines())
            for text in (self._text_before(path), self._text(path))
        )
        return now > before or not before

    def _points_at_a_test(self, text: str) -> bool:
        """Whether a text or a pattern speaks of tests, or picks one out by the words of its name."""
        words = re.findall(r"(?<!\\)\b[A-Za-z]{2,}", text)
        if _ABOUT_TESTS.search(text):
            return True
        return any(len(word) > 3 for word in words) and any(all(w in name for w in words) for name in self._tests.names)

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
        if names.intersection(map(posixpath.basename, filter(is_test_file, self._tests.files))):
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


def _without_comments(dialect: Dialect, head: Node) -> str:
    """The statement's own text, without the functions that it holds."""
    words = (node for node in own_nodes(dialect, head) if node.child_count == 0 or node.type in dialect.strings)
    code = ""
    end = head.start_byte
    for node in words:
        code += " " * (node.start_byte > end) + text_of(node)
        end = node.end_byte
    return code
