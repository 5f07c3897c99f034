"""The text that traces and alters Go's statements. It calls `probe/marks.go`, and must compile whatever the types."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from telos.languages.dialect import Role, Statement, Switches, Template, Wrap, around
from telos.languages.syntax import ancestors, field_text, text_of, walk

FUNCTIONS = ("function_declaration", "method_declaration", "func_literal")
CHOOSING = ("expression_switch_statement", "type_switch_statement", "select_statement")
_DECLARING = (
    "parameter_declaration", "variadic_parameter_declaration", "var_spec", "const_spec", "type_spec", "type_alias",
)  # fmt: skip
_SIMPLE = (
    "expression_statement", "assignment_statement", "inc_statement", "dec_statement", "send_statement", "go_statement",
    "defer_statement", "break_statement", "continue_statement",
)  # fmt: skip
_HIT = "telosHit({mark})"


def _hit(mark: int) -> str:
    return _HIT.format(mark=mark)


def traced(statement: Statement, mark: int) -> Wrap:
    """A condition is compared with `true`, which gives a plain truth whatever its own type is."""
    if statement.role is Role.CONDITION:
        return around(statement.head, f" ({_hit(mark)} && false || true == (", "))")
    if statement.node.parent and statement.node.parent.type == "source_file":
        return around(statement.node, "", f"; func init() {{ {_hit(mark)} }}")
    # `continue` needs a label to stand next to its loop, so the mark goes before both.
    # Any other label is for a `goto`, which must not jump past the mark.
    outermost = statement.node
    if outermost.type in ("for_statement", *CHOOSING):
        while outermost.parent and outermost.parent.type == "labeled_statement":
            outermost = outermost.parent
    return around(outermost, f"{_hit(mark)}; ")


def _result_types(values: Node) -> list[str]:
    """What a `return` gives, as its function declares it. It is empty where a local name hides one of those types."""
    function = next((above for above in ancestors(values) if above.type in FUNCTIONS), None)
    results = function and function.child_by_field_name("result")
    if values.parent is None or values.parent.type != "return_statement" or not (function and results):
        return []
    if re.search(r"\brecover\(", text_of(values)) or not _local_names(function).isdisjoint(_words(results)):
        return []
    return _declared_types(results)


def _declared_types(results: Node) -> list[str]:
    if results.type != "parameter_list":
        return [text_of(results)]
    declared = (each for each in results.named_children if each.type == "parameter_declaration")
    return [field_text(each, "type") for each in declared for _ in each.children_by_field_name("name") or [each]]


def _words(types: Node) -> set[str]:
    declared = {
        name for node in walk(types) for name in node.children_by_field_name("name") if name.type == "identifier"
    }
    return {text_of(node) for node in walk(types) if "identifier" in node.type and node not in declared}


def _local_names(function: Node) -> set[str]:
    names: set[str] = set()
    for node in walk(function):
        if node.type in _DECLARING:
            names.update(map(text_of, node.children_by_field_name("name")))
        elif ":=" in (child.type for child in node.children):
            names.update(re.findall(r"\w+", field_text(node, "left") or field_text(node, "alias")))
    return names


def _on_copies(targets: list[str], call: str) -> str:
    """Has the probe alter these. It is given copies, so that the originals need no address and stay off the heap."""
    copies = [f"telosCopy{number}" for number in range(len(targets))]
    pointers = ", ".join(f"&{copy}" for copy in copies)
    left, right = ", ".join(targets), ", ".join(copies)
    return f"{right} := {left}; {call}{pointers}); {left} = {right}"


def _returning(values: Node, condition: str, call: str) -> Wrap | None:
    """The values pass through a function whose results have the declared types, which gives `nil` and `0` a type."""
    types = _result_types(values)
    if not types:
        return None
    names = [f"telos{number}" for number in range(len(types))]
    declared = ", ".join(f"{name} {kind}" for name, kind in zip(names, types, strict=True))
    opening = f" func() ({declared}) {{ {', '.join(names)} = "
    return around(values, opening, f"; if {condition} {{ {_on_copies(names, call)} }}; return }}()")


def _wrong_value(values: Node, mark: int) -> Wrap | None:
    statement = values.parent
    assert statement
    if statement.type == "return_statement":
        return _returning(values, _hit(mark), "telosWrong(")
    left = statement.child_by_field_name("left")
    targets = statement.children_by_field_name("name")
    if left:
        targets = left.named_children
    else:
        statement = next(above for above in ancestors(statement) if above.type == "var_declaration")
    names = [text_of(target) for target in targets if target.type != "comment" and text_of(target) != "_"]
    if not names:
        return None
    return around(statement, "", f"; if {_hit(mark)} {{ {_on_copies(names, 'telosWrong(')} }}")


def _result(values: Node, mark: int) -> Wrap | None:
    return _returning(values, f"telosWants({mark})", f"telosResult({mark}, ")


def _choice(expression: Node, mark: int, other: str) -> Wrap | None:
    """Only a truth can be chosen without naming its type."""
    is_a_condition = expression.type != "expression_list"
    if is_a_condition or _result_types(expression) == ["bool"]:
        return around(expression, f" ({_hit(mark)} && true == ({other}) || !{_hit(mark)} && true == (", "))")
    return None


def _omission(statement: Statement, mark: int) -> Wrap | None:
    """A function that has results must still end with a statement that never ends."""
    node = statement.node
    if node.parent is None or node.parent.type == "labeled_statement":
        return None
    can_end = node.type in _SIMPLE and not text_of(node).startswith("panic(")
    if node.type == "for_statement":
        can_end = node.named_children[0].type == "range_clause"
    elif not can_end and node.type in ("return_statement", "expression_statement"):
        function = next(above for above in ancestors(node) if above.type in FUNCTIONS)
        can_end = function.child_by_field_name("result") is None or _is_followed(node, function)
    if can_end:
        return around(node, f"if !{_hit(mark)} {{ ", " }")
    return None


def _is_followed(node: Node, function: Node) -> bool:
    """Whether it lies in a statement of the function's body that is not the last."""
    body = function.child_by_field_name("body")
    assert body
    listed = next((child for child in body.named_children if child.type == "statement_list"), body)
    statements = [each for each in listed.named_children if each.type not in ("comment", "empty_statement")]
    return node.end_byte <= statements[-1].start_byte


def _steps(root: Node) -> Iterator[Wrap]:
    for node in walk(root):
        body = node.child_by_field_name("body")
        if node.type == "for_statement" and body is not None:
            yield Wrap(body.start_byte + 1, body.start_byte + 1, f"{_hit(0)}; ")


SWITCHES = Switches(
    choice=_choice,
    negation=Template(f" ({_HIT} != (true == (", ")))"),
    wrong_value=_wrong_value,
    result=_result,
    empty="",
    omission=_omission,
    steps=_steps,
    puts_back=False,
)
