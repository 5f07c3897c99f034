"""Finds the statements that only word a message or decide what is logged. Nobody would test those."""

import re

from tree_sitter import Node

from .dialect import Dialect, Role, Statement
from .syntax import ancestors, field_text, text_of, walk

SENTENCE = re.compile(r"""["'`].*[A-Za-z]{2}\S* +\S*[A-Za-z]{2}""")
_CALLS = ("call", "call_expression", "new_expression")
# These calls only format or measure, so nothing is lost with their result.
_HARMLESS_CALL = re.compile(
    r"(^|\.)(Sprintf?|format|[jJ]oin|stringify|str|repr|len|round|isinstance|time|monotonic|perf_counter|[nN]ow|Since)$"
)
# These do something themselves, in the midst of an expression.
_EFFECTS = re.compile(r"await|yield|named_expression|assignment_expression|update_expression")
_RAISING = ("raise_statement", "throw_statement")
_GROUPS = ("block", "statement_block", "statement_list", "else_clause")
_BRANCHING = ("if_statement", "elif_clause")


def only_words(dialect: Dialect, statement: Statement) -> bool:
    if statement.role is Role.CONDITION:
        return statement.node.type == "if_statement" and _only_words(dialect, statement.node)
    return statement.role is Role.VALUE and _only_words(dialect, statement.node)


def _only_words(dialect: Dialect, node: Node) -> bool:
    if node.type in _BRANCHING:
        condition = node.child_by_field_name("condition")
        branches = (child for child in node.named_children if child != condition)
        return _is_harmless(condition) and all(_only_words(dialect, branch) for branch in branches)
    if node.type in _GROUPS:
        return all(_only_words(dialect, child) for child in node.named_children)
    if node.type == "expression_statement":
        node = node.named_children[0]
    return node.type == "comment" or _logs(dialect, node) or _feeds_only_messages(dialect, node)


def _is_harmless(expression: Node | None) -> bool:
    if expression is None:
        return False
    for part in walk(expression):
        if _EFFECTS.match(part.type) or field_text(part, "operator") in ("<-", "delete"):
            return False
        # With no arguments, `join` waits for a thread or a queue.
        if part.type in _CALLS and text_of(part).endswith(".join()"):
            return False
        if part.type in _CALLS and not _HARMLESS_CALL.search(field_text(part, "function")):
            return False
    return True


def _logs(dialect: Dialect, node: Node) -> bool:
    return node.type in _CALLS and re.search(dialect.logging_call, field_text(node, "function")) is not None


def _feeds_only_messages(dialect: Dialect, binding: Node) -> bool:
    name = field_text(binding, "left") or field_text(binding, "name")
    value = binding.child_by_field_name("right") or binding.child_by_field_name("value")
    function = next((above for above in ancestors(binding) if above.type in dialect.scopes), None)
    if function is None or "class" in function.type or not _is_harmless(value):
        return False
    return _is_only_for_messages(dialect, name, function)


def _is_only_for_messages(dialect: Dialect, variable: str, function: Node) -> bool:
    """Whether it is the function's own, and is read, and only in messages."""
    mentions = [node for node in walk(function) if "identifier" in node.type and text_of(node) == variable]
    reads = [node for node in mentions if not _binding_of(node)]
    is_own = any(re.fullmatch(dialect.local_binding, _binding_of(node)) for node in mentions)
    return is_own and bool(reads) and all(_is_in_a_message(dialect, node, function) for node in reads)


def _binding_of(name: Node) -> str:
    """The kind of statement that gives the name a value here, if one does."""
    if name.parent is not None and name.parent.type == "expression_list":
        name = name.parent
    holder = name.parent
    if holder is None or not re.search("^assignment|declarat|var_spec", holder.type):
        return ""
    if name not in (holder.child_by_field_name("left"), holder.child_by_field_name("name")):
        return ""
    return holder.type


def _is_in_a_message(dialect: Dialect, name: Node, function: Node) -> bool:
    """Beside its message an error may carry a status or a code, so there the name must be part of a sentence."""
    is_in_a_sentence = False
    for above in ancestors(name):
        if above == function or above.type in dialect.bodies:
            return False
        if _logs(dialect, above):
            return True
        if above.type in _RAISING:
            return is_in_a_sentence
        if field_text(above, "function") == "fmt.Errorf":
            return "%w" not in text_of(above)
        if above.type in dialect.strings or "binary" in above.type:
            is_in_a_sentence |= SENTENCE.search(text_of(above)) is not None
        elif above.type in _CALLS and not _HARMLESS_CALL.search(field_text(above, "function")):
            if above.parent is None or above.parent.type not in _RAISING:
                return False
    return False
