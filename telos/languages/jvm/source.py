"""Reads Java and Kotlin source: its imports and its tests."""

import posixpath
import re
from collections.abc import Container, Iterator
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from telos.languages.checking_words import has_checking_words
from telos.languages.syntax import Definition, Import, field_text, text_of

_GRAMMARS = {".java": "tree_sitter_java", ".kt": "tree_sitter_kotlin"}
_IMPORT = re.compile(r"import\s+(?:static\s+)?((?:[a-z_]\w*\.)*[A-Z]\w*)")
_A_TEST = re.compile(r"@(\w+\.)*(\w*Test|TestFactory|TestTemplate|Theory|Property)\b")
_CHECKS = re.compile(r"\b(verify\w*|fail)\s*[({]")


@cache
def _grammar(suffix: str) -> Language:
    return Language(import_module(_GRAMMARS[suffix]).language())


def parse(path: str, text: str) -> Node:
    return Parser(_grammar(posixpath.splitext(path)[1])).parse(text.encode()).root_node


def imports(path: str, root: Node) -> Iterator[Import]:
    """The classes that it imports, and those of its own package that it may name, which need no import."""
    for node in root.named_children:
        if imported := _IMPORT.match(text_of(node)):
            yield Import(imported[1].replace(".", "/"), imported[1].rpartition(".")[2])
    text = text_of(root)
    package = "".join(re.findall(r"(?m)^\s*package\s+([\w.]+)", text)[:1]).replace(".", "/")
    for name in sorted(set(re.findall(r"\b[A-Z]\w*", text))):
        yield Import(posixpath.join(package, name))


def module_of(path: str) -> str:
    return posixpath.splitext(path)[0]


def resolves(imported: Import, importer: str, path: str, paths: Container[str]) -> bool:
    """The code of a module cannot see its tests."""
    is_hidden = "src/test/" in path and "src/test/" not in importer
    return f"/{module_of(path)}".endswith(f"/{imported.module}") and path != importer and not is_hidden


def shares_names(path: str, other: str) -> bool:
    return False


def tests(root: Node, classes: tuple[str, ...] = ()) -> Iterator[Definition]:
    for node in root.named_children:
        name = field_text(node, "name").strip("`")
        if node.type not in ("method_declaration", "function_declaration"):
            yield from tests(node, (*classes, *filter(None, [name])))
        elif _is_a_test(node, name) and node.children[-1].type in ("block", "function_body"):
            yield Definition((*classes, name), node, node.children[-1])


def _is_a_test(method: Node, name: str) -> bool:
    """JUnit 3 knows a test by its name."""
    modifiers = "".join(text_of(child) for child in method.children if child.type == "modifiers")
    return _A_TEST.search(modifiers) is not None or (name.startswith("test") and "public" in modifiers)


def asserts(text: str, name: str, body: str) -> bool:
    expects_an_error = re.search(rf"\(\s*expected[^)]*\)[^{{;]*\b{re.escape(name)}", text) is not None
    return has_checking_words(body) or _CHECKS.search(body) is not None or expects_an_error


def with_old_tests(path: str, old: str, new: str, *, with_functions: bool) -> str:
    """Both languages keep all of their tests in files of their own."""
    return new
