"""Reads JavaScript and TypeScript source: its imports, its tests, and the tests that live among its code."""

import posixpath
import re
from collections.abc import Container, Iterator
from itertools import pairwise

import tree_sitter_javascript
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser, Range

from telos.languages.checking_words import has_checking_words
from telos.languages.syntax import Definition, Import, ancestors, field_text, nodes_around, spliced, text_of, walk

_JAVASCRIPT = Language(tree_sitter_javascript.language())
_TYPESCRIPT = Language(tree_sitter_typescript.language_typescript())
_TSX = Language(tree_sitter_typescript.language_tsx())
_SUFFIX = re.compile(r"\.[cm]?[jt]sx?$")
_TEST = re.compile(r"\b[xf]?(it|test)\b")
_GROUP = re.compile(r"\b(describe|suite)\b")
_NAMES = ("identifier", "shorthand_property_identifier_pattern")
_HELPERS = ("function_declaration", "variable_declarator")
_IN_SOURCE = "import.meta.vitest"
_COMMENT = rb"//[^\n]*+|/\*(?s:.*?)\*/"
_BEFORE_A_BRACKET = re.compile(
    rb"(?:\+\+|--|\})(?P<space>(?:[ \t\r]|%b)*+)\n(?=(?:\s|%b)*+[(\[`])" % (_COMMENT, _COMMENT)
)


def parse(path: str, text: str) -> Node:
    grammar = _JAVASCRIPT
    if path.endswith("ts"):
        grammar = _TYPESCRIPT
    elif path.endswith("tsx"):
        grammar = _TSX
    data = text.encode()
    root = Parser(grammar).parse(data).root_node
    gaps = [gap for gap in _BEFORE_A_BRACKET.finditer(data) if _ends_a_statement(root, gap)]
    if not gaps:
        return root
    return _with_semicolons(grammar, data, gaps)


def _ends_a_statement(root: Node, gap: re.Match[bytes]) -> bool:
    """Nothing can call or index `i++` or `() => {}`, so a line break ends them. The grammar reads on."""
    token = root.descendant_for_byte_range(gap.start(), gap.start("space"))
    if token is None or token.parent is None or token.type not in ("++", "--", "}"):
        return False
    if token.type == "}":
        function = token.parent.parent
        return token.parent.type == "statement_block" and function is not None and function.type == "arrow_function"
    operand = token.prev_sibling
    return operand is not None and operand.end_point.row == token.start_point.row


def _with_semicolons(grammar: Language, data: bytes, gaps: list[re.Match[bytes]]) -> Node:
    """Reads the line break of each gap as a semicolon. Each range starts a row, so all nodes keep their places."""
    mended = bytearray(data)
    for gap in gaps:
        mended[gap.start("space") : gap.end("space") + 1] = re.sub(rb".", b" ", gap["space"]) + b";"
    offsets = [0, *(gap.end("space") + 1 for gap in gaps), len(data)]
    points = [(data.count(b"\n", 0, offset), offset - data.rfind(b"\n", 0, offset) - 1) for offset in offsets]
    ranges = [Range(*places, *ends) for places, ends in zip(pairwise(points), pairwise(offsets), strict=True)]
    return Parser(grammar, included_ranges=ranges).parse(bytes(mended)).root_node


def imports(path: str, root: Node) -> Iterator[Import]:
    """Only relative imports are given, since the others name installed packages."""
    for node in nodes_around(root, rb"\b(import|export|require)\b"):
        if node.type == "import" and node.parent is not None:
            node = node.parent
        specifier, pattern = _specifier(node)
        if not specifier.startswith("."):
            continue
        module = module_of(posixpath.normpath(posixpath.join(posixpath.dirname(path), specifier)))
        yield Import(module, is_relative=True)
        if pattern is not None:
            names = (text_of(part) for part in walk(pattern) if part.type in _NAMES)
            yield from (Import(module, name, name, is_relative=True) for name in names)


def _specifier(node: Node) -> tuple[str, Node | None]:
    """What a node imports, if anything, and the node that holds the names which it is given."""
    if node.type in ("import_statement", "export_statement"):
        return field_text(node, "source")[1:-1], node
    if node.type != "call_expression" or field_text(node, "function") not in ("require", "import"):
        return "", None
    declarators = (above for above in ancestors(node) if above.type == "variable_declarator")
    declarator = next(declarators, node)
    return field_text(node, "arguments").strip("() ")[1:-1], declarator.child_by_field_name("name")


def module_of(path: str) -> str:
    module = _SUFFIX.sub("", path)
    if posixpath.basename(module) == "index":
        return posixpath.dirname(module) or "."
    return module


def resolves(imported: Import, importer: str, path: str, paths: Container[str]) -> bool:
    return imported.module == module_of(path)


def shares_names(path: str, other: str) -> bool:
    return False


def _declared(node: Node) -> tuple[str, Node] | None:
    """The title and the body, if the node is a call with a title first and a function last."""
    arguments = node.child_by_field_name("arguments")
    if node.type != "call_expression" or arguments is None or len(arguments.named_children) < 2:
        return None
    title = arguments.named_children[0]
    bodies = [body for argument in arguments.named_children if (body := argument.child_by_field_name("body"))]
    if title.type not in ("string", "template_string") or not bodies:
        return None
    return text_of(title)[1:-1], bodies[-1]


def tests(root: Node) -> Iterator[Definition]:
    for node in walk(root):
        if node.type != "call_expression":
            continue
        declared = _declared(node)
        function = field_text(node, "function")
        # The name may stand anywhere in what is called, as it does in `(ready ? test : test.skip)("…", …)`.
        if declared and _TEST.search(function) and not _GROUP.search(function):
            outer = [group[0] for above in ancestors(node) if (group := _declared(above))]
            yield Definition((*reversed(outer), declared[0]), node, declared[1])


def asserts(text: str, name: str, body: str) -> bool:
    """A call to a helper of the same file counts, if the helper asserts."""
    if has_checking_words(body):
        return True
    called = set(re.findall(r"([\w$]+)\(", body)) & set(re.findall(r"\b(?:function|const) +([\w$]+)", text))
    if not called:
        return False
    helpers = (node for node in walk(parse("", text)) if field_text(node, "name") in called)
    return any(has_checking_words(text_of(node).partition("(")[2]) for node in helpers if node.type in _HELPERS)


def with_old_tests(path: str, old: str, new: str, *, with_functions: bool) -> str:
    """Vitest runs the tests that a source file holds under `if (import.meta.vitest)`."""
    if _IN_SOURCE not in old:
        return new
    earlier = [text_of(block) for block in _in_source_blocks(parse(path, old))]
    current = _in_source_blocks(parse(path, new))
    if earlier == [text_of(block) for block in current]:
        return new
    code = spliced(new, [(block, "") for block in current])
    return "\n".join([code, *earlier, ""])


def _in_source_blocks(root: Node) -> list[Node]:
    return [node for node in root.named_children if _IN_SOURCE in field_text(node, "condition")]
