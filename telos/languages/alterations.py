"""Chooses the one alteration of a statement that says most about its tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from tree_sitter import Node

from .boundaries import is_clamp, is_dull
from .dialect import Dialect, Role, Statement, Switches, Wrap
from .putting_back import can_put_back
from .statements import own_nodes
from .syntax import ancestors, field_text, text_of

_BOUNDARIES = ("<", "<=", ">", ">=")
_LOGICAL = ("and", "or", "&&", "||")
_LONG_EXPRESSION = 500
_SHOWN_CHARS = 80
_WORDS_OF_CONTEXT = 2


@dataclass(frozen=True)
class Alteration:
    """`wrap` puts it behind its switch. `witness` says to a person what was altered."""

    wrap: Wrap
    witness: str
    # The wrap also reports that the statement runs.
    is_omission: bool = False


def alteration_of(
    dialect: Dialect, statement: Statement, old: Statement | None, mark: int, *, is_for_reading: bool
) -> Alteration | None:
    """One that `is_for_reading` passes over what is unlikely to show a gap."""
    switches = dialect.switches
    if switches is None or statement.is_arid:
        return None
    if not switches.puts_back:
        old = None
    for other, witness in _replacements(dialect, statement, old, is_for_reading=is_for_reading):
        assert statement.value
        if wrap := switches.choice(statement.value, mark, other):
            return Alteration(wrap, witness)
    return _by_role(switches, statement, mark)


def _replacements(
    dialect: Dialect, statement: Statement, old: Statement | None, *, is_for_reading: bool
) -> Iterator[tuple[str, str]]:
    """Other texts for the statement's expression, the best first, each with its witness."""
    value = statement.value
    if value is None:
        return
    if old and old.value and old.role == statement.role and can_put_back(dialect, old.value, value):
        yield text_of(old.value), _put_back_witness(old.value, value)
    if statement.role in (Role.EFFECT, Role.ITERATION, Role.HANDLER):
        return
    nodes = islice(own_nodes(dialect, value), _LONG_EXPRESSION)
    operators = [node for node in nodes if _can_swap(dialect, statement, node)]
    order = list(dialect.swaps)
    for operator in sorted(operators, key=lambda node: order.index(node.type)):
        if is_for_reading and operator.type in _BOUNDARIES and is_dull(statement, operator.parent or operator):
            continue
        other = dialect.swaps[operator.type]
        data = value.text or b""
        start, end = operator.start_byte - value.start_byte, operator.end_byte - value.start_byte
        text = f"{data[:start].decode()}{other}{data[end:].decode()}"
        yield text, f"`{operator.type}` made `{other}`"


def _by_role(switches: Switches, statement: Statement, mark: int) -> Alteration | None:
    value = statement.value
    if value is None or statement.role is Role.EFFECT:
        omission = switches.omission(statement, mark)
        return omission and Alteration(omission, "left out", is_omission=True)
    wrap: Wrap | None
    if statement.role is Role.CONDITION:
        wrap, witness = switches.negation(value, mark), "its condition negated"
    elif statement.role is Role.ITERATION:
        wrap, witness = switches.choice(value, mark, switches.empty), "its loop given no items"
    elif statement.role is Role.HANDLER:
        wrap, witness = switches.choice(value, mark, switches.empty), "made to catch nothing"
    else:
        wrap, witness = switches.wrong_value(value, mark), f"`{_shown(text_of(value).split())}` given a wrong value"
    return wrap and Alteration(wrap, witness)


def _put_back_witness(old: Node, new: Node) -> str:
    """Of a long expression, it shows the place where the two forms part."""
    before, after = text_of(old).split(), text_of(new).split()
    if len(" ".join(before)) <= _SHOWN_CHARS:
        return f"put back to `{_shown(before)}`"
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False)))
    if shared <= _WORDS_OF_CONTEXT:
        return f"put back to `{_shown(before)}`"
    return f"put back to `… {_shown(before[shared - _WORDS_OF_CONTEXT :])}`"


def _shown(words: list[str]) -> str:
    text = " ".join(words)
    if len(text) > _SHOWN_CHARS:
        return text[:_SHOWN_CHARS] + "…"
    return text


def _can_swap(dialect: Dialect, statement: Statement, operator: Node) -> bool:
    if operator.is_named or operator.type not in dialect.swaps:
        return False
    expression = operator.parent or operator
    if not re.search("binary|boolean|comparison", expression.type) or _is_apart(dialect, statement, expression):
        return False
    operands = expression.named_children
    if operator.type in _BOUNDARIES:
        return not is_clamp(statement, expression)
    if operator.type in _LOGICAL:
        return statement.role is Role.CONDITION and not _mixes_with_nullish(expression)
    if operator.type in ("+", "-", "*"):
        # These work on texts, lists and sets too, where the other operator would only crash.
        has_number = any(operand.type in dialect.numbers for operand in operands)
        return has_number and not any(re.match(r"""[\["'`(]""", text_of(operand)) for operand in operands)
    return not any(operand.type in dialect.strings for operand in operands) or operator.type != "/"


def _mixes_with_nullish(expression: Node) -> bool:
    return "??" in text_of(expression)


def _is_apart(dialect: Dialect, statement: Statement, expression: Node) -> bool:
    """Whether it lies in a function of its own, or in a call that nobody would test."""
    for above in ancestors(expression):
        if above == statement.node:
            return False
        if above.type in dialect.scopes or re.search(dialect.arid_call, field_text(above, "function")):
            return True
    return False
