"""Reads Python source: its imports, its tests, and the tests that live among its code."""

import posixpath
import sys
from collections.abc import Container, Iterator

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from telos.languages.layout import is_test_side
from telos.languages.syntax import Definition, Import, field_text, nodes_around, spliced, text_of

from .assertions import asserts_something

_GRAMMAR = Language(tree_sitter_python.language())
_DEFINITIONS = ("function_definition", "class_definition")
_PROMPT = ">>> "


def parse(path: str, text: str) -> Node:
    return Parser(_GRAMMAR).parse(text.encode()).root_node


def imports(path: str, root: Node) -> Iterator[Import]:
    for node in nodes_around(root, rb"\bimport\b"):
        if node.type == "import_statement":
            yield from _whole_modules(node)
        elif node.type == "import_from_statement":
            yield from _members(path, node)


def _aliases(statement: Node) -> Iterator[tuple[str, str]]:
    """Each dotted name that a statement imports, with the name that it is given."""
    for child in statement.children_by_field_name("name"):
        dotted = field_text(child, "name") or text_of(child)
        yield dotted, field_text(child, "alias") or dotted.partition(".")[0]


def _whole_modules(statement: Node) -> Iterator[Import]:
    for dotted, name in _aliases(statement):
        yield Import(dotted.replace(".", "/"), name)


def _members(path: str, statement: Node) -> Iterator[Import]:
    written = field_text(statement, "module_name")
    module = written.lstrip(".").replace(".", "/")
    dots = len(written) - len(written.lstrip("."))
    if dots:
        module = posixpath.normpath(posixpath.join(path, *[".."] * dots, module))
    aliases = list(_aliases(statement))
    if not aliases:
        yield Import(module, "*", is_relative=bool(dots))
    for member, name in aliases:
        # The name may be a module of its own, or something that its package defines.
        yield Import(posixpath.normpath(f"{module}/{member}"), name, is_relative=bool(dots))
        yield Import(module, name, member, is_relative=bool(dots))


def module_of(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")


def resolves(imported: Import, importer: str, path: str, paths: Container[str]) -> bool:
    module = module_of(path)
    if imported.is_relative or module == imported.module:
        return module == imported.module
    if not module.endswith("/" + imported.module) or imported.module.partition("/")[0] in sys.stdlib_module_names:
        return False
    # What comes before the module's name must be a folder that could be on the importer's search path.
    search_folder = module.removesuffix(imported.module)
    if search_folder + "__init__.py" in paths:
        return False
    return importer.startswith(search_folder) or not is_test_side(search_folder)


def shares_names(path: str, other: str) -> bool:
    """A test sees the fixtures of each `conftest.py` above it."""
    folder, _, name = other.rpartition("/")
    return name == "conftest.py" and (not folder or path.startswith(folder + "/"))


def _definitions(scope: Node, outer: tuple[str, ...] = ()) -> Iterator[Definition]:
    """Every function and class, with those under an `if` or a `try`, and the methods of each class."""
    for child in scope.named_children:
        inner = child.child_by_field_name("definition") or child
        body = inner.child_by_field_name("body")
        if inner.type in _DEFINITIONS and body is not None:
            names = (*outer, field_text(inner, "name"))
            yield Definition(names, child, body)
            if inner.type == "class_definition":
                yield from _definitions(body, names)
        elif inner.type == "block" or inner.type.endswith(("_statement", "_clause")):
            yield from _definitions(inner, outer)


def tests(root: Node) -> Iterator[Definition]:
    for definition in _definitions(root):
        is_function = definition.body.parent is not None and definition.body.parent.type == "function_definition"
        if is_function and definition.names[-1].startswith("test"):
            yield definition


def asserts(text: str, name: str, body: str) -> bool:
    return asserts_something(text, name)


def with_old_tests(path: str, old: str, new: str, *, with_functions: bool) -> str:
    if _PROMPT in old:
        new = _with_old_doctests(parse(path, old), parse(path, new), new)
    if with_functions:
        new = _with_old_functions(parse(path, old), parse(path, new), new)
    return new


def _docstrings(root: Node) -> dict[tuple[str, ...], Node]:
    bodies = {(): root} | {definition.names: definition.body for definition in _definitions(root)}
    found = {}
    for names, body in bodies.items():
        statements = (child for child in body.named_children if child.type != "comment")
        first = next(statements, None)
        if first is not None and first.type == "expression_statement" and first.children[0].type == "string":
            found[names] = first
    return found


def _with_old_doctests(old: Node, new: Node, text: str) -> str:
    """A doctest whose function or docstring is gone cannot be put back, and so is reported as gone."""
    current = _docstrings(new)
    replacements = []
    for names, docstring in _docstrings(old).items():
        if names in current and _examples(docstring) not in ("", _examples(current[names])):
            replacements.append((current[names], text_of(docstring)))
    return spliced(text, replacements)


def _examples(docstring: Node) -> str:
    _, prompt, rest = text_of(docstring).partition(_PROMPT)
    return prompt + rest


def _inline_tests(root: Node) -> dict[str, Node]:
    """The top-level test functions, and the top-level classes that hold tests and say so in their first line."""
    owners = {test.names[0] for test in tests(root)}
    found = {}
    for definition in _definitions(root):
        name = definition.names[0]
        if definition.node.parent == root and name in owners:
            heading = text_of(definition.node).encode()[: definition.body.start_byte - definition.node.start_byte]
            if name.startswith("test") or b"Test" in heading:
                found[name] = definition.node
    return found


def _with_old_functions(old: Node, new: Node, text: str) -> str:
    earlier = _inline_tests(old)
    replacements = [(node, text_of(earlier.get(name))) for name, node in _inline_tests(new).items()]
    return spliced(text, replacements)
