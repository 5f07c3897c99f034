"""Python's statements, and the text that traces and alters them. `probe/telos_marks.py` defines what it calls."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from telos.languages.dialect import Dialect, Role, Statement, Switches, Template, Wrap, around
from telos.languages.marks import EXCHANGE, PROBES
from telos.languages.syntax import ancestors, field_text, text_of, walk

_LOGGING = re.compile(
    r"(?i)(^|[._])(log|logger|logging|getLogger\(.*\))\.(debug|info|warn|warning|error|exception|critical|log|trace)$"
)
_DECLARING = re.compile(r"(^|\.)(getLogger|get_logger|TypeVar|TypeVarTuple|ParamSpec|NewType|TypedDict|NamedTuple)$")
_ARID_CALL = r"(?i)(^|\.)(sleep|settimeout|gc\.collect|cache_clear|flush|detach|(stream|file|fp|f)\.close)$"
_ARID_NAME = re.compile(r"(?i)cache|memo(?!ry)|timeout|(^|_)(msg|message)$")
_ARID_FUNCTIONS = ("__repr__", "__hash__", "__del__", "__dir__", "__sizeof__")
_METADATA = re.compile(r"__(all|slots|version|author|doc|license|copyright|email|match_args|lazy|tracebackhide)\w*__")
_ONLY_FOR_TYPES = re.compile(r"(\w+\.)?TYPE_CHECKING")
_ENTRY_POINT = re.compile(r"""__name__ == ["']__main__["']""")
# These only make room for a value that comes later.
_BLANKS = ("None", "{}", "[]", "set()", "dict()", "frozenset()", "object()")
_LITERALS = ("integer", "float", "true", "false", "string")
_JUMPS = ("raise_statement", "break_statement", "continue_statement", "delete_statement")
_LOADER = (
    'hasattr(__import__("builtins"), "__telos__") or exec(__import__("pathlib")'
    f'.Path("{PROBES}/python/telos_marks.py").read_text() + "install(\'{EXCHANGE}\')", {{}})\n'
)


def _statements(root: Node) -> Iterator[Statement]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type == "if_statement" and _ONLY_FOR_TYPES.fullmatch(field_text(node, "condition")):
            waiting.extend(reversed(node.children_by_field_name("alternative")))
            continue
        if statement := _statement(node):
            yield statement
        if node.type != "expression_statement":
            waiting.extend(reversed(node.named_children))


def _statement(node: Node) -> Statement | None:
    match node.type:
        case "expression_statement":
            return _expression(node)
        case "return_statement":
            return _return(node)
        case "type_alias_statement" if not text_of(node).startswith("type "):
            # The grammar takes `type(x).name = 1` for one.
            return _simple(node, Role.EFFECT, None)
        case "assert_statement":
            return Statement(node, node, Role.EFFECT, is_arid=True)
        case "default_parameter" | "typed_default_parameter":
            return _default(node)
    if node.type in _JUMPS:
        return _simple(node, Role.EFFECT, None)
    return _header(node)


def _header(node: Node) -> Statement | None:
    match node.type:
        case "if_statement" | "elif_clause" | "while_statement":
            head, role = node.child_by_field_name("condition"), Role.CONDITION
        case "for_statement":
            head, role = node.child_by_field_name("right"), Role.ITERATION
        case "match_statement":
            head, role = node.child_by_field_name("subject"), Role.VALUE
        case "except_clause":
            head, role = _without_alias(node.named_children[0]), Role.HANDLER
        case "with_item":
            head, role = _without_alias(node.named_children[0]), Role.EFFECT
        case _:
            return None
    if head is None or head.type in ("block", "comment", "true") or _is_list_of_items(node, head):
        return None
    if role is Role.EFFECT or _ENTRY_POINT.fullmatch(text_of(head)):
        return Statement(node, head, role, head, is_arid=True)
    return Statement(node, head, role, head, _is_in_arid_function(node))


def _is_list_of_items(node: Node, head: Node) -> bool:
    """The grammar reads `with (a as b):` and `except A, B:` as single expressions, which they are not."""
    if any(part.type == "as_pattern" for part in walk(head)):
        return True
    if node.type == "with_item":
        return head.type in ("parenthesized_expression", "tuple")
    return node.type == "except_clause" and any(child.type == "," for child in node.children)


def _without_alias(node: Node) -> Node:
    if node.type == "as_pattern":
        return node.named_children[0]
    return node


def _default(node: Node) -> Statement | None:
    value = node.child_by_field_name("value")
    function = next(above for above in ancestors(node) if above.type in ("function_definition", "lambda"))
    is_stub = field_text(function, "body").endswith("...")
    if value is None or value.type not in _LITERALS or function.type == "lambda" or is_stub:
        return None
    return Statement(node, node, Role.VALUE, value, bool(_ARID_NAME.search(field_text(node, "name"))))


def _return(node: Node) -> Statement:
    values = [child for child in node.named_children if child.type != "comment"]
    if values and values[0].type != "none":
        return _simple(node, Role.RESULT, values[0], is_arid=text_of(values[0]) == "NotImplemented")
    # Leaving out a function's last `return` changes nothing.
    following = (above.next_named_sibling for above in (node, *_blocks_around(node)))
    is_last = all(sibling is None or sibling.type.endswith(("clause", "comment")) for sibling in following)
    is_in_loop = any(above.type in ("for_statement", "while_statement") for above in _blocks_around(node))
    return _simple(node, Role.EFFECT, None, is_arid=is_last and not is_in_loop)


def _blocks_around(node: Node) -> Iterator[Node]:
    for above in ancestors(node):
        if above.type == "function_definition":
            return
        yield above


def _expression(node: Node) -> Statement | None:
    expression = node.named_children[0]
    called = field_text(expression, "function")
    if _is_docstring(node) or expression.type == "ellipsis" or _LOGGING.search(called):
        return None
    if expression.type in ("assignment", "augmented_assignment"):
        return _assignment(node, expression)
    value = None
    if expression.type == "call":
        value = expression
    return _simple(node, Role.EFFECT, value, is_arid=bool(re.search(_ARID_CALL, called) or _ARID_NAME.search(called)))


def _is_docstring(node: Node) -> bool:
    while node.type in ("expression_statement", "parenthesized_expression"):
        node = next(child for child in node.named_children if child.type != "comment")
    return node.type in ("string", "concatenated_string")


def _assignment(node: Node, assignment: Node) -> Statement | None:
    target, value = field_text(assignment, "left"), assignment.child_by_field_name("right")
    while value is not None and value.type == "assignment":
        value = value.child_by_field_name("right")
    is_metadata = _METADATA.fullmatch(target) or (target, text_of(value)) == ("TYPE_CHECKING", "False")
    if value is None or is_metadata or _DECLARING.search(field_text(value, "function")):
        return None
    is_named_like_a_type = re.fullmatch(r"_?[A-Z]+[a-z]\w*", target) is not None
    is_alias = is_named_like_a_type and (value.type == "subscript" or field_text(value, "operator") == "|")
    if is_alias or "TypeAlias" in field_text(assignment, "type"):
        return None
    is_arid = text_of(value) in _BLANKS or bool(_ARID_NAME.search(target.partition("[")[0]))
    if assignment.type == "augmented_assignment" or target.endswith("]"):
        return _simple(node, Role.EFFECT, value, is_arid=is_arid)
    return _simple(node, Role.VALUE, value, is_arid=is_arid)


def _simple(node: Node, role: Role, value: Node | None, *, is_arid: bool = False) -> Statement:
    return Statement(node, node, role, value, is_arid or _is_in_arid_function(node))


def _is_in_arid_function(node: Node) -> bool:
    return any(field_text(above, "name") in _ARID_FUNCTIONS for above in ancestors(node))


def _mark(statement: Statement, mark: int) -> Wrap:
    if statement.head.type.endswith("_statement"):
        return around(statement.node, f"__telos__({mark}); ")
    assert statement.value
    if statement.role is Role.CONDITION:
        return around(statement.value, f"(__telos__({mark}) and False or (", "))")
    return around(statement.value, f"(__telos__({mark}), (", "))[1]")


def _starts_its_line(node: Node) -> bool:
    before = node.prev_sibling or (node.parent or node).prev_sibling
    return before is None or before.end_point.row < node.start_point.row


def _omission(statement: Statement, mark: int) -> Wrap | None:
    node = statement.node
    is_followed = node.next_sibling is not None and node.next_sibling.type == ";"
    if is_followed or not _starts_its_line(node):
        return None
    return around(node, f"if not __telos__({mark}): ")


def _steps(root: Node) -> Iterator[Wrap]:
    """A `for` that never ends passes through a `while` or through the altered statement, which counts too."""
    for node in walk(root):
        condition = node.child_by_field_name("condition")
        if node.type == "while_statement" and condition is not None:
            yield around(condition, "__telos__(0) or (", ")")


def _loader(root: Node) -> Iterator[Wrap]:
    """It comes after the docstring and the imports from `__future__`, which must be first."""
    for node in root.named_children:
        if not _is_docstring(node) and node.type not in ("comment", "future_import_statement"):
            yield Wrap(node.start_byte, node.start_byte, _LOADER)
            return


DIALECT = Dialect(
    statements=_statements,
    mark=_mark,
    loader=_loader,
    scopes=("function_definition", "class_definition"),
    bodies=("block",),
    strings=("string",),
    numbers=("integer", "float"),
    tables=("dictionary",),
    switches=Switches(
        choice=Template("(({other}) if __telos__({mark}) else (", "))"),
        negation=Template("(__telos__({mark}) != (not not (", ")))"),
        wrong_value=Template("__telos_wrong__({mark}, (", "))"),
        result=Template("__telos_result__({mark}, (", "))"),
        empty="()",
        omission=_omission,
        steps=_steps,
    ),
    swaps={
        "<": "<=", "<=": "<", ">": ">=", ">=": ">", "and": "or", "or": "and", "==": "!=", "!=": "==",
        "+": "-", "-": "+", "*": "/", "//": "*",
    },
    arid_call=_ARID_CALL,
    logging_call=_LOGGING.pattern,
    local_binding="assignment",
    runner_sign=(
        r"""PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER)|TELOS_(JOB|ROOT)\b|__telos|_called_from_test"""
        r"""|(?s:\b_?(pytest|unittest|nose2?)\b.*\bsys\.(modules|argv)|\bsys\.(modules|argv)\b.*\b_?(pytest|unittest)\b)"""
        r"""|["']_?(pytest|unittest)["'] +(not +)?in\b|["']PYTEST_?["']"""
    ),
    stack_sign=r"\b(inspect\.(stack|currentframe|getouterframes)|_getframe|(extract|format|walk)_stack)\(",
)  # fmt: skip
