"""How the source files of one tree refer to each other."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from telos.workspace.git.objects import Files

from .layout import is_source
from .registry import language_of, reader_for

if TYPE_CHECKING:
    from tree_sitter import Node

    from .dialect import Statement
    from .syntax import Import


class Sources:
    """Reads a file only when it is asked about, and then only once."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self._roots: dict[str, Node] = {}
        # Those of each file that `statements.py` has been asked for.
        self.statements: dict[str, list[Statement]] = {}
        self._imports: dict[str, list[Import]] = {}
        self._quoting: dict[str, frozenset[str]] = {}

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(self.files.paths)

    def root(self, path: str) -> "Node":
        """The syntax tree of a file in a known language."""
        if path not in self._roots:
            reader = reader_for(path)
            assert reader
            self._roots[path] = reader.parse(path, self.files.text(path))
        return self._roots[path]

    def imports(self, path: str) -> list["Import"]:
        reader = reader_for(path)
        if reader and path not in self._imports:
            self._imports[path] = list(reader.imports(path, self.root(path)))
        return self._imports.get(path, [])

    @cached_property
    def _by_last_name(self) -> dict[tuple[str | None, str], list[str]]:
        index = defaultdict(list)
        for path in sorted(filter(language_of, self.paths)):
            index[language_of(path), _last_name(path)].append(path)
        return index

    def resolved(self, imported: "Import", importer: str) -> list[str]:
        """The files of the tree that an import can mean."""
        reader = reader_for(importer)
        assert reader
        candidates = self._by_last_name.get((language_of(importer), posixpath.basename(imported.module)), [])
        return [path for path in candidates if reader.resolves(imported, importer, path, self.paths)]

    def neighbours(self, path: str) -> list[str]:
        """The files whose names `path` sees without an import."""
        reader = reader_for(path)
        if reader is None:
            return []
        folders = {posixpath.dirname(path[:end]) for end in range(len(path) + 1)}
        nearby = (other for folder in sorted(folders) for other in self._by_folder.get(folder, ()))
        return [other for other in nearby if other != path and reader.shares_names(path, other)]

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in sorted(filter(is_source, self.paths)):
            index[posixpath.dirname(path)].append(path)
        return index

    def holds_code(self, folder: str) -> bool:
        return folder in self._by_folder

    def imported_by(self, path: str) -> set[str]:
        return {target for imported in self.imports(path) for target in self.resolved(imported, path)}

    def reached_from(self, paths: Iterable[str]) -> Iterator[str]:
        """These files, and all that they load in turn, nearest first."""
        queue = list(dict.fromkeys(paths))
        seen = set(queue)
        for path in queue:
            yield path
            found = sorted({*self.imported_by(path), *self.neighbours(path)} - seen)
            seen.update(found)
            queue.extend(found)

    def mentions(self, words: Iterable[str]) -> dict[str, set[str]]:
        """For each word, the source files in which it stands."""
        found: dict[str, set[str]] = defaultdict(set)
        for path, word in self.files.search(words):
            if is_source(path):
                found[word].add(path)
        return found

    def possible_importers(self, paths: Iterable[str]) -> dict[str, set[str]]:
        """For each file, those that hold its name. One search finds them, and `imported_by` then tells for sure."""
        names = {path: _last_name(path) for path in paths if language_of(path)}
        mentions = self.mentions(names.values())
        return {path: mentions[name] - {path} for path, name in names.items()}

    def quoting(self, name: str, candidates: Iterable[str]) -> frozenset[str]:
        """Those of the `candidates` that have `name` in a string, as all or part of a path."""
        if name not in self._quoting:
            pattern = re.compile(rf"""["'`/]{re.escape(name)}["'`/]""")
            self._quoting[name] = frozenset(path for path in candidates if pattern.search(self.files.text(path)))
        return self._quoting[name]


def _last_name(path: str) -> str:
    reader = reader_for(path)
    assert reader
    return posixpath.basename(reader.module_of(path))
