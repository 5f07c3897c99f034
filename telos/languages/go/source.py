"""Reads Go source: its imports and its tests."""

import posixpath
import re
from collections.abc import Container, Iterator

import tree_sitter_go
from tree_sitter import Language, Node, Parser

from telos.languages.checking_words import has_checking_words
from telos.languages.syntax import Definition, Import, field_text, walk

_GRAMMAR = Language(tree_sitter_go.language())
_TEST_PREFIXES = ("Test", "Example", "Fuzz")


def parse(path: str, text: str) -> Node:
    return Parser(_GRAMMAR).parse(text.encode()).root_node


def imports(path: str, root: Node) -> Iterator[Import]:
    for declaration in root.named_children:
        if declaration.type == "import_declaration":
            for spec in (node for node in walk(declaration) if node.type == "import_spec"):
                package = field_text(spec, "path")[1:-1]
                yield Import(package, field_text(spec, "name") or posixpath.basename(package))


def module_of(path: str) -> str:
    return posixpath.dirname(path)


def resolves(imported: Import, importer: str, path: str, paths: Container[str]) -> bool:
    return imported.module.endswith("/" + module_of(path)) and not path.endswith("_test.go")


def shares_names(path: str, other: str) -> bool:
    """The files of a package see each other, except that only tests see a test file."""
    is_visible = path.endswith("_test.go") or not other.endswith("_test.go")
    return is_visible and other.endswith(".go") and module_of(other) == module_of(path)


def tests(root: Node) -> Iterator[Definition]:
    for node in root.named_children:
        name = field_text(node, "name")
        body = node.child_by_field_name("body")
        if node.type == "function_declaration" and body is not None and name.startswith(_TEST_PREFIXES):
            yield Definition((name,), node, body)


def asserts(text: str, name: str, body: str) -> bool:
    return has_checking_words(body)


def with_old_tests(path: str, old: str, new: str, *, with_functions: bool) -> str:
    """Go keeps all of its tests in files of their own."""
    return new


def is_left_out(text: str) -> bool:
    """Whether a build tag keeps the file out of every build."""
    return re.search(r"(?m)^//\s*(go:|\+)build ignore\b", text) is not None
