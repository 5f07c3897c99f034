"""Tells whether an expression's old form is a telling alteration of its new one.

If the tests pass with an edit put back, none of them checks that edit. That is worth saying of an edit that changes
what the code does, and it is noise for one that only says the same in other words.
"""

import re
from difflib import SequenceMatcher
from itertools import takewhile
from typing import NamedTuple

from tree_sitter import Node

from .dialect import Dialect
from .statements import own_nodes, scopes_of, tokens
from .syntax import ancestors, field_text, text_of, walk
from .wording import SENTENCE

_NAME = re.compile(r"[A-Za-z_$][\w$]*")
# An edit that replaces more words than this is a rewrite, and its old form says little about the new one.
_REPLACED_WORDS = 8
# An edit that only adds, only removes, or changes rows of a table may be longer.
_ADDED_WORDS = 80
_COMPARED_WORDS = 3000
_COLLECTIONS = ("dictionary", "list", "set", "object", "array")
# These words either do nothing when the code runs, or are allowed only in some functions.
_NEVER_PUT_BACK = {"cast", "yield", "await"}
_WARNING = re.compile(r"(^|\.)(warn|emitWarning)$")
_TEXT = re.compile(r"""[a-zA-Z]{0,2}["`]|/[^/=]""")


class _Edit(NamedTuple):
    lost: list[str]
    gained: list[str]


def can_put_back(dialect: Dialect, old: Node, new: Node) -> bool:
    if _has_body(dialect, old) or _has_body(dialect, new) or _WARNING.search(field_text(new, "function")):
        return False
    if _in_plain_spelling(old) == _in_plain_spelling(new):
        return False
    edit = _edit(tokens(dialect, old), tokens(dialect, new))
    if edit is None or not _is_small(edit, new) or _is_rewording(edit) or _is_restructuring(edit, new):
        return False
    # A name that is gone would fail every test, and that would show nothing.
    return not any(_is_gone(dialect, name, new) for name in walk(old) if text_of(name) in edit.lost)


def _in_plain_spelling(expression: Node) -> str:
    """Python has two ways each to say `super()` and to give `join` its items, and tools swap one for the other."""
    text = re.sub(r"\bsuper\(\w+, (self|cls)\)", "super()", text_of(expression))
    return re.sub(r"\.join\(\[(.* for .*)\]\)", r".join(\1)", text)


def _has_body(dialect: Dialect, node: Node) -> bool:
    bodies = (part.child_by_field_name("body") for part in own_nodes(dialect, node) if part.type in dialect.scopes)
    return any(body is None or body.type in dialect.bodies for body in bodies)


def _edit(before: tuple[str, ...], after: tuple[str, ...]) -> _Edit | None:
    """The shared start and end are cut off first, so that an edit in a long table is found quickly."""
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    before, after = before[start : len(before) - end], after[start : len(after) - end]
    if len(before) + len(after) > _COMPARED_WORDS:
        return None
    edit = _Edit([], [])
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if kind != "equal":
            edit.lost.extend(filter(None, before[old_start:old_end]))
            edit.gained.extend(filter(None, after[new_start:new_end]))
    return edit


def _shared(before: tuple[str, ...], after: tuple[str, ...]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False)))


def _is_small(edit: _Edit, new: Node) -> bool:
    size = len(edit.lost) + len(edit.gained)
    if edit.lost and edit.gained and new.type not in _COLLECTIONS:
        return size <= _REPLACED_WORDS
    return 0 < size <= _ADDED_WORDS


def _is_rewording(edit: _Edit) -> bool:
    """Whether the edit only reorders, recasts a message or names what was spelled out."""
    lost, gained = edit
    if sorted(lost) == sorted(gained) or not _NEVER_PUT_BACK.isdisjoint([*lost, *gained]):
        return True
    if any(map(SENTENCE.search, lost)):
        return True
    return bool(lost) and _is_a_name(gained) and not _is_a_name(lost)


def _is_restructuring(edit: _Edit, new: Node) -> bool:
    """A fix adds, removes or swaps like for like. To replace one construct with another is nearly always a refactor."""
    if not (edit.lost and edit.gained) or new.type in _COLLECTIONS:
        return False
    return list(map(_kind, edit.lost)) != list(map(_kind, edit.gained))


def _kind(word: str) -> str:
    if _TEXT.match(word):
        return "text"
    if word[0].isdigit():
        return "number"
    if word in ("True", "False", "true", "false"):
        return "truth"
    if _NAME.fullmatch(word) and word not in ("and", "or", "not", "in", "is"):
        return "name"
    return "operator"


def _is_a_name(words: list[str]) -> bool:
    return re.fullmatch(rf"{_NAME.pattern}( \. {_NAME.pattern})*", " ".join(words)) is not None


def _is_gone(dialect: Dialect, name: Node, new: Node) -> bool:
    """Whether the old file defined the name, and the new code no longer has it there."""
    if "identifier" not in name.type:
        return False
    word = re.escape(text_of(name))
    old_function, new_function = (next(iter(scopes_of(dialect, node)), _file_of(node)) for node in (name, new))
    if name.type == "identifier" and _binds(word, old_function):
        return not _has(word, new_function)
    return _binds(word, _file_of(name)) and not _has(word, _file_of(new))


def _file_of(node: Node) -> Node:
    return [node, *ancestors(node)][-1]


def _has(word: str, code: Node) -> bool:
    return re.search(rf"(?<![\w$]){word}(?![\w$])", text_of(code)) is not None


def _binds(word: str, code: Node) -> bool:
    declared = rf"\b(def|class|function|import|const|let|var|for|as)\b[^\n=]*(?<![\w$.]){word}(?![\w$])"
    assigned = rf"(?m:^[ \t\w.,]*?(?<![\w$]){word}\b[\w ,]*(:[^\n=]*)?(=[^=]|,?$))"
    return re.search(f"{declared}|{assigned}", text_of(code)) is not None
