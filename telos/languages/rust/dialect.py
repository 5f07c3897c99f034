"""Rust's statements, and the text that traces them. They are not altered."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from telos.languages.dialect import Dialect, Role, Statement, Wrap, around
from telos.languages.marks import EXCHANGE
from telos.languages.syntax import text_of

from .source import is_all_for_tests, items

# A mark cannot run while the compiler works out a constant.
_CONSTANT = ("const_item", "static_item", "const_block", "array_type", "type_arguments", "enum_variant")
_NOT_CODE = re.compile(r".*_item|use_declaration|extern_crate_declaration|macro_definition|empty_statement|label")
_ONLY_HOLDERS = ("block", "unsafe_block", "loop_expression")
_LOGGING = re.compile(r"((log|tracing)::)?(trace|debug|info|warn|error)!")
# Each mark holds this once.
ONCE = "static TELOS_ONCE"
# It needs nothing of the crate around it, which may have no `std`.
_MARK = (
    "#[allow(warnings, unused, unused_qualifications)] let () = {{ extern crate std as telos_std; "
    f"{ONCE}: "
    "telos_std::sync::Once = telos_std::sync::Once::new(); TELOS_ONCE.call_once(|| {{ "
    'let _ = telos_std::fs::OpenOptions::new().append(true).create(true).open("{exchange}/marks")'
    '.and_then(|mut telos_log| telos_std::io::Write::write_all(&mut telos_log, b"{{\\"mark\\":{mark}}}\\n")); }}) }}; '
)


def _statements(root: Node) -> Iterator[Statement]:
    if is_all_for_tests(root):
        return
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if statement := _statement(node):
            yield statement
        waiting.extend(reversed(_parts(node)))


def _parts(node: Node) -> list[Node]:
    """Those that may hold code which runs. Most nodes hold no braces, and so no statement."""
    if b"{" not in (node.text or b"") and node.type not in ("match_arm", "else_clause"):
        return []
    return [item.node for item in items(node) if not item.is_for_tests and not _is_constant(item.node)]


def _is_constant(node: Node) -> bool:
    modifiers = (child for child in node.children if child.type == "function_modifiers")
    return node.type in _CONSTANT or any("const" in text_of(child) for child in modifiers)


def _statement(node: Node) -> Statement | None:
    parent = node.parent
    if parent is None or _NOT_CODE.fullmatch(node.type) or _LOGGING.match(text_of(node)):
        return None
    is_an_arm = parent.type == "match_arm" and node == parent.child_by_field_name("value")
    if parent.type not in ("block", "else_clause") and not is_an_arm:
        return None
    inner = node
    if node.type == "expression_statement":
        inner = node.named_children[0]
    if inner.type in _ONLY_HOLDERS:
        return None
    if condition := inner.child_by_field_name("condition"):
        return Statement(node, condition, Role.CONDITION)
    if inner.type in ("match_expression", "for_expression"):
        return Statement(node, inner.child_by_field_name("value") or inner, Role.EFFECT)
    return Statement(node, node, Role.EFFECT)


def _mark(statement: Statement, mark: int) -> Wrap:
    node, text = statement.node, _MARK.format(exchange=EXCHANGE, mark=mark)
    heading = next(item.heading for item in items(node.parent or node) if item.node == node)
    attributes = [each for each in heading if each.type == "attribute_item"]
    is_in_a_block = node.parent is not None and node.parent.type == "block"
    if node.type == "let_declaration" or (is_in_a_block and not attributes):
        return Wrap([*attributes, node][0].start_byte, node.end_byte, text)
    # The braces take the statement's attributes, so one that is compiled out takes its mark with it.
    return around(node, "{ " + text, " }")


DIALECT = Dialect(
    statements=_statements,
    mark=_mark,
    loader=lambda root: (),
    scopes=("function_item", "closure_expression", "impl_item", "mod_item"),
    bodies=("block", "match_block"),
    strings=("string_literal", "raw_string_literal", "char_literal"),
    numbers=("integer_literal", "float_literal"),
    runner_sign=r"cfg!\((not\()?test\b|RUST_TEST_|thread::current\(\)\.name\(",
    stack_sign=r"\bBacktrace::|Location::caller\(",
)
