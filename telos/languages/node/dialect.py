"""JavaScript's and TypeScript's statements, and the text that traces and alters them. It calls `probe/marks.js`."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from telos.languages.dialect import Dialect, Role, Statement, Switches, Template, Wrap, around
from telos.languages.marks import EXCHANGE, PROBES
from telos.languages.syntax import ancestors, field_text, text_of, walk

_FUNCTIONS = (
    "function_declaration", "generator_function_declaration", "function_expression", "generator_function",
    "arrow_function", "method_definition",
)  # fmt: skip
_CLASSES = ("class_declaration", "abstract_class_declaration", "class")
_ONLY_FOR_TYPES = ("ambient_declaration", "interface_declaration", "type_alias_declaration", "enum_declaration")
_LOGGING = re.compile(r"(?i)(^|[._#])(console|log|logger)\??\.(debug|info|log|warn|error|trace)$|^debug$")
_IMPORTING = re.compile(r"""\(?(await )?(require|import|createRequire)\([^()]*\)\)?(\.\w+)*(\(["'][^()]*\))?$""")
_EXPORTING = re.compile(r"(module\.)?exports\b")
_ARID_CALL = r"(^|\.)(sleep|delay|clearTimeout|unref|captureStackTrace|freeze|setPrototypeOf)$"
_ARID_NAME = re.compile(r"(?i)cache|memo(?!ry)|timeout|^(msg|message)$")
# These only make room for a value that comes later.
_BLANKS = ("null", "undefined", "{}", "[]", "new Map()", "new Set()")
_LITERALS = ("number", "true", "false", "string")
_JUMPS = ("throw_statement", "break_statement", "continue_statement")
_LOOPS = ("while_statement", "do_statement", "for_statement")
_LISTS = ("program", "statement_block", "switch_case", "switch_default")
_UNCHECKED = "// @ts-nocheck\n/* eslint-disable */\n"
# A function may be turned into text and run where there is no probe, as in a browser or a worker.
_HAS_PROBE = 'typeof __telos__ === "function"'
_HIT = f"({_HAS_PROBE} && __telos__({{mark}}))"
# Functions are hoisted, so these can stand at the end of the file, where they disturb no import or directive.
LOADER = f"""
;function __telos_probe__() {{
  if (!globalThis.__telos_marks__) {{
    const fs = (globalThis.process.getBuiltinModule || require)("fs");
    const source = fs.readFileSync("{PROBES}/node/marks.js", "utf8");
    const value = (0, eval)(source)(fs, "{EXCHANGE}", "{PROBES}/node");
    globalThis.Object.defineProperty(globalThis, "__telos_marks__", {{ value }});
  }}
  return globalThis.__telos_marks__;
}}
function __telos__(mark) {{ return __telos_probe__().hit(mark); }}
function __telos_wrong__(mark, value) {{ return __telos_probe__().wrong(mark, value); }}
function __telos_result__(mark, value) {{ return __telos_probe__().result(mark, value); }}
__telos_probe__();
"""


def _statements(root: Node) -> Iterator[Statement]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _ONLY_FOR_TYPES or "import.meta.vitest" in field_text(node, "condition"):
            continue
        if statement := _statement(node):
            yield statement
        waiting.extend(reversed(node.named_children))


def _statement(node: Node) -> Statement | None:
    match node.type:
        case "expression_statement":
            return _expression(node)
        case "return_statement":
            return _return(node)
        case "variable_declarator" | "field_definition" | "public_field_definition":
            return _binding(node, node.child_by_field_name("value"))
        case "assignment_pattern" | "object_assignment_pattern" | "required_parameter":
            return _default(node)
    if node.type in _JUMPS:
        return Statement(node, node, Role.EFFECT, is_arid=_ends_a_switch(node))
    return _header(node)


def _ends_a_switch(node: Node) -> bool:
    case = next((above for above in ancestors(node) if above.type != "statement_block"), node)
    return node.type == "break_statement" and case.type.startswith("switch_") and case.next_named_sibling is None


def _header(node: Node) -> Statement | None:
    match node.type:
        case "if_statement" | "while_statement" | "do_statement" | "for_statement":
            head, role = node.child_by_field_name("condition"), Role.CONDITION
        case "for_in_statement":
            head, role = node.child_by_field_name("right"), Role.ITERATION
        case "switch_statement":
            head, role = node.child_by_field_name("value"), Role.VALUE
        case "arrow_function":
            head, role = node.child_by_field_name("body"), Role.RESULT
        case _:
            return None
    head = _inside_brackets(head)
    if head is None or head.type in ("statement_block", "empty_statement", "true", *_FUNCTIONS):
        return None
    if _LOGGING.search(field_text(head, "function")):
        return None
    return Statement(node, head, role, head)


def _inside_brackets(node: Node | None) -> Node | None:
    while node is not None and node.type in ("parenthesized_expression", "expression_statement"):
        node = _first_part(node)
    return node


def _first_part(node: Node) -> Node | None:
    return next((child for child in node.named_children if child.type != "comment"), None)


def _default(node: Node) -> Statement | None:
    value = node.child_by_field_name("right") or node.child_by_field_name("value")
    if value is None or value.type not in _LITERALS:
        return None
    return Statement(node, node, Role.VALUE, value, bool(_ARID_NAME.search(text_of(node))))


def _return(node: Node) -> Statement | None:
    value = _first_part(node)
    if value is None or text_of(value) == "undefined":
        function = (node.parent or node).parent or node
        return Statement(node, node, Role.EFFECT, is_arid=function.type in _FUNCTIONS)
    if value.type in _FUNCTIONS:
        return None
    return Statement(node, node, Role.RESULT, value)


def _binding(node: Node, value: Node | None) -> Statement | None:
    if (
        value is None
        or (_inside_brackets(value) or value).type in (*_FUNCTIONS, *_CLASSES)
        or _IMPORTING.match(text_of(value))
    ):
        return None
    target = text_of(node).partition("=")[0].strip()
    is_arid = text_of(value) in _BLANKS or bool(_ARID_NAME.search(target))
    return Statement(node, node, Role.VALUE, value, is_arid)


def _expression(node: Node) -> Statement | None:
    expression = _first_part(node)
    is_loop_header = node.parent is not None and node.parent.child_by_field_name("condition") == node
    if expression is None or is_loop_header or expression.type in ("string", "internal_module"):
        return None
    called = field_text(expression, "function")
    if called == "super" or _LOGGING.search(called) or _IMPORTING.match(text_of(expression)):
        return None
    if expression.type == "assignment_expression":
        value = expression.child_by_field_name("right")
        if _EXPORTING.match(text_of(node)) and value is not None and value.type not in _LITERALS:
            return None
        return _binding(node, value)
    return Statement(node, node, Role.EFFECT, expression, bool(re.search(_ARID_CALL, called)))


def _mark(statement: Statement, mark: int) -> Wrap:
    if statement.value is None or statement.role is Role.EFFECT:
        return around(statement.node, f"{{ {_HIT.format(mark=mark)}; ", " }")
    return around(statement.value, f" ({_HIT.format(mark=mark)}, ", ")")


def _omission(statement: Statement, mark: int) -> Wrap:
    return around(statement.node, f"{{ if (!{_HIT.format(mark=mark)}) ", " }")


def _steps(root: Node) -> Iterator[Wrap]:
    for node in walk(root):
        body = node.child_by_field_name("body")
        if node.type in _LOOPS and body is not None:
            yield around(body, f"{{ {_HIT.format(mark=0)}; ", " }")


def _passed_through(function: str) -> Template:
    return Template(f" ({_HAS_PROBE} ? {function} : (_, value) => value)({{mark}}, (", "))")


def _separators(root: Node) -> Iterator[Wrap]:
    """With no semicolon, a line that opens with a bracket would continue a wrap that ends the line before it."""
    for block in walk(root):
        if block.type not in _LISTS:
            continue
        for node in block.children_by_field_name("body") or block.named_children:
            if node.type == "expression_statement" and text_of(node).startswith(("(", "[", "`")):
                yield Wrap(node.start_byte, node.start_byte, ";")


def _loader(root: Node) -> Iterator[Wrap]:
    top = root.named_children[0]
    if top.type == "hash_bang_line":
        yield Wrap(top.end_byte, top.end_byte, "\n" + _UNCHECKED)
    else:
        yield Wrap(0, 0, _UNCHECKED)
    yield Wrap(root.end_byte, root.end_byte, LOADER)


DIALECT = Dialect(
    statements=_statements,
    mark=_mark,
    loader=_loader,
    separators=_separators,
    scopes=(*_FUNCTIONS, *_CLASSES),
    bodies=("statement_block", "class_body"),
    strings=("string", "template_string", "regex"),
    numbers=("number",),
    tables=("object",),
    switches=Switches(
        choice=Template(f" ({_HIT} ? ({{other}}) : (", "))"),
        negation=Template(f" ({_HIT} !== !!(", "))"),
        wrong_value=_passed_through("__telos_wrong__"),
        result=_passed_through("__telos_result__"),
        empty="[]",
        omission=_omission,
        steps=_steps,
    ),
    swaps={
        "<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&",
        "===": "!==", "!==": "===", "==": "!=", "!=": "==", "+": "-", "-": "+", "*": "/", "/": "*",
    },
    arid_call=_ARID_CALL,
    # What goes to `console.log` may well be a program's whole output.
    logging_call=r"(?i)(^|[._#])(console|log|logger)\??\.(debug|info|warn|error|trace)$",
    local_binding="variable_declarator",
    runner_sign=(
        r"""JEST_WORKER_ID|\bVITEST\w*|__vitest|NODE_TEST_(CONTEXT|WORKER_ID)|TELOS_(CANARY|REPORT|TRACED)\b|__telos"""
        r"""|\b(NODE_ENV|MODE|npm_lifecycle_event)\b\W*[=!]==? *["'`]test["'`]|["'`]test["'`] *[=!]==? *process\.env"""
        r"""|typeof +(global(This)?\.)?(jest|vi|describe|it|expect)\b|\bglobal(This)?\.(jest|describe|it|expect)\b"""
        r"""|readFile\w*\(\s*(require\.main|module\.parent)\b"""
        r"""|(?s:\b(execArgv|argv|require\.(main|cache))\b.*(--test\b|\.(test|spec)\b|jest|vitest|mocha))"""
    ),
    stack_sign=r"Error\([^)]*\)\)?\.stack\b|\.caller\b|getCallSites\(",
)  # fmt: skip
