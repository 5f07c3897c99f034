"""Shows a repository to a model: a map that fits any size, the files that it asks for, and diffs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import unified_diff

from telos.merkle_dag.paths import folders_of
from telos.merkle_dag.tree import FILE, Artifact
from telos.workspace.objects import TREE, Objects, item_of

from .prompts import data

_MATCHES = 60


def repository_map(paths: list[str], chars: int) -> str:
    """Opens folders from the top down while there is room. The rest are shown with their number of files."""
    sizes = Counter(folder for path in paths for folder in folders_of(path))
    children: dict[str, list[str]] = {}
    for name in (*paths, *sizes):
        parent = name.removesuffix("/").rpartition("/")[0]
        children.setdefault(parent and parent + "/", []).append(name)

    def row(name: str) -> str:
        return f"{name} ({sizes[name]} files)" if name in sizes else name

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
    return (
        text if len(text) <= chars else f"{text[:chars]}\n[{len(text) - chars:,} more characters are not shown: {hint}]"
    )


def shown_files(objects: Objects, tree: str, paths: Iterable[str], chars: int) -> Iterator[str]:
    """A block for each path: a file's text, or a folder's map. `path:N` starts at line N."""
    for asked in dict.fromkeys(paths):
        path, _, line = asked.rpartition(":") if asked.rpartition(":")[2].isdigit() else (asked, "", "1")
        item = objects.locate(tree, path.removeprefix("./"))
        if item is None:
            text = "[there is no such file]"
        elif chars <= 0:
            text = "[there is no room left for this file]"
        elif item.mode == TREE:
            text = repository_map(list(objects.below(tree, path.removeprefix("./"))), min(chars, 20_000))
        else:
            lines = objects.text(item).splitlines(keepends=True)[max(0, int(line) - 1) :]
            text = _fitted("".join(lines), chars, f"read `{path}:LINE` for the rest")
        chars -= len(text)
        yield data(f"file {asked}", text)


def search(objects: Objects, tree: str, text: str) -> str:
    result = objects.git.attempt(
        "grep", "--no-color", "-n", "-I", "-F", "--max-count=5", "-e", text.replace("\0", ""), tree
    )
    rows = [row.removeprefix(tree + ":")[:240] for row in result.stdout.decode(errors="replace").splitlines()]
    rows = [path for path in objects.listing(tree) if text in path][: _MATCHES // 2] + rows
    more = [f"[{len(rows) - _MATCHES} more matches]"] if len(rows) > _MATCHES else []
    return data(f"search for {text}", "\n".join(rows[:_MATCHES] + more) or "[no match]")


def diff_of(objects: Objects, artifact: Artifact, context: int = 10) -> str:
    sides = (artifact.before, artifact.after)
    old, new = (objects.text(item).splitlines(keepends=True) if (item := item_of(entry)) else [] for entry in sides)
    names = [
        f"{artifact.path}{'' if entry.mode == FILE else f' (mode {entry.mode})'}" if entry else "(no file)"
        for entry in sides
    ]
    rows = list(unified_diff(old, new, names[0], names[1], n=context)) or [f"--- {names[0]}", f"+++ {names[1]}"]
    return "".join(row if row.endswith("\n") else row + "\n" for row in rows)
