"""Ruby's statements, and the text that traces them. They are not altered."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from telos.languages.dialect import Dialect, Role, Statement, Wrap
from telos.languages.marks import EXCHANGE
from telos.languages.syntax import text_of, walk

_LISTS = ("program", "body_statement", "block_body", "then", "else", "do", "ensure", "begin")
_MODIFIERS = ("if_modifier", "unless_modifier", "while_modifier", "until_modifier")
_METHODS = ("method", "singleton_method")
_NOT_CODE = (
    *_METHODS,
    *("class", "module", "singleton_class", "begin", "rescue", "else", "ensure", "alias", "undef", "begin_block"),
    *("comment", "heredoc_body", "empty_statement", "uninterpreted"),
)
_NOT_TESTED = re.compile(
    r"(require(_relative)?|autoload)\b|(private|protected|public|module_function)(\s*$| def\b)"
    r"|(?i:([\w@]+\.)?@?log(ger)?&?\.(debug|info|warn|error)\b)"
)
# Tests often put a double in the place of `File`'s methods, and seldom of `IO`'s.
_MARK = """($telos_marks ||= {{}})[{mark}] ||= ::IO.write("{exchange}/marks", %({{"mark":{mark}}}\\n), mode: "a"); """


def _statements(root: Node) -> Iterator[Statement]:
    for node in walk(root):
        if node.type in _NOT_CODE or not (_is_listed(node) or _is_a_lone_body(node) or node.type == "elsif"):
            continue
        condition = node.child_by_field_name("condition")
        if condition is not None and node.type != "conditional":
            yield Statement(node, condition, Role.CONDITION, condition)
        elif not _NOT_TESTED.match(text_of(node)):
            yield Statement(node, node, Role.EFFECT)


def _is_listed(node: Node) -> bool:
    return node.parent is not None and node.parent.type in _LISTS


def _is_a_lone_body(node: Node) -> bool:
    """Whether it stands before a modifier such as `if`, or is all of a method that has no `end`."""
    parent = node.parent
    if parent is None or parent.type not in (*_MODIFIERS, *_METHODS) or node.type == "body_statement":
        return False
    return node == parent.child_by_field_name("body")


def _mark(statement: Statement, mark: int) -> Wrap:
    text = _MARK.format(exchange=EXCHANGE, mark=mark)
    node = statement.value or statement.node
    if _is_listed(node):
        return Wrap(node.start_byte, node.end_byte, text)
    return Wrap(node.start_byte, node.end_byte, f"({text}", ")")


DIALECT = Dialect(
    statements=_statements,
    mark=_mark,
    loader=lambda root: (),
    scopes=(*_METHODS, "class", "module"),
    bodies=("body_statement", "block_body", "then", "else", "do"),
    strings=("string", "simple_symbol", "regex"),
    numbers=("integer", "float"),
    tables=("hash",),
    runner_sign=r"defined\?\s*\(?\s*(::)?(RSpec|Mini[tT]est)\b|RSpec\.current_example|(\$0|\$PROGRAM_NAME).*(spec|test)",
    stack_sign=r"\bcaller(_locations)?\b",
)
