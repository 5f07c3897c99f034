"""Shows a repository to a model: a map that fits any size, the files that it asks for, and diffs."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import unified_diff

from telos.languages.symbols import symbols_of
from telos.merkle_dag import limits
from telos.merkle_dag.paths import folders_of
from telos.merkle_dag.tree import FILE, Artifact, Entry
from telos.workspace.git.objects import TREE, Objects, item_of
from telos.workspace.git.repository import names

from .excerpts import excerpts, in_brief, span_of
from .prompts import data

_ASKED = re.compile(r"(?s)(?P<path>.*?)(::(?P<name>.+)|:(?P<line>[0-9]{1,9})(-(?P<last>[0-9]{1,9}))?)?")
_MATCHES = 60
_FILES_SEARCHED = 200
# What a block adds to its text and its name: the markers, and the note that it was shortened.
_FRAME = 110
_MISSING = "[there is no such file]"


def repository_map(paths: list[str], chars: int) -> str:
    """Opens folders from the top down while there is room. The rest are shown with their number of files."""
    sizes = Counter(folder for path in paths for folder in folders_of(path))
    children: dict[str, list[str]] = {}
    for name in (*paths, *sizes):
        parent = name.removesuffix("/").rpartition("/")[0]
        children.setdefault(parent and parent + "/", []).append(name)

    def row(name: str) -> str:
        if name in sizes:
            return f"{name} ({sizes[name]} files)"
        return name

    shown = set(children.get("", ()))
    used = sum(len(row(name)) + 1 for name in shown)
    for folder in sorted(sizes, key=lambda name: (name.count("/"), len(children[name]), name)):
        cost = sum(len(row(name)) + 1 for name in children[folder])
        if folder in shown and used + cost <= chars:
            shown.remove(folder)
            shown.update(children[folder])
            used += cost
    return _fitted("\n".join(map(row, sorted(shown))), chars, "search for names to find the rest")


def _fitted(text: str, chars: int, hint: str) -> str:
    if len(text) <= chars:
        return text
    return f"{text[:chars]}\n[{len(text) - chars:,} more characters are not shown: {hint}]"


def shown_files(objects: Objects, tree: str, paths: Iterable[str], chars: int, about: str = "") -> Iterator[str]:
    """A block for each path: a file's text, or a folder's map. `templates/looking.md` has the forms of a path.

    Of a long file, what the text `about` names is shown. Where they do not all fit, each takes half of the room
    that is left, so that one large file hides no other.
    """
    found = {asked: _read(objects, tree, asked, chars, about) for asked in paths}
    chars -= sum(2 * len(asked) + _FRAME for asked in found)
    later = sum(len(text) for _, _, text in found.values())
    for asked, (path, line, text) in found.items():
        later -= len(text)
        room = max(chars // 2, chars - later, len(_MISSING))
        hint = "read less at a time"
        if line:
            end = line + text.count("\n", 0, room)
            hint = f"read `{path}:{end}` for the rest"
        yield data(f"file {asked}", _fitted(text, room, hint))
        chars -= min(room, len(text))


def _read(objects: Objects, tree: str, asked: str, chars: int, about: str) -> tuple[str, int, str]:
    """The path, the first line's number if the text is one stretch of the file, and the text."""
    parts = _ASKED.fullmatch(asked.removeprefix("./"))
    assert parts
    path = parts["path"]
    if parts["name"]:
        return path, 0, _definitions(objects, tree, path, parts["name"])
    map_chars = max(0, min(chars // 2, limits.MAP_CHARS))
    if not path.strip("."):
        return path, 0, repository_map(list(objects.listing(tree)), map_chars)
    item = objects.locate(tree, path)
    if item is None:
        return path, 0, _MISSING
    if item.mode == TREE:
        return path, 0, repository_map(list(objects.below(tree, path)), map_chars)
    text = objects.text(item)
    if parts["line"]:
        line = max(1, int(parts["line"]))
        return path, line, "\n".join(text.split("\n")[line - 1 : int(parts["last"] or len(text))])
    brief = in_brief(path, text, about)
    return path, int(brief == text), brief


def _definitions(objects: Objects, tree: str, path: str, name: str) -> str:
    """Those of that name in a file, or with no path in any file."""
    paths = [path]
    if not path:
        word = re.split(r"\.|::|#", name.removesuffix("()"))[-1].replace("\0", "")
        listed = objects.git.attempt("grep", "-l", "-z", "-I", "-w", "-F", "-e", word, tree).stdout
        paths = [each.removeprefix(f"{tree}:") for each in names(listed)][:_FILES_SEARCHED]
    blocks = []
    for each in paths:
        text = objects.files(tree).text(each)
        if spans := [span_of(symbol) for symbol in symbols_of(each, text) if symbol.is_called(name)]:
            blocks += [f"[in {each}]", excerpts(text.split("\n"), spans)]
    return "\n".join(blocks) or "[no such definition was found; search for it]"


def search(objects: Objects, tree: str, text: str, chars: int) -> str:
    result = objects.git.attempt(
        "grep", "--no-color", "-n", "-I", "-F", "--max-count=5", "-e", text.replace("\0", ""), tree
    )
    rows = [row.removeprefix(tree + ":")[:240] for row in result.stdout.decode(errors="replace").splitlines()]
    rows = [path for path in objects.listing(tree) if text in path][: _MATCHES // 2] + rows
    shown = rows[:_MATCHES]
    if len(rows) > _MATCHES:
        shown.append(f"[{len(rows) - _MATCHES} more matches]")
    return data(f"search for {text}", _fitted("\n".join(shown), max(200, chars), "narrow it") or "[no match]")


def diff_of(objects: Objects, artifact: Artifact, context: int = 10) -> str:
    old_name, old = _diff_side(objects, artifact.path, artifact.before)
    new_name, new = _diff_side(objects, artifact.path, artifact.after)
    rows = list(unified_diff(old, new, old_name, new_name, n=context)) or [f"--- {old_name}", f"+++ {new_name}"]
    return "".join(row.removesuffix("\n") + "\n" for row in rows)


def _diff_side(objects: Objects, path: str, entry: Entry | None) -> tuple[str, list[str]]:
    """The heading and the lines of one side of a diff."""
    item = item_of(entry)
    if item is None:
        return "(no file)", []
    lines = objects.text(item).splitlines(keepends=True)
    if item.mode == FILE:
        return path, lines
    return f"{path} (mode {item.mode})", lines
