"""Applies the edits that a model, or `agy`, makes to a tree."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from typing import Literal

from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import Shape
from telos.merkle_dag.paths import path_problem
from telos.merkle_dag.tree import EXECUTABLE, FILE, SYMLINK
from telos.workspace.git.objects import Item, Objects

_KEPT_SHARE = 0.9
_CHORE = re.compile(
    r"(?i)(?:delete (?P<gone>\S+?)|move (?P<old>\S+) to (?P<new>\S+?)|make (?P<script>\S+) executable"
    r'|append "(?P<line>.*)" to (?P<file>\S+?))\.?'
)


class FileEdit(Shape, frozen=True):
    path: str
    action: Literal["write", "replace", "delete", "executable"] = "write"
    find: str = ""
    content: str = ""


class Work(Shape, frozen=True):
    """A model worker's answer."""

    edits: tuple[FileEdit, ...] = ()
    read: tuple[str, ...] = ()
    search: tuple[str, ...] = ()
    give_up: str | None = None


def applied(objects: Objects, tree: str, edits: Iterable[FileEdit]) -> dict[str, Item | None]:
    """What the edits change. Raises `Malformed`, with every edit that is ambiguous or impossible."""
    changes: dict[str, Item | None] = {}
    problems = []
    for edit in edits:
        path = edit.path.removeprefix("./")
        try:
            if problem := path_problem(path):
                raise Malformed(problem)
            if path.endswith("/"):
                raise Malformed("is a folder")
            item = changes.get(path, objects.find(tree, path))
            if edit.action != "write" and (item is None or not item.is_blob):
                raise Malformed("does not exist; use `write` to create it")
            changes[path] = _edited(objects, path, item, edit)
        except Malformed as error:
            problems.append(f"{edit.path} {error}")
    if problems:
        raise Malformed(*problems)
    return {path: item for path, item in changes.items() if item != objects.find(tree, path)}


def cut_short(objects: Objects, tree: str, edits: Iterable[FileEdit]) -> list[str]:
    """The long files that a `write` would shrink by much. A seat that saw only excerpts may not mean to."""
    files = objects.files(tree)
    shrunk = []
    for edit in edits:
        path = edit.path.removeprefix("./")
        if edit.action != "write" or path_problem(path):
            continue
        size = len(files.text(path))
        if size > limits.WHOLE_FILE_CHARS and len(edit.content) < size * _KEPT_SHARE:
            shrunk.append(path)
    return shrunk


def _edited(objects: Objects, path: str, item: Item | None, edit: FileEdit) -> Item | None:
    if edit.action == "delete":
        return None
    if item and edit.action == "executable":
        return Item(EXECUTABLE, item.object)
    old = b""
    mode: str = FILE
    if item and item.is_blob:
        old = objects.read(item.object)
        if item.mode != SYMLINK:
            mode = item.mode
    new = _new_content(old, edit)
    if item:
        return objects.write(new, mode=mode)
    return objects.write(new, as_path=path, mode=mode)


def _new_content(old: bytes, edit: FileEdit) -> bytes:
    """The file after the edit. The new text gets the line ends that most of the file has, and its byte order mark."""
    new = edit.content.encode().replace(b"\r\n", b"\n")
    if old.count(b"\r\n") * 2 > old.count(b"\n"):
        new = new.replace(b"\n", b"\r\n")
    if edit.action == "replace":
        # Only the matched bytes change, so a file with mixed line ends or another encoding keeps the rest as it is.
        start, end = _only_match(old, edit.find)
        return old[:start] + new + old[end:]
    if old.startswith(BOM_UTF8) and not new.startswith(BOM_UTF8):
        return BOM_UTF8 + new
    return new


def _only_match(content: bytes, find: str) -> tuple[int, int]:
    """Where `find` occurs, with either kind of line end. Raises `Malformed` unless it occurs exactly once."""
    places = []
    if find:
        lines = find.encode().replace(b"\r\n", b"\n").split(b"\n")
        pattern = rb"\r?\n".join(map(re.escape, lines))
        places = [match.span(1) for match in re.finditer(rb"(?<!\r)(?=(%s))" % pattern, content)]
    if len(places) != 1:
        raise Malformed(f"has {len(places)} matches for {find[:200]!r}; give text that occurs exactly once")
    return places[0]


def chores(objects: Objects, tree: str, requirements: str) -> dict[str, Item | None] | None:
    """The changes, if every line of the requirements is one that rules can carry out."""
    changes: dict[str, Item | None] = {}
    for line in filter(None, map(str.strip, requirements.replace("`", "").splitlines())):
        chore = _CHORE.fullmatch(line)
        if chore is None:
            return None
        path = chore["gone"] or chore["old"] or chore["script"] or chore["file"]
        item = changes.get(path, objects.find(tree, path))
        if chore["file"]:
            changes[path] = _appended(objects, item, chore["line"])
        elif item is None:
            return None
        elif chore["script"]:
            changes[path] = Item(EXECUTABLE, item.object)
        else:
            changes[path] = None
            if chore["new"]:
                changes[chore["new"]] = item
    return changes


def _appended(objects: Objects, item: Item | None, line: str) -> Item:
    if item is None:
        return objects.write(line.encode() + b"\n", mode=FILE)
    return with_more(objects, item, line.encode() + b"\n")


def with_more(objects: Objects, item: Item, more: bytes) -> Item:
    """The file with these lines at its end, in its own kind of line end."""
    content = objects.read(item.object)
    if content and not content.endswith(b"\n"):
        more = b"\n" + more
    more = more.replace(b"\r\n", b"\n")
    if b"\r\n" in content:
        more = more.replace(b"\n", b"\r\n")
    return objects.write(content + more, mode=item.mode)
