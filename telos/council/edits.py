"""Applies the edits that a model, or `agy`, makes to a tree."""

import re
from collections.abc import Iterable
from typing import Literal

from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import Shape
from telos.merkle_dag.paths import path_problem
from telos.merkle_dag.tree import EXECUTABLE, FILE, SYMLINK
from telos.workspace.git.objects import Item, Objects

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
    give_up: str | None = None


def applied(objects: Objects, tree: str, edits: Iterable[FileEdit]) -> dict[str, Item | None]:
    """What the edits change. Raises `Malformed`, with every edit that is ambiguous or impossible."""
    changes: dict[str, Item | None] = {}
    problems = []
    for edit in edits:
        path = edit.path.removeprefix("./")
        problem = path_problem(path) or ("is a folder" if path.endswith("/") else None)
        item = None if problem else changes.get(path, objects.find(tree, path))
        try:
            if problem or (edit.action != "write" and (item is None or not item.is_blob)):
                raise Malformed(problem or "does not exist; use `write` to create it")
            changes[path] = _edited(objects, path, item, edit)
        except Malformed as error:
            problems.append(f"{edit.path} {error}")
    if problems:
        raise Malformed(*problems)
    return {path: item for path, item in changes.items() if item != objects.find(tree, path)}


def _edited(objects: Objects, path: str, item: Item | None, edit: FileEdit) -> Item | None:
    if edit.action == "delete":
        return None
    if item and edit.action == "executable":
        return Item(EXECUTABLE, item.object)
    old = objects.read(item.object) if item and item.is_blob else b""
    line_end = b"\r\n" if old.count(b"\r\n") * 2 > old.count(b"\n") else b"\n"
    new = edit.content.encode().replace(b"\r\n", b"\n").replace(b"\n", line_end)
    if edit.action == "replace":
        # Only the matched bytes change, so a file with mixed line ends or another encoding keeps the rest as it is.
        pattern = rb"\r?\n".join(map(re.escape, edit.find.encode().replace(b"\r\n", b"\n").split(b"\n")))
        places = [match.span(1) for match in re.finditer(rb"(?<!\r)(?=(%s))" % pattern, old)] if edit.find else []
        if len(places) != 1:
            raise Malformed(f"has {len(places)} matches for {edit.find[:200]!r}; give text that occurs exactly once")
        new = old[: places[0][0]] + new + old[places[0][1] :]
    elif old.startswith(b"\xef\xbb\xbf") and not new.startswith(b"\xef\xbb\xbf"):
        new = old[:3] + new
    mode = item.mode if item and item.is_blob and item.mode != SYMLINK else FILE
    return objects.write(new, as_path="" if item else path, mode=mode)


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
            old = objects.read(item.object) if item else b""
            line_end = b"\r\n" if b"\r\n" in old else b"\n"
            joined = old + (line_end if old and not old.endswith(b"\n") else b"") + chore["line"].encode() + line_end
            changes[path] = objects.write(joined, mode=item.mode if item else FILE)
        elif item is None:
            return None
        else:
            changes[path] = Item(EXECUTABLE, item.object) if chore["script"] else None
            changes |= {chore["new"]: item} if chore["new"] else {}
    return changes
