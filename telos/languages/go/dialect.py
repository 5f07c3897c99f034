"""Go's statements, and the text that traces them. They are not altered."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from telos.languages.dialect import Dialect, Role, Statement, Wrap, around
from telos.languages.marks import EXCHANGE
from telos.languages.syntax import text_of, walk

_LISTS = ("block", "statement_list", "expression_case", "default_case", "type_case", "communication_case")
_NOT_CODE = ("block", "empty_statement", "fallthrough_statement", "labeled_statement", "if_statement")
_LOGGING = re.compile(r"(?i)(\w+\.)?s?log(ger)?\.(print|debug|info|warn|error)\w*\(")
_IMPORTS = '; import (telosos "os"; telosstrconv "strconv"; telossync "sync")'
# The files of a package share their names, so each file's function is numbered.
_LOADER = """
var telosSeen{first} telossync.Map

func telosMark{first}(mark int) bool {{
	if _, seen := telosSeen{first}.LoadOrStore(mark, true); !seen {{
		log, _ := telosos.OpenFile("{exchange}/marks", telosos.O_WRONLY|telosos.O_APPEND|telosos.O_CREATE, 0600)
		_, _ = log.WriteString(`{{"mark":` + telosstrconv.Itoa(mark) + "}}\\n")
		_ = log.Close()
	}}
	return false
}}
"""


def _statements(root: Node) -> Iterator[Statement]:
    for node in walk(root):
        condition = node.child_by_field_name("condition")
        if node.type == "if_statement" and condition is not None:
            yield Statement(node, condition, Role.CONDITION, condition)
        elif _is_listed(node) and not _LOGGING.match(text_of(node)):
            yield Statement(node, _head(node), Role.EFFECT)


def _is_listed(node: Node) -> bool:
    """Whether it is a statement of a block, and not part of a header."""
    parent = node.parent
    if parent is None or parent.type not in _LISTS or node == parent.child_by_field_name("communication"):
        return False
    return node.type.endswith(("_statement", "short_var_declaration")) and node.type not in _NOT_CODE


def _head(node: Node) -> Node:
    if re.search("for_|switch_|select_", node.type):
        return node.child_by_field_name("value") or node.children[node.type == "for_statement" and node.child_count > 2]
    return node


def _mark(statement: Statement, mark: int, first: int) -> Wrap:
    if statement.value:
        return around(statement.value, f" telosMark{first}({mark}) || (", ")")
    return around(statement.node, f"telosMark{first}({mark}); ")


def _loader(root: Node, first: int) -> Iterator[Wrap]:
    yield from (around(node, "", _IMPORTS) for node in root.named_children if node.type == "package_clause")
    yield Wrap(root.end_byte, root.end_byte, _LOADER.format(first=first, exchange=EXCHANGE))


DIALECT = Dialect(
    statements=_statements,
    mark=_mark,
    loader=_loader,
    scopes=("function_declaration", "method_declaration", "func_literal"),
    bodies=("block",),
    strings=("interpreted_string_literal", "raw_string_literal"),
    numbers=("int_literal", "float_literal"),
    runner_sign=r"""testing\.Testing\(\)|Lookup\("test\.|os\.Args\b.*"[.-]test""",
    stack_sign=r"\bruntime\.(Callers?|Stack)\(",
)
