"""Reads the values that code spells out."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from tree_sitter import Node

from .dialect import Dialect
from .statements import own_nodes
from .syntax import text_of, walk

Value = str | float
_QUOTED = re.compile(r"""(?s)[a-zA-Z]{0,2}("{3}|'{3}|["'`/])(.*)\1[a-z]*""")
_COMPUTED = ("identifier", "shorthand_property_identifier", "interpolation", "template_substitution", "this")
# These only wrap a value, so `Decimal("1.5")` is as much a literal as `1.5`.
_WRAPPERS = ("Decimal", "Fraction", "date", "datetime", "timedelta", "frozenset", "set", "Date", "Map", "Set")


@dataclass(frozen=True)
class Literals:
    """`constants` are the values of the names that a file gives to literals."""

    dialect: Dialect
    constants: Mapping[str, Node]

    def of(self, top: Node) -> frozenset[Value]:
        """The texts and the numbers in some code, and in the constants that it names."""
        named = (self.constants.get(text_of(node)) for node in walk(top) if node.type == "identifier")
        return frozenset(value for node in (top, *filter(None, named)) for value in self._spelled(node))

    def _spelled(self, top: Node) -> Iterator[Value]:
        for node in walk(top):
            if node.type in self.dialect.strings and (quoted := _QUOTED.fullmatch(text_of(node))):
                yield quoted[2]
            elif node.type in self.dialect.numbers:
                with suppress(ValueError):
                    yield float(text_of(node).rstrip("n"))

    def is_literal(self, top: Node) -> bool:
        parts = (node for node in walk(top) if node.type in (*_COMPUTED, *self.dialect.scopes))
        return all(text_of(node) in self.constants or text_of(node) in _WRAPPERS for node in parts)

    def names_in(self, top: Node) -> set[str]:
        return {text_of(node) for node in own_nodes(self.dialect, top) if node.type == "identifier"}
