"""The statements of Java and Kotlin, and the text that traces them. They are not altered."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from telos.languages.dialect import Dialect, Role, Statement, Wrap
from telos.languages.marks import EXCHANGE
from telos.languages.syntax import ancestors, text_of, walk

_LISTS = ("block", "constructor_body", "switch_block_statement_group", "lambda_literal")
_BRANCHING = ("if_statement", "while_statement", "do_statement", "for_statement", "enhanced_for_statement")
_NOT_CODE = re.compile(
    r"block|.*comment|try_(statement|expression)|switch_label|lambda_parameters|explicit_constructor_invocation"
    r"|(class|record|interface|enum|function|object)_declaration"
)
# Kotlin's `contract` must be the first thing in its function.
_NOT_TESTED = re.compile(r"(?i)(\w+\.)?log(ger)?\.(trace|debug|info|warn\w*|error|fine\w*)\s*[({]|contract\s*\{")
_IS_FIRST = 'if (System.getProperties().put("telos.mark.{mark}", "") == null) '
_LINE = '"{{\\"mark\\":{mark}}}\\n"'
_JAVA_MARK = (
    _IS_FIRST + '{{ try {{ java.io.Writer telosLog = new java.io.FileWriter("{exchange}/marks", true); '
    f"telosLog.write({_LINE}); telosLog.close(); "
    "}} catch (java.io.IOException telosError) {{ throw new IllegalStateException(telosError); }} }} "
)
_KOTLIN_MARK = _IS_FIRST + '{{ java.io.File("{exchange}/marks").appendText(' + _LINE + ") }}; "


def _is_kotlin(node: Node) -> bool:
    return [node, *ancestors(node)][-1].type == "source_file"


def _statements(root: Node) -> Iterator[Statement]:
    for node in walk(root):
        if _stands_alone(node) and not _NOT_CODE.fullmatch(node.type) and not _is_never_tested(node):
            yield Statement(node, _head(node), Role.EFFECT)


def _is_never_tested(node: Node) -> bool:
    return any(_NOT_TESTED.match(text_of(each)) for each in (node, *ancestors(node)) if each.parent)


def _stands_alone(node: Node) -> bool:
    """Whether it is in a block, is the body of a Java statement, or is all of a Kotlin function."""
    parent = node.parent
    if parent is None:
        return False
    if parent.type in _BRANCHING:
        return any(node == parent.child_by_field_name(name) for name in ("consequence", "alternative", "body"))
    return parent.type in (*_LISTS, "function_body")


def _head(node: Node) -> Node:
    """A branch that has no mark of its own, as after an arrow, belongs to the statement around it."""
    condition = node.child_by_field_name("condition")
    if condition is not None and node.type in ("if_statement", "while_statement", "do_statement"):
        return condition
    return node


def _mark(statement: Statement, mark: int) -> Wrap:
    node = statement.node
    template, opening = _JAVA_MARK, "{ "
    if _is_kotlin(node):
        template, opening = _KOTLIN_MARK, "kotlin.run { "
    text = template.format(exchange=EXCHANGE, mark=mark)
    if node.parent is not None and node.parent.type in _LISTS:
        return Wrap(node.start_byte, node.end_byte, text)
    return Wrap(node.start_byte, node.end_byte, opening + text, " }")


DIALECT = Dialect(
    statements=_statements,
    mark=_mark,
    loader=lambda root: (),
    scopes=("method_declaration", "constructor_declaration", "function_declaration", "class_declaration"),
    bodies=("block", "constructor_body", "switch_block_statement_group", "lambda_literal"),
    strings=("string_literal", "multiline_string_literal", "character_literal"),
    numbers=("decimal_integer_literal", "decimal_floating_point_literal", "number_literal", "float_literal"),
    runner_sign=r"""["'](org\.(junit|testng)|surefire\.|org\.gradle\.test)""",
    stack_sign=r"\bgetStackTrace\(|\bStackWalker\b|\.stackTrace\b",
)
