"""Reads Rust source: its modules, its tests, and the items and examples that exist only for the tests."""

import posixpath
import re
from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

from telos.languages.checking_words import has_checking_words
from telos.languages.syntax import Definition, Import, field_text, text_of

_GRAMMAR = Language(tree_sitter_rust.language())
_HEADINGS = ("attribute_item", "line_comment", "block_comment")
_A_TEST = re.compile(r"#\[\s*(\w+::)*(test|rstest|test_case|quickcheck|proptest|\w+_test)\b")
_FOR_TESTS = re.compile(r"#!?\[\s*cfg\(\s*(all\(([^()]*(\([^()]*\))?,\s*)*)?test\s*[,)]")
_OUTER_DOC = re.compile(r"///(?!/)|/\*\*(?![*/])")
_EXAMPLE = re.compile(r"(?s)(```|~~~).*?(?:\1|\Z)")
_CHECKS = re.compile(r"\.unwrap(_err)?\(|panic!|unreachable!|\?[;.]")

_Key = tuple[str, ...]


class RustItem(NamedTuple):
    """`heading` are the attributes and comments before it. `key` tells it from the file's other items."""

    key: _Key
    node: Node
    heading: list[Node]

    def has(self, attribute: re.Pattern[str]) -> bool:
        return any(attribute.match(text_of(node)) for node in self.heading)

    @property
    def is_for_tests(self) -> bool:
        body = self.node.child_by_field_name("body")
        return self.has(_A_TEST) or self.has(_FOR_TESTS) or (body is not None and is_all_for_tests(body))


class _Piece(NamedTuple):
    start: int
    end: int
    text: str


def parse(path: str, text: str) -> Node:
    return Parser(_GRAMMAR).parse(text.encode()).root_node


def is_all_for_tests(container: Node) -> bool:
    attributes = (node for node in container.named_children if node.type == "inner_attribute_item")
    return any(_FOR_TESTS.match(text_of(node)) for node in attributes)


def items(container: Node, outer: _Key = ()) -> Iterator[RustItem]:
    """What lies directly in a file or between a pair of braces."""
    heading: list[Node] = []
    seen: Counter[str] = Counter()
    for node in container.named_children:
        if node.type in _HEADINGS:
            if not text_of(node).startswith(("//!", "/*!")):
                heading.append(node)
        elif node.type != "inner_attribute_item":
            name = field_text(node, "name") or " ".join(text_of(node).partition("{")[0].split())
            seen[name] += 1
            yield RustItem((*outer, f"{node.type} {name} {seen[name]}"), node, heading)
            heading = []


def _outside_tests(container: Node, outer: _Key = ()) -> Iterator[RustItem]:
    """The items at any depth, but not those inside a function or inside an item that is for the tests."""
    for item in items(container, outer):
        yield item
        body = item.node.child_by_field_name("body")
        if body is not None and body.type != "block" and not item.is_for_tests:
            yield from _outside_tests(body, item.key)


def imports(path: str, root: Node) -> Iterator[Import]:
    """The modules that it declares, unless only for its tests."""
    folder = posixpath.splitext(path)[0]
    for item in items(root):
        if item.node.type == "mod_item" and not item.node.child_by_field_name("body") and not item.is_for_tests:
            name = field_text(item.node, "name")
            for parent in (folder, posixpath.dirname(path)):
                yield Import(posixpath.join(parent, name), name, is_relative=True)


def module_of(path: str) -> str:
    return path.removesuffix(".rs").removesuffix("/mod")


def resolves(imported: Import, importer: str, path: str, paths: Container[str]) -> bool:
    return imported.module == module_of(path)


def shares_names(path: str, other: str) -> bool:
    return False


def tests(root: Node, modules: _Key = ()) -> Iterator[Definition]:
    for item in items(root):
        names = (*modules, field_text(item.node, "name"))
        body = item.node.child_by_field_name("body")
        if body is not None and item.node.type == "mod_item":
            yield from tests(body, names)
        elif body is not None and item.has(_A_TEST):
            yield Definition(names, item.node, body)


def asserts(text: str, name: str, body: str) -> bool:
    is_meant_to_panic = re.search(rf"should_panic[^{{}}]*fn {re.escape(name)}", text) is not None
    return has_checking_words(body) or bool(_CHECKS.search(body)) or is_meant_to_panic


def with_old_tests(path: str, old: str, new: str, *, with_functions: bool) -> str:
    """Each item for the tests, and each comment with examples, is as it was. An item that is new is left out."""
    old_root, new_root = parse(path, old), parse(path, new)
    if is_all_for_tests(old_root) or (not old and is_all_for_tests(new_root)):
        return old
    before, after = ({item.key: item for item in _outside_tests(root)} for root in (old_root, new_root))
    pieces = [*_old_examples(_inner_docs(old_root), _inner_docs(new_root), 0)]
    for key, item in after.items():
        earlier = before.get(key)
        if item.is_for_tests or (earlier and earlier.is_for_tests):
            pieces.append(_Piece(_start(item), _end(item), _old_item(earlier, old)))
        elif earlier:
            pieces += _old_examples(_outer_docs(earlier), _outer_docs(item), _start(item))
    pieces += _lost_items(before, after, old, len(new.encode()))
    data = new.encode()
    for piece in sorted(pieces, reverse=True):
        data = data[: piece.start] + piece.text.encode() + data[piece.end :]
    return data.decode()


def _start(item: RustItem) -> int:
    return [*item.heading, item.node][0].start_byte


def _end(item: RustItem) -> int:
    """A field or a variant takes its comma with it."""
    following = item.node.next_sibling
    if following is not None and following.type == ",":
        return following.end_byte
    return item.node.end_byte


def _old_item(item: RustItem | None, old: str) -> str:
    if item is None:
        return ""
    return old.encode()[_start(item) : _end(item)].decode()


def _lost_items(before: dict[_Key, RustItem], after: dict[_Key, RustItem], old: str, length: int) -> Iterator[_Piece]:
    """The tests' items that are gone, each at the end of what held it."""
    ends: dict[_Key, int] = {(): length}
    for key, item in after.items():
        if item.node.child_by_field_name("body") and not item.is_for_tests:
            ends[key] = item.node.end_byte - 1
    for key, item in before.items():
        if item.is_for_tests and key not in after and key[:-1] in ends:
            yield _Piece(ends[key[:-1]], ends[key[:-1]], f"\n{_old_item(item, old)}\n")


def _outer_docs(item: RustItem) -> list[Node]:
    return [node for node in item.heading if _OUTER_DOC.match(text_of(node))]


def _inner_docs(root: Node) -> list[Node]:
    comments = (node for node in root.named_children if node.type in _HEADINGS)
    return [node for node in comments if text_of(node).startswith(("//!", "/*!"))]


def _old_examples(old: list[Node], new: list[Node], place: int) -> Iterator[_Piece]:
    """Puts back the comments of one item, if any of their examples is edited or gone."""
    before, after = ("".join(text_of(node).rstrip() + "\n" for node in nodes) for nodes in (old, new))
    earlier, current = ([match[0].split() for match in _EXAMPLE.finditer(text)] for text in (before, after))
    if earlier != current[: len(earlier)]:
        yield _Piece(place, place, before)
        yield from (_Piece(node.start_byte, node.end_byte, "") for node in new)
