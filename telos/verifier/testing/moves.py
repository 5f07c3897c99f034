"""Finds a change in which a package moves and its tests only follow it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from telos.languages.layout import is_source, is_test_side

from .uses import Uses

# Any other text that looks like a relative path may be an expected value.
_RELATIVE_IMPORT = re.compile(r"""(\b(?:from|import\w*|require\w*|\w*[mM]ock)[\s(]*["'])\.\.?/[^"'\n]*""")
_NAMESAKES = 50


def moved_tests(uses: Uses) -> dict[str, str]:
    """Where each changed file of the tests now is. It is empty unless they all say what they said, of the same code."""
    moves = _moves(uses)
    folders = {_folders(*pair) for pair in moves.items() if is_source(pair[0]) and not is_test_side(pair[0])}
    if not folders:
        return {}
    changed = {path: uses.changes[path] for path in uses.changes if is_test_side(path)}
    found = {path: moves.get(path, path) for path, (old, _) in changed.items() if old}
    has_new_files = changed.keys() - found.keys() - set(found.values())
    if has_new_files or not all(_only_follows(uses, old, new, moves, folders) for old, new in found.items()):
        return {}
    return found


def _moves(uses: Uses) -> dict[str, str]:
    """Each deleted file with the new one of that name whose path ends most like its own."""
    added = defaultdict(list)
    for path, (old, _) in uses.changes.items():
        if not old:
            added[posixpath.basename(path)].append(path)
    moves = {}
    for path in (path for path, (_, new) in uses.changes.items() if not new):
        if namesakes := added[posixpath.basename(path)][:_NAMESAKES]:
            moves[path] = min(namesakes, key=lambda other: len("".join(_folders(path, other))))
            added[posixpath.basename(path)].remove(moves[path])
    return moves


def _folders(old: str, new: str) -> tuple[str, str]:
    """The folder that moved, as it was and as it is. Where one path ends with the other, it is the package itself."""
    before, after = old.split("/")[:-1], new.split("/")[:-1]
    while len(before) > 1 and len(after) > 1 and before[-1] == after[-1]:
        before.pop()
        after.pop()
    return "/".join(before), "/".join(after)


def _only_follows(uses: Uses, old: str, new: str, moves: Mapping[str, str], folders: Iterable[tuple[str, str]]) -> bool:
    if new not in uses.after.paths:
        return False
    if uses.changes[old][0] == uses.changes[new][1]:
        return True
    if not is_source(old):
        return False
    imports_the_same = {moves.get(path, path) for path in uses.before.imported_by(old)} <= uses.after.imported_by(new)
    before = _RELATIVE_IMPORT.sub(r"\1", uses.before.files.text(old))
    after = _RELATIVE_IMPORT.sub(r"\1", uses.after.files.text(new))
    renamings = [("", ""), *(pair for each in folders for pair in _spellings(*each))]
    pairs = zip(before.splitlines(), after.splitlines(), strict=False)
    is_the_same = all(any(_renamed(line, *renaming) == now for renaming in renamings) for line, now in pairs)
    return imports_the_same and is_the_same and len(before.splitlines()) == len(after.splitlines())


def _spellings(old: str, new: str) -> list[tuple[str, str]]:
    """How source names the two folders: as paths, and as dotted modules."""
    modules = (folder.removeprefix("src/").replace("/", ".") for folder in (old, new))
    return [(old, new), (next(modules), next(modules))]


def _renamed(line: str, old: str, new: str) -> str:
    """The name counts where it is imported or leads a longer name, so that no expected value passes for it."""
    if not old:
        return line
    pattern = rf"(?<![\w.]){re.escape(old)}(?=[./]\w)"
    if re.match(r"""\s*((import|from|use|require(_relative)?)\b|"[^"]*"$)""", line):
        pattern = rf"(?<![\w.]){re.escape(old)}\b"
    return re.sub(pattern, lambda match: new, line)
