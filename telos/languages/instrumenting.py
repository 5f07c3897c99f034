"""Writes the forms of a file in which its statements report that they run, and can be altered by a switch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from telos.workspace.git.objects import Files

from .alterations import Alteration, alteration_of
from .dialect import Dialect, Role, Statement, Wrap
from .registry import known_dialect
from .sources import Sources
from .statements import Changed


@dataclass(frozen=True)
class Marked:
    """A statement with the number under which it reports, which is also the number of its switch."""

    mark: int
    path: str
    statement: Statement
    alteration: Alteration | None

    @property
    def dialect(self) -> Dialect:
        return known_dialect(self.path)


class Instrumented:
    """Some statements of a tree. `with_results` is for the search for weakened tests.

    The statements then also report what they return or pass on, and no boundary is too dull to alter.
    """

    def __init__(self, sources: Sources, statements: Sequence[Changed], *, with_results: bool = False) -> None:
        self._sources = sources
        self._with_results = with_results
        self.marked: list[Marked] = []
        self.by_path: dict[str, list[Marked]] = {}
        for mark, changed in enumerate(statements, 1):
            dialect = known_dialect(changed.path)
            alteration = alteration_of(dialect, changed.statement, changed.old, mark, is_for_reading=not with_results)
            self.marked.append(Marked(mark, changed.path, changed.statement, alteration))
            self.by_path.setdefault(changed.path, []).append(self.marked[-1])

    @cached_property
    def paths(self) -> list[str]:
        """The files that can be instrumented. One that was not read exactly is left alone."""
        sources = self._sources
        parsed = (path for path in self.by_path if not sources.root(path).has_error)
        return [path for path in parsed if _is_read_exactly(sources.files, path)]

    @cached_property
    def traced(self) -> dict[str, str]:
        """Each file with marks alone. Its lines keep their numbers, and it counts on a probe that is loaded already."""
        return {path: self._text(path, self._marks(path)) for path in self.paths}

    @cached_property
    def switchable(self) -> dict[str, str]:
        """Each file with its marks and its alterations. It loads the probe itself, in whatever process runs it."""
        texts = {path: self._text(path, self._everything(path)) for path in self.paths}
        makers = {path: known_dialect(path).probe_files for path in self.paths}
        for make in filter(None, set(makers.values())):
            texts |= make({path: self._sources.root(path) for path in self.paths if makers[path] is make})
        return texts

    def _marks(self, path: str) -> Iterator[Wrap]:
        return (each.dialect.mark(each.statement, each.mark) for each in self.by_path[path])

    def _everything(self, path: str) -> Iterator[Wrap]:
        dialect, root, own = known_dialect(path), self._sources.root(path), self.by_path[path]
        yield from dialect.loader(root)
        switches = dialect.switches
        if switches:
            yield from switches.steps(root)
        for each in own:
            statement, alteration = each.statement, each.alteration
            if not (alteration and alteration.is_omission):
                yield dialect.mark(statement, each.mark)
            if switches and self._with_results:
                yield from filter(None, (switches.result(node, each.mark) for node in _handed_on(dialect, statement)))
            if alteration:
                yield alteration.wrap

    def _text(self, path: str, wraps: Iterable[Wrap]) -> str:
        if separators := known_dialect(path).separators:
            wraps = [*wraps, *separators(self._sources.root(path))]
        return with_wraps(self._sources.files.text(path), wraps)


def _is_read_exactly(files: Files, path: str) -> bool:
    """Bytes that are not UTF-8 are read as the replacement character, which a file may also hold itself."""
    replacements = files.text(path).count("\ufffd")
    return not replacements or replacements == (files.data(path) or b"").count("\ufffd".encode())


def _handed_on(dialect: Dialect, statement: Statement) -> list[Node]:
    """What a statement returns, or the texts and the sums that it passes to a call which it makes for its effect."""
    if statement.value is None:
        return []
    if statement.role is Role.RESULT:
        return [statement.value]
    call = statement.value
    if call.type.startswith("await"):
        call = call.named_children[-1]
    arguments = call.child_by_field_name("arguments")
    if statement.role is not Role.EFFECT or arguments is None or "argument" not in arguments.type:
        return []
    values = (child.child_by_field_name("value") or child for child in arguments.named_children)
    return [value for value in values if value.type in (*dialect.strings, *dialect.tables) or "binary" in value.type]


def with_wraps(text: str, wraps: Iterable[Wrap]) -> str:
    """Wraps nest. Of two around the same bytes, the earlier is the outer."""
    insertions = []
    for order, wrap in enumerate(wraps):
        if wrap.start == wrap.end:
            insertions.append(((wrap.start, 1, 0, order), wrap.before + wrap.after))
        else:
            insertions.append(((wrap.start, 2, -wrap.end, order), wrap.before))
            insertions.append(((wrap.end, 0, -wrap.start, -order), wrap.after))
    data = text.encode()
    pieces = []
    done = 0
    for (offset, *_), inserted in sorted(insertions):
        pieces += [data[done:offset], inserted.encode()]
        done = offset
    return b"".join([*pieces, data[done:]]).decode()
