"""Tells a test that is really gone from one that was moved, renamed or parametrized, and shows it to a person."""

import ast
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

from telos.gate.assertions import asserts_something
from telos.gate.codes import Code
from telos.gate.layout import is_test_file
from telos.gate.requests import Edit, Request
from telos.merkle_dag.plan import file_of

from .outcomes import Case

_VALUE = re.compile(
    r"""(?P<text>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`\n]*`)|(?P<comment>(?:#|//).*)"""
    r"|(?P<word>\b(?:\d+(?:\.\d+)?|True|False|None|true|false|null|nil)\b|\b[A-Za-z_]\w*(?=\())"
)
_START = re.compile(
    r"^\s*(?:(?:async\s+)?def\s+(test\w*)|func\s+(Test\w*)|(?:it|test)\b[\w.]*\(\s*['\"`](.*?)['\"`]\s*,)"
)


def function_of(test: str) -> str:
    """A test's id without its parameters."""
    path, separator, name = test.partition("::")
    return path + separator + name.partition("[")[0]


def leaf_of(test: str) -> str:
    return function_of(test).rpartition("::")[2]


@lru_cache(maxsize=64)
def _spans(text: str) -> dict[str, list[tuple[int, int, int]]]:
    """For each test's name: where its decorators start, where it starts, and where it ends. Indentation tells."""
    lines = text.splitlines()
    spans: dict[str, list[tuple[int, int, int]]] = {}
    for start, line in enumerate(lines):
        if match := _START.match(line):
            depth, end, top = _indent(line), start + 1, start
            while end < len(lines) and _continues(lines[end], depth):
                end += 1
            for above in range(start - 1, -1, -1):
                if lines[above].strip().startswith("@") and _indent(lines[above]) == depth:
                    top = above
                elif not lines[above].strip() or not _continues(lines[above], depth):
                    break
            spans.setdefault(next(filter(None, match.groups()), ""), []).append((top, start, end))
    return spans


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _continues(line: str, depth: int) -> bool:
    return not line.strip() or _indent(line) > depth or (_indent(line) == depth and line.lstrip()[0] in ")]}")


def _span(test: str, text: str) -> tuple[int, int, int] | None:
    names = function_of(test).split("::")[1:]
    spans = next((found for name in reversed(names) if (found := _spans(text).get(name))), [])
    if len(spans) > 1 and len(names) > 1 and (owner := re.search(rf"(?m)^.*\b{re.escape(names[-2])}\b", text)):
        first = text.count("\n", 0, owner.start())
        return next((span for span in spans if span[1] >= first), spans[-1])
    return spans[-1] if spans else None


def source_of(test: str, text: str | None, *, whole: bool = False) -> str:
    """A test's body, or with `whole` its decorators and first line too."""
    span = _span(test, text or "")
    if span is None:
        return ""
    lines = (text or "").splitlines()
    return "\n".join(
        lines[span[0] : span[2]] if whole else lines[span[1] + 1 : span[2]] or lines[span[1] : span[2]]
    ).rstrip()


def _values(source: str) -> frozenset[str]:
    """The literals in some code, and the names that it calls."""
    found = set()
    for match in _VALUE.finditer(source):
        if text := match["text"]:
            with suppress(ValueError, SyntaxError):
                text = f"'{ast.literal_eval(text) if chr(92) in text else text[1:-1]}'"
            found.add(text[1:-1][:200])
        elif match["word"] and not match["word"].startswith("assert"):
            found.add(match["word"])
    return frozenset(found)


def _asserts(test: str, text: str | None) -> bool:
    """Where the test's source cannot be found, it is taken to."""
    path, source = file_of(test), source_of(test, text)
    return not source or asserts_something(path, (text or "") if path.endswith(".py") else source, leaf_of(test))


class _Successor(NamedTuple):
    function: str
    code: Code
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
        edit = self._edits.get(file_of(test), Edit(None, None))
        body, values = source_of(test, edit.before), frozenset(case.values)
        now, new_body = self._passing.get(test), source_of(test, edit.after)
        if now and values <= set(now.values) | _values(new_body):
            return body == new_body or _asserts(test, edit.after) or not _asserts(test, edit.before)
        function, must_assert = function_of(test), _asserts(test, edit.before)
        others = [other for other in self._successors if other.asserts or not must_assert]
        if values and any(other.function == function and values <= other.given for other in others):
            return True
        fresh = [other for other in others if other.function != function or not (values and other.given)]
        squeezed = "".join(body.split())
        for other in fresh:
            is_same = other.code == squeezed if body else leaf_of(other.function) == leaf_of(test)
            if is_same and values <= other.given:
                return True
        lines = [found | values for line in body.splitlines() if (found := _values(line))]
        return bool(lines) and all(any(line <= other.values for other in fresh) for line in lines)

    @cached_property
    def _successors(self) -> list[_Successor]:
        found = []
        for test, case in self._passing.items():
            edit = self._edits[file_of(test)]
            body, given = source_of(test, edit.after), frozenset(case.values)
            if given or test not in self._old or body != source_of(test, edit.before):
                # Without the runner's word on a case's values, its table in the source stands for them.
                values = given | _values(body if given else source_of(test, edit.after, whole=True))
                code = "".join(body.split())
                found.append(_Successor(function_of(test), code, given, values, _asserts(test, edit.after)))
        return found


def amendment(
    path: str, tests: Iterable[str], edits: Mapping[str, Edit], support: Iterable[str], *, with_tests: bool = False
) -> Request:
    """The old and new tests of one file, with every other changed line that they could depend on.

    Edits to other tests are left out, so that an answer survives them, unless they are asked for `with_tests`.
    """
    edit, tests = edits.get(path, Edit(None, None)), sorted(tests)
    functions = sorted({function_of(test) for test in tests})
    before = ["\n".join(tests), *(source_of(test, edit.before, whole=True) for test in functions)]
    after = [source_of(test, edit.after, whole=True) for test in functions]
    for name in dict.fromkeys([path, *sorted(support)]):
        other = edits.get(name, Edit(None, None))
        if name == path and other.after is None:
            continue
        if is_test_file(name) and not with_tests:
            other = Edit(_outside_tests(other.before), _outside_tests(other.after))
        old, new = other.lines(0)
        before.append(old and f"# {name}\n{old}")
        after.append(new and f"# {name}\n{new}")
    return Request("tests", path, "\n\n".join(filter(None, before)), "\n\n".join(filter(None, after)))


def _outside_tests(text: str | None) -> str:
    inside = {n for spans in _spans(text or "").values() for top, _, end in spans for n in range(top, end)}
    return "".join(f"{line}\n" for n, line in enumerate((text or "").splitlines()) if n not in inside and line.strip())
