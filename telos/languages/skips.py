"""Finds the code on which a test's skip condition depends. The same search works on every language's syntax tree."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from telos.merkle_dag.plan import file_of

from .layout import is_test_side
from .registry import reader_for
from .sources import Sources
from .syntax import Import, ancestors, field_text, text_of, walk

_SKIPS = re.compile(r"(?i)skip(if|unless|test|f|now)?|xfail|runif|todo|importorskip|expectfailure")
_TAKES_A_CONDITION = re.compile(r"(?i)skip(if|unless)|xfail|runif|importorskip")
# What asks about the machine, and not about the code.
_MACHINE = re.compile(
    r"platform|os\.name|environ|[gG]etenv|which\(|find_spec|ImportError|ModuleNotFoundError|version_info"
    r"|implementation|GOOS|GOARCH|LookPath|process\.(env|version|arch)"
)
_BINDING_FIELDS = ("name", "left")
# A constant is followed this far through the code, to see whether it comes from the machine.
_HOPS_IN_CODE = 3


class Place(NamedTuple):
    path: str
    node: Node


@dataclass
class Condition:
    """`code` lists the files, outside the tests, whose names a skip condition uses."""

    code: set[str] = field(default_factory=set)
    # Whether each of those names only tells of the machine, as `WINDOWS = sys.platform == "win32"` does.
    is_about_machine: bool = True


def skip_condition(sources: Sources, test: str) -> Condition:
    found = Condition()
    reached = _closure(sources, _own_places(sources, test))
    conditions = [Place(place.path, node) for place in reached for node in _conditions(place.node)]
    for place in _closure(sources, conditions):
        for path, names in _code_used(sources, place):
            found.code.add(path)
            found.is_about_machine &= _asks_the_machine(sources, path, names, _HOPS_IN_CODE)
    return found


def _own_places(sources: Sources, test: str) -> list[Place]:
    """The test, the headings of the groups around it, and what its file does outside any function."""
    path = file_of(test)
    reader = reader_for(path)
    if reader is None or path not in sources.paths:
        return []
    root = sources.root(path)
    names = test.partition("[")[0].split("::")[1:]
    definitions = list(reader.tests(root))
    nodes = []
    for definition in definitions:
        if definition.names[-1] in names:
            nodes.append(definition.node)
            nodes.extend(_headings(definition.node, [other.node for other in definitions]))
    if not nodes:
        return [Place(path, root)]
    return [Place(path, node) for node in nodes]


def _headings(test: Node, tests: list[Node]) -> Iterator[Node]:
    """What stands around a test and could skip it. A named helper counts only where it is used."""
    for above in ancestors(test):
        for child in above.named_children:
            holds_a_test = any(child.start_byte <= other.start_byte < child.end_byte for other in tests)
            is_implicit = re.search(r"pytestmark|autouse|(?i:def set_?up)", text_of(child)) is not None
            if not holds_a_test and (is_implicit or not _bound_names(child)):
                yield child


def _conditions(top: Node) -> Iterator[Node]:
    for word in walk(top):
        if word.type.endswith("identifier") and _SKIPS.fullmatch(text_of(word)):
            yield from _guards(word)


def _guards(word: Node) -> Iterator[Node]:
    """What decides whether a skip takes effect: its argument, its value as an option, and the branches around it."""
    takes_condition = _TAKES_A_CONDITION.fullmatch(text_of(word)) is not None
    for above in ancestors(word):
        arguments = above.child_by_field_name("arguments")
        if takes_condition and arguments is not None and arguments.named_children:
            takes_condition = False
            yield from (argument for argument in arguments.named_children if field_text(argument, "name") != "reason")
        if word in (above, above.child_by_field_name("key")) or above.type == "conditional_expression":
            yield above
        elif above.type == "try_statement":
            yield from above.children_by_field_name("body")
        yield from above.children_by_field_name("condition")
        yield from above.children_by_field_name("initializer")


def _words(node: Node) -> set[str]:
    """The names that a node uses. pytest evaluates a condition that is given as a string."""
    if node.type == "string":
        return set(re.findall(r"\w+", text_of(node)))
    return {text_of(part) for part in walk(node) if part.type.endswith("identifier")}


def _bound_names(statement: Node) -> set[str]:
    """The names that a statement defines, without those that are local to a function in it."""
    for name in _BINDING_FIELDS:
        target = statement.child_by_field_name(name)
        if target is not None and re.search(r"assignment|declarat|definition|_spec", statement.type):
            return {text_of(part) for part in walk(target) if "identifier" in part.type}
    if re.search(r"call|function|lambda|import", statement.type):
        return set()
    return {name for child in statement.named_children for name in _bound_names(child)}


def _definitions_of(sources: Sources, path: str, names: set[str]) -> list[Place]:
    statements = sources.root(path).named_children
    return [Place(path, statement) for statement in statements if names & _bound_names(statement)]


def _visible(sources: Sources, place: Place) -> Iterator[tuple[str, set[str]]]:
    """The other files from which a place takes names, each with the names that it may take."""
    words = _words(place.node)
    imports = [each for each in sources.imports(place.path) if each.name in words or each.name == "*"]
    if place.node.type == "string":
        imports.append(Import(text_of(place.node).strip("\"'").replace(".", "/")))
    for imported in imports:
        for path in sources.resolved(imported, place.path):
            if imported.name != "*" or _definitions_of(sources, path, words):
                yield path, words | {imported.member}
    for path in sources.neighbours(place.path):
        if _definitions_of(sources, path, words):
            yield path, words


def _closure(sources: Sources, start: Iterable[Place]) -> list[Place]:
    """These places, and the definitions among the tests and their helpers that they use in turn."""
    places = list(dict.fromkeys(start))
    for place in places:
        words = _words(place.node)
        found = _local_definitions(place, words)
        for path, names in _visible(sources, place):
            if is_test_side(path):
                found += _definitions_of(sources, path, names)
        places.extend(other for other in dict.fromkeys(found) if other not in places)
    return places


def _local_definitions(place: Place, words: set[str]) -> list[Place]:
    found = []
    for scope in ancestors(place.node):
        for statement in scope.named_children:
            holds_the_place = statement.start_byte <= place.node.start_byte < statement.end_byte
            if not holds_the_place and words & _bound_names(statement):
                found.append(Place(place.path, statement))
    return found


def _code_used(sources: Sources, place: Place) -> Iterator[tuple[str, set[str]]]:
    for path, names in _visible(sources, place):
        if not is_test_side(path):
            yield path, names


def _asks_the_machine(sources: Sources, path: str, names: set[str], hops: int) -> bool:
    definitions = _definitions_of(sources, path, names)
    if any(_MACHINE.search(text_of(place.node)) for place in definitions):
        return True
    if not hops:
        return False
    names = names.union(*(_words(place.node) for place in definitions))
    imports = (each for each in sources.imports(path) if each.name in names or each.name == "*")
    further = {path, *(target for each in imports for target in sources.resolved(each, path))}
    return any(_asks_the_machine(sources, other, names, hops - 1) for other in further)
