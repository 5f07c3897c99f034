"""Tells the boundary of a rule, which a test should check, from one where both sides tend to do the same."""

import re

from tree_sitter import Node

from .dialect import Role, Statement
from .syntax import field_text, text_of, walk

# No test gives the largest number that there is, or just the size of a rounding error.
_EXTREME = re.compile(r"\b(Max(Float|U?[iI]nt)\d*|MAX_(VALUE|SAFE_INTEGER)|maxsize|inf|Infinity)\b|\de-\d|\b0\.0{5}")
_EMPTINESS = re.compile(r"(len\(.*\)|.*\.(length|size)) > 0")
_CUTTING_CALL = re.compile(r"\.(slice|substring|substr)$")
_ANY_CODE_HAS = {"len", "self"}


def is_dull(statement: Statement, comparison: Node) -> bool:
    """Whether its two sides so seldom differ that a person should not be sent to read it."""
    text = text_of(comparison)
    return bool(_EXTREME.search(text) or _EMPTINESS.fullmatch(text)) or _guards_a_cut(statement, comparison)


def is_clamp(statement: Statement, comparison: Node) -> bool:
    """In `if a < b: a = b` both sides of the boundary do the same, so no test could tell them apart."""
    operands = [re.escape(text_of(operand)) for operand in comparison.named_children]
    consequence = statement.node.child_by_field_name("consequence")
    if statement.role is Role.CONDITION and consequence is not None:
        takes_an_operand = rf"(=|return)\s*-?({'|'.join(operands)})[\s;}}]*$"
        return re.search(takes_an_operand, text_of(consequence), re.MULTILINE) is not None
    choice = comparison.parent
    if choice is None or not re.search("conditional|ternary", choice.type):
        return False
    return any(re.fullmatch("|".join(operands), text_of(branch)) for branch in choice.named_children)


def _guards_a_cut(statement: Statement, comparison: Node) -> bool:
    """Whether what it compares is then sliced, or bounds a slice. A cut at the very end seldom changes anything."""
    if statement.role is not Role.CONDITION:
        return False
    guarded = filter(None, [statement.node, statement.node.next_named_sibling])
    cuts = (node for top in guarded for node in walk(top) if _is_a_cut(node))
    compared = _names_in(comparison)
    return any(compared & _names_in(cut) for cut in cuts)


def _is_a_cut(node: Node) -> bool:
    if node.type == "slice_expression" or any(child.type == "slice" for child in node.named_children):
        return True
    return _CUTTING_CALL.search(field_text(node, "function")) is not None


def _names_in(expression: Node) -> set[str]:
    return {text_of(node) for node in walk(expression) if node.type == "identifier"} - _ANY_CODE_HAS
