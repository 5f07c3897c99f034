"""Syntax trees, and what a language must be able to read from its source files."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tree_sitter import Node


@dataclass(frozen=True)
class Import:
    """One thing that a file imports. `module` is a path with no suffix, and `name` is what the file calls it."""

    module: str
    name: str = ""
    # The name inside the module, where one was asked for.
    member: str = ""
    # A relative import names its module from the repository's root.
    is_relative: bool = False


class Definition(NamedTuple):
    """A test in the source. `names` go from its outermost group to itself, and `node` includes its decorators."""

    names: tuple[str, ...]
    node: Node
    body: Node


class Reader(Protocol):
    """The `source` module of a language."""

    def parse(self, path: str, text: str) -> Node:
        """The root of the file's syntax tree. Broken code still gives one."""

    def imports(self, path: str, root: Node) -> Iterator[Import]:
        """All that the file imports, at any depth."""

    def module_of(self, path: str) -> str:
        """The path by which the file is imported."""

    def resolves(self, imported: Import, importer: str, path: str, paths: Container[str]) -> bool:
        """Whether the import can mean the file at `path`. `paths` are all the files of the tree."""

    def shares_names(self, path: str, other: str) -> bool:
        """Whether `path` sees the top-level names of `other` without importing them."""

    def tests(self, root: Node) -> Iterator[Definition]:
        """The tests that the file defines."""

    def asserts(self, text: str, name: str, body: str) -> bool:
        """Whether the test `name`, which has that `body`, checks a result. With no name, any test in `text` will do."""

    def with_old_tests(self, path: str, old: str, new: str, *, with_functions: bool) -> str:
        """The `new` code, with the tests that live among it as they are in `old`.

        A function that is named like a test counts only `with_functions`, which says that a runner collected it.
        """


def walk(top: Node) -> Iterator[Node]:
    """`top` and every named node below it, in the order of the source."""
    waiting = [top]
    while waiting:
        node = waiting.pop()
        yield node
        waiting.extend(reversed(node.named_children))


def nodes_around(root: Node, keyword: bytes) -> Iterator[Node]:
    """The node directly around each token that matches a pattern. This is far quicker than a walk."""
    for match in re.finditer(keyword, root.text or b""):
        token = root.descendant_for_byte_range(root.start_byte + match.start(), root.start_byte + match.end())
        if token is not None and token.parent is not None and token.text == match[0]:
            yield token.parent


def text_of(node: Node | None) -> str:
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="replace")


def field_text(node: Node, name: str) -> str:
    return text_of(node.child_by_field_name(name))


def ancestors(node: Node) -> Iterator[Node]:
    """The nodes around `node`, innermost first."""
    parent = node.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def spliced(text: str, replacements: list[tuple[Node, str]]) -> str:
    """`text` with other text in the place of some of its nodes, none of which lies inside another."""
    data = text.encode()
    for node, replacement in sorted(replacements, key=lambda pair: -pair[0].start_byte):
        data = data[: node.start_byte] + replacement.encode() + data[node.end_byte :]
    return data.decode()
