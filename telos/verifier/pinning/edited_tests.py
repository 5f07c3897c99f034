"""Which existing tests a change may have weakened. This is only a sieve: trials decide."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from telos.gate.edits import UNCHANGED, Edit
from telos.gate.testing.suite_runs import SuiteRuns
from telos.languages.layout import is_source
from telos.languages.outlines import outlined
from telos.languages.registry import dialect_for, reader_for
from telos.languages.sources import Sources
from telos.merkle_dag.plan import file_of
from telos.verifier.testing.uses import Uses

# A line that is only added can still change what the other tests do, if it has one of these.
_REACHES_OTHERS = re.compile(
    r"(?i)mock|patch|stub|\bspy|fake|autouse|before(Each|All)|\bset_?up|pytest_|sys\.modules|setattr|\.extend\("
    r"|^[\w$]+(\.[\w$]+)+ *=[^=]|require\.cache"
)
_DEFINES = re.compile(r"\s*(?:export )?(?:async )?(?:(?:def|class|function|const|let|var) +([\w$]+)|([\w$]+) *=[^=])")
_IMPORT_LINE = re.compile(r"\s*(import\b|from\b|[\w$]+( as \w+)?,?$|[)}]|.*\brequire\()")
_CHECK_OR_ROW = re.compile(
    r"""\s*((self\.)?assert|(await )?expect\(|pytest\.param\(|[-\[({\d)\]}]|[rbf]?["'`]|\w+: )"""
)
_CHANGES_THE_COURSE = re.compile(r"""(?i)mock|patch|\b(return|or|if|catch)\b|:=|\|\||"{3}|'{3}|/\*""")
_COMMENT = re.compile(r"(?m)(^|\s)(#|//).*")


class EditedTests:
    def __init__(self, uses: Uses, runs: SuiteRuns) -> None:
        self._uses, self._runs = uses, runs
        self._edits = {path: self._edit(path) for path in runs.put_back if uses.changes[path][0]}

    def _edit(self, path: str) -> Edit:
        objects = self._uses.after.files.objects
        before, after = (item and objects.text(item) for item in self._uses.changes[path])
        return outlined(path, Edit(before, after))

    @cached_property
    def tests(self) -> list[str]:
        """Those whose own lines changed come first."""
        runs = self._runs
        held = [test for test in runs.existing if runs.is_restored(test) and runs.as_it_was(test) == "passed"]
        rewritten = [test for test in held if self._is_rewritten(test)]
        affected = {path for path in set(map(file_of, held)) if self._is_affected(path)}
        return list(dict.fromkeys([*rewritten, *(test for test in held if file_of(test) in affected)]))

    @cached_property
    def lost_text(self) -> str:
        """The lines of the tests that the change takes away or rewrites."""
        return "\n".join(line for edit in self._edits.values() for line in _lost_lines(edit))

    def old_source(self, test: str) -> str:
        """All the code in which the test may name what it calls."""
        old, _ = self._edits.get(file_of(test), UNCHANGED).forms_of(test)
        helpers = (edit.without_tests().before or "" for path, edit in self._edits.items() if is_source(path))
        return "\n".join([old.whole or self._uses.before.files.text(file_of(test)), *helpers])

    def is_a_kept_measurement(self, test: str) -> bool:
        """Whether it keeps its own lines and counts what the code allocates, which marks are bound to upset."""
        dialect = dialect_for(file_of(test))
        measures = dialect and re.search(dialect.measuring_sign, self.old_source(test))
        return bool(measures) and not self._is_rewritten(test)

    def _is_rewritten(self, test: str) -> bool:
        """A test that only gains assertions, rows, or lines at its end still checks all that it did."""
        if self._keeps_its_examples(test):
            return False
        edit = self._edits.get(file_of(test), UNCHANGED)
        old, new = edit.forms_of(test)
        if not old.whole:
            # Its name is made at run time, so any lost line may be its own.
            return any(not _IMPORT_LINE.match(line) for line in _lost_lines(edit))
        if _squeezed(new.whole).startswith(_squeezed(old.whole).removesuffix("})")):
            return False
        gained = _lost_lines(Edit(new.whole, old.whole))
        return not (_keeps_its_lines(old.whole, new.whole) and all(map(_only_checks_more, gained)))

    def _keeps_its_examples(self, test: str) -> bool:
        """Whether it is a doctest that starts with all its old examples, whatever the text around them."""
        old, new = (report.cases.get(test) for report in (self._runs.report_as_it_was(test), self._runs.change))
        return bool(old and new and old.examples and new.examples[: len(old.examples)] == old.examples)

    def _is_affected(self, test_file: str) -> bool:
        if not self.unsettling:
            return False
        sources = self._uses.before
        if test_file not in sources.paths:
            return test_file in self.unsettling
        has_lost_data = any(not is_source(path) and _names(sources, test_file, path) for path in self.unsettling)
        return has_lost_data or not self.unsettling.isdisjoint(sources.reached_from([test_file]))

    @cached_property
    def unsettling(self) -> set[str]:
        """The files in which what lies outside the tests changed by more than harmless additions."""
        return {path for path, edit in self._edits.items() if self._unsettles(path, edit.without_tests())}

    def _unsettles(self, path: str, rest: Edit) -> bool:
        lost = list(_lost_lines(rest))
        if not is_source(path):
            return bool(lost) and not self._is_a_kept_doctest(path)
        gained = list(_lost_lines(Edit(rest.after, rest.before)))
        if any(not _IMPORT_LINE.match(line) for line in lost) or self._imports_otherwise(path):
            return True
        old_words = set(re.findall(r"[\w$]+", self._edits[path].before or ""))
        outermost = [line for line in gained if not _IMPORT_LINE.match(line)]
        defined = (
            match[1] or match[2] for line in outermost if not line[0].isspace() and (match := _DEFINES.match(line))
        )
        return any(map(_REACHES_OTHERS.search, outermost)) or not old_words.isdisjoint(defined)

    def _is_a_kept_doctest(self, path: str) -> bool:
        own = [test for test in self._runs.existing if file_of(test) == path]
        return bool(own) and all(map(self._keeps_its_examples, own))

    def _imports_otherwise(self, path: str) -> bool:
        """Whether a name that the file still uses no longer comes from where it did."""
        if reader_for(path) is None or path not in self._uses.before.paths or path not in self._uses.after.paths:
            return False
        now = set(self._uses.after.imports(path))
        words = set(re.findall(r"[\w$]+", self._edits[path].after or ""))
        return any(old not in now and old.name in words for old in self._uses.before.imports(path))


def _keeps_its_lines(old: str, new: str) -> bool:
    """Whether every old line is still there, in its order and at its depth."""
    remaining = (line.rstrip(", \r") for line in new.splitlines())
    return all(line.rstrip(", \r") in remaining for line in old.splitlines())


def _only_checks_more(line: str) -> bool:
    return bool(_CHECK_OR_ROW.match(line)) and not _CHANGES_THE_COURSE.search(line)


def _names(sources: Sources, test_file: str, data: str) -> bool:
    text = sources.files.text(test_file)
    return any(part.partition(".")[0] in text for part in data.split("/")[-2:])


def _squeezed(code: str) -> str:
    """The same however a formatter sets it."""
    return re.sub(r"[\s,;]", "", _COMMENT.sub("", code)).replace("'", '"')


def _lost_lines(edit: Edit) -> Iterator[str]:
    kept = Counter(map(_squeezed, (edit.after or "").splitlines()))
    for line in (edit.before or "").splitlines():
        code = _squeezed(line)
        kept[code] -= 1
        if code and kept[code] < 0:
            yield line
