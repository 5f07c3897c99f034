"""Which statements of code a change adds or edits. Layout, comments and moves between files change none."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import product, takewhile

from tree_sitter import Node

from .dialect import Dialect, Role, Statement
from .registry import dialect_for, known_dialect
from .sources import Sources
from .syntax import ancestors, field_text, text_of, walk

_TELLING_BRACKETS = ("argument_list", "arguments", "value_arguments", "tuple")
_SETTING = re.compile(r"(?!export|expression_s).*_(statement|clause|case|default)$")
_TYPE_ASSERTIONS = ("as_expression", "satisfies_expression", "non_null_expression")
_COMMENTS = ("comment", "line_comment", "block_comment", "line_continuation")
_TYPES = ("type", "type_annotation", "type_arguments")

# A condition that only says whether more is to be logged.
_DEBUGGING = re.compile(r"(?i)([\w.]*[._])?(debug|verbose|trace)(_\w+)?|[\w.]+\.isEnabledFor\([\w.]*\)")
# A hunk with more pairs of an old and a new statement than this is a rewrite.
_PAIRS = 2500
# The share of its words that an edited statement keeps.
_ALIKE = 0.6

_Key = tuple[tuple[str, ...], str, tuple[str, ...]]


@dataclass(frozen=True)
class Changed:
    """`old` is the statement that it was edited from, if one is like it."""

    path: str
    statement: Statement
    old: Statement | None = None


def own_nodes(dialect: Dialect, top: Node) -> Iterator[Node]:
    """`top` and the nodes below it, without strings' parts, types, comments or the bodies of functions."""
    waiting = [top]
    while waiting:
        node = waiting.pop()
        if node.type in _COMMENTS or node.type in _TYPES or (node.type in dialect.bodies and node != top):
            continue
        yield node
        if node.type in _TYPE_ASSERTIONS:
            waiting.append(node.children[0])
        elif node.type not in dialect.strings:
            waiting.extend(reversed(node.children))


def tokens(dialect: Dialect, top: Node) -> tuple[str, ...]:
    """The words of some code, which are the same however a formatter sets it."""
    found = []
    for node in own_nodes(dialect, top):
        if node.type in dialect.strings:
            found.append(text_of(node).replace("'", '"'))
        elif node.child_count == 0 and not _is_silent(node):
            found.append(text_of(node))
        elif "binary" in node.type or "boolean" in node.type:
            # Brackets are left out, so this keeps `(a + b) * c` apart from `a + b * c`.
            found.append("")
    return tuple(found)


def _is_silent(token: Node) -> bool:
    """Separators and brackets say nothing that the rest does not, unless the brackets make a call or a tuple."""
    if token.type in ("(", ")"):
        return token.parent is None or token.parent.type not in _TELLING_BRACKETS
    return token.type in (",", ";")


def scopes_of(dialect: Dialect, node: Node) -> list[Node]:
    """The functions and classes around a node, innermost first."""
    return [above for above in ancestors(node) if above.type in dialect.scopes]


def name_of(scope: Node) -> str:
    """A function with no name of its own takes that of the variable or the key that holds it."""
    holder = scope.parent or scope
    names = (field_text(scope, "name"), *(field_text(holder, part) for part in ("name", "key", "left")))
    return next(filter(None, names), "").rpartition(".")[2]


def target_of(statement: Statement) -> str:
    """The name that a statement binds, if it does."""
    binding = next((node for node in walk(statement.head) if node.type != "expression_statement"), statement.head)
    return field_text(binding, "left") or field_text(binding, "name")


def statements_of(sources: Sources, path: str) -> list[Statement]:
    dialect = dialect_for(path)
    if dialect is None or path not in sources.paths:
        return []
    if path not in sources.statements:
        sources.statements[path] = list(map(_arid_if_for_debugging, dialect.statements(sources.root(path))))
    return sources.statements[path]


