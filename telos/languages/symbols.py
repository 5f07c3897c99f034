"""Finds the functions, classes and other named things that a source file defines."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from .registry import reader_for
from .syntax import field_text

# The grammars differ in their names for these nodes, but agree on how the names end.
_DEFINITION = re.compile(r".*(definition|declarat(ion|or)|_item|_spec|signature)|(singleton_)?method|class|module")
_FUNCTION = re.compile(r"function|method|lambda|constructor")
_WRAPPER = re.compile(r"decorated_definition|export_statement|(lexical|variable|type)_declaration")
_PREAMBLE = re.compile(r".*comment|attribute_item|decorator")


class Symbol(NamedTuple):
    """`names` go from its outermost class to itself. Its lines include its comments and decorators."""

    names: tuple[str, ...]
    line: int
    last_line: int

    def is_called(self, name: str) -> bool:
        """`name` may leave out the classes around it."""
        parts = tuple(re.split(r"\.|::|#", name.removesuffix("()")))
        return self.names[-len(parts) :] == parts


def symbols_of(path: str, text: str) -> list[Symbol]:
    """In the order of the source. What a function defines inside itself is left out."""
    reader = reader_for(path)
    if reader is None:
        return []
    return list(_symbols(reader.parse(path, text)))


def _symbols(root: Node) -> Iterator[Symbol]:
    waiting: list[tuple[Node, tuple[str, ...]]] = [(root, ())]
    while waiting:
        node, names = waiting.pop()
        if name := _name_of(node):
            names = (*names, name)
            yield Symbol(names, _first_row(node) + 1, node.end_point.row + 1)
        if not _FUNCTION.search(node.type):
            waiting.extend((child, names) for child in reversed(node.named_children))


def _name_of(node: Node) -> str:
    if node.type == "impl_item":
        return field_text(node, "type").partition("<")[0]
    if node.type == "assignment" and field_text(node, "left").isidentifier():
        return field_text(node, "left")
    if _DEFINITION.fullmatch(node.type):
        return field_text(node, "name")
    return ""


def _first_row(node: Node) -> int:
    while node.parent and _WRAPPER.fullmatch(node.parent.type):
        node = node.parent
    while (before := node.prev_named_sibling) and _PREAMBLE.fullmatch(before.type):
        if before.end_point.row < node.start_point.row - 1:
            break
        node = before
    return node.start_point.row
