"""Reads Ruby source: what it requires, and its tests."""

import posixpath
import re
from collections.abc import Container, Iterator

import tree_sitter_ruby
from tree_sitter import Language, Node, Parser

from telos.languages.checking_words import has_checking_words
from telos.languages.syntax import Definition, Import, field_text, nodes_around, text_of

_GRAMMAR = Language(tree_sitter_ruby.language())
_GROUP = re.compile(r"[xf]?(describe|context|feature)")
_EXAMPLE = re.compile(r"[xf]?(it|specify|example|scenario)|test")
_CHECKS = re.compile(r"\b(refute|must_|wont_|flunk\b)|\.verify\b")
# The id of an example that has no description. The probe gives the same.
_UNNAMED = "example"


def parse(path: str, text: str) -> Node:
    return Parser(_GRAMMAR).parse(text.encode()).root_node


def _arguments(call: Node) -> list[str]:
    arguments = call.child_by_field_name("arguments")
    if arguments is None:
        return []
    return [_unquoted(node) for node in arguments.named_children if node.type != "pair"]


def _unquoted(node: Node) -> str:
    if node.type == "string":
        return "".join(map(text_of, node.named_children))
    return text_of(node)


def imports(path: str, root: Node) -> Iterator[Import]:
    for call in nodes_around(root, rb"\b(require_relative|require|autoload)\b"):
        for name in _arguments(call)[-1:]:
            module = module_of(name)
            if field_text(call, "method") == "require_relative":
                yield Import(posixpath.normpath(posixpath.join(posixpath.dirname(path), module)), is_relative=True)
            else:
                yield Import(module)


def module_of(path: str) -> str:
    return path.removesuffix(".rb")


def resolves(imported: Import, importer: str, path: str, paths: Container[str]) -> bool:
    if imported.is_relative:
        return imported.module == module_of(path)
    return re.fullmatch(rf"((.*/)?(lib|test|spec)/)?{re.escape(imported.module)}", module_of(path)) is not None


def shares_names(path: str, other: str) -> bool:
    return False


def tests(root: Node, groups: tuple[str, ...] = ()) -> Iterator[Definition]:
    for node in root.named_children:
        name, method = field_text(node, "name"), field_text(node, "method")
        block = node.child_by_field_name("block")
        if node.type == "method" and name.startswith("test_"):
            yield Definition((*groups, name), node, node.child_by_field_name("body") or node.children[-1])
        elif block is not None and _EXAMPLE.fullmatch(method):
            yield Definition((*groups, _example_name(node)), node, block)
        elif block is not None and _GROUP.fullmatch(method):
            yield from tests(block, (*groups, *_arguments(node)[:1]))
        elif node.type == "class":
            yield from tests(node, (*groups, name))
        elif node.type != "method":
            yield from tests(node, groups)


def _example_name(call: Node) -> str:
    description = next(iter(_arguments(call)), _UNNAMED)
    if field_text(call, "method") == "test":
        return "_".join(["test", *description.split()])
    return description


def asserts(text: str, name: str, body: str) -> bool:
    return has_checking_words(body) or _CHECKS.search(body) is not None


def with_old_tests(path: str, old: str, new: str, *, with_functions: bool) -> str:
    """Ruby keeps all of its tests in files of their own."""
    return new
