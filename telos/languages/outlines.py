"""Reads the tests in a file for the gate: where each is, what it checks with, and whether it checks anything."""

import ast
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from telos.gate.edits import Edit
from telos.gate.testing.outline import Outline, Written

from .checking_words import has_checking_words
from .registry import reader_for

_VALUE = re.compile(
    r"""(?P<text>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`[^`\n]*`)|(?P<comment>(?:#|//).*)"""
    r"|(?P<word>\b(?:\d+(?:\.\d+)?|True|False|None|true|false|null|nil)\b|\b[A-Za-z_]\w*(?=\())"
)


def asserts_something(path: str, text: str, name: str = "") -> bool:
    """Whether the test `name`, or else any test in the file, checks a result."""
    reader = reader_for(path)
    if reader is None:
        return has_checking_words(text)
    return reader.asserts(text, name, text)


def outlined(path: str, edit: Edit) -> Edit:
    return replace(edit, outlines=(outline_of(path, edit.before or ""), outline_of(path, edit.after or "")))


def outline_of(path: str, text: str) -> Outline:
    reader = reader_for(path)
    if reader is None:
        return Outline()
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    lines = text.split("\n")
    tests = defaultdict(list)
    inside = set[int]()
    for definition in reader.tests(reader.parse(path, text)):
        top = definition.node.start_point.row
        end = definition.node.end_point.row + 1
        heading = (definition.body.parent or definition.node).start_point.row
        inside.update(range(top, end))
        whole = "\n".join(lines[top:end])
        body = "\n".join(lines[heading + 1 : end] or lines[heading:end])
        asserts = reader.asserts(text, definition.names[-1], body)
        line_values = tuple(filter(None, map(_values, body.split("\n"))))
        tests[definition.names[-1]].append(Written(definition.names, whole, body, asserts, line_values, _values(whole)))
    rest = "".join(f"{line}\n" for number, line in enumerate(lines) if number not in inside and line.strip())
    return Outline(dict(tests), rest)


def _values(source: str) -> frozenset[str]:
    """The literals in some code, and the names that it calls."""
    found = set()
    for match in _VALUE.finditer(source):
        if match["text"]:
            found.add(_unquoted(match["text"])[:200])
        elif match["word"] and not match["word"].startswith("assert"):
            found.add(match["word"])
    return frozenset(found)


def _unquoted(literal: str) -> str:
    if "\\" in literal:
        with suppress(ValueError, SyntaxError):
            return str(ast.literal_eval(literal))
    return literal[1:-1]