def _arid_if_for_debugging(statement: Statement) -> Statement:
    if statement.role is Role.CONDITION and _DEBUGGING.fullmatch(text_of(statement.head)):
        return replace(statement, is_arid=True)
    return statement


class _Scope:
    """The statements that lie directly in one function or class, or at the top of a file."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.keys: list[_Key] = []


def _scopes(sources: Sources, path: str) -> dict[tuple[str, ...], _Scope]:
    found: dict[tuple[str, ...], _Scope] = defaultdict(_Scope)
    dialect = known_dialect(path)
    for statement in statements_of(sources, path):
        names = tuple(map(name_of, scopes_of(dialect, statement.head)))
        words = tokens(dialect, statement.head)
        if statement.lead:
            words = (*tokens(dialect, statement.lead), *words)
        key = (_setting(dialect, statement), statement.role.name, words)
        found[names].statements.append(statement)
        found[names].keys.append(key)
    return found


def _setting(dialect: Dialect, statement: Statement) -> tuple[str, ...]:
    """The kinds of statement and clause that lie around it in its function. To move among them changes what it does."""
    inside = takewhile(lambda above: above.type not in dialect.scopes, ancestors(statement.node))
    return tuple(above.type for above in inside if _SETTING.match(above.type))


def changed_statements(before: Sources, after: Sources, paths: Sequence[str]) -> list[Changed]:
    """`paths` are the changed files of code in known languages, with those that are deleted."""
    old = {path: _scopes(before, path) for path in paths}
    new = {path: _scopes(after, path) for path in paths}
    gone = [(names, scope) for path in paths for names, scope in old[path].items() if names not in new[path]]
    moved_bodies = {tuple(scope.keys) for _, scope in gone}
    moved_names = dict(gone)
    found = []
    for path in paths:
        for names, scope in new[path].items():
            if names in old[path] or tuple(scope.keys) not in moved_bodies:
                earlier = old[path].get(names) or moved_names.get(names) or _Scope()
                found += [Changed(path, *pair) for pair in _differing(earlier, scope)]
    return sorted(found, key=lambda changed: (changed.path, changed.statement.head.start_byte))


def beside_deletions(before: Sources, after: Sources, paths: Sequence[str]) -> Iterator[Changed]:
    """For each place where a function loses statements and gains none, the statement that follows, or else its last."""
    for path in paths:
        old = _scopes(before, path)
        for names, scope in _scopes(after, path).items():
            if names not in old or old[names].keys == scope.keys:
                continue
            for kind, _, _, start, _ in SequenceMatcher(None, old[names].keys, scope.keys).get_opcodes():
                if kind == "delete":
                    yield Changed(path, scope.statements[min(start, len(scope.statements) - 1)])


def _differing(old: _Scope, new: _Scope) -> Iterable[tuple[Statement, Statement | None]]:
    if old.keys == new.keys:
        return
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old.keys, new.keys).get_opcodes():
        if kind == "equal":
            continue
        earlier = _paired(old.keys[old_start:old_end], new.keys[start:end])
        for offset, statement in enumerate(new.statements[start:end]):
            if offset in earlier:
                yield statement, old.statements[old_start + earlier[offset]]
            else:
                yield statement, None


def _paired(old: Sequence[_Key], new: Sequence[_Key]) -> dict[int, int]:
    """For each new statement that is edited from an old one, the index of that."""
    if len(old) == len(new):
        return {index: index for index in range(len(new))}
    if len(old) * len(new) > _PAIRS:
        return {}
    likeness = {
        (at, old_at): _likeness(old[old_at], new[at]) for at, old_at in product(range(len(new)), range(len(old)))
    }
    pairs: dict[int, int] = {}
    for at, old_at in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if likeness[at, old_at] >= _ALIKE and at not in pairs and old_at not in pairs.values():
            pairs[at] = old_at
    return pairs


def _likeness(old: _Key, new: _Key) -> float:
    (_, old_role, old_words), (_, role, words) = old, new
    if old_role != role:
        return 0
    return SequenceMatcher(None, old_words, words).quick_ratio()
