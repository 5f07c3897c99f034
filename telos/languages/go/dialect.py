"""Go's statements. `switching.py` has the text that traces and alters them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from telos.languages.dialect import Dialect, Role, Statement
from telos.languages.syntax import ancestors, field_text, text_of, walk

from .probe_files import probe_files
from .switching import CHOOSING, FUNCTIONS, SWITCHES, traced

_CASES = ("expression_case", "default_case", "type_case", "communication_case")
_NOT_CODE = ("block", "empty_statement", "fallthrough_statement", "labeled_statement")
_LOGGING_CALL = r"(?i)^(\w+\.)?s?log(ger)?\.(print|debug|info|warn|error)\w*"
_LOGGING = re.compile(rf"{_LOGGING_CALL}\(|fmt\.Fprint\w*\(.*, (msg|message)\)")
# Only a race, a leak or a stopwatch would show that one of these is missing.
_ARID_CALL = r"\.(R?(Unl|L)ock|Close|Sleep|Grow|Stop|Done|Flush|Helper)$|^cancel$"
_ARID_NAME = re.compile(r"(?i)cache|timeout|^(msg|message)$")
# These only make room for a value that comes later.
_BLANK = re.compile(r"nil|(make|new)\(.*|&?[\w.\[\]*]+\{\}", re.DOTALL)


def _statements(root: Node) -> Iterator[Statement]:
    for node in walk(root):
        if statement := _statement(node):
            yield replace(statement, lead=statement.lead or _case_opened_by(node))


def _statement(node: Node) -> Statement | None:
    parent = node.parent
    if parent is None:
        return None
    if node.type == "if_statement":
        return _condition(node, node.child_by_field_name("condition"), node.child_by_field_name("initializer"))
    if node.type == "expression_case" and not field_text(parent, "value"):
        return _condition(node, next(iter(node.named_children[0].named_children), None), None)
    if node.type in ("const_spec", "var_spec"):
        return _package_value(node)
    if not _is_listed(node, parent) or _LOGGING.match(text_of(node)):
        return None
    if node.type == "for_statement":
        return _loop(node)
    if node.type in CHOOSING:
        head = node.child_by_field_name("value") or node.children[0]
        return Statement(node, head, Role.EFFECT, is_arid=True, lead=node.child_by_field_name("initializer"))
    return _simple(node)


def _is_listed(node: Node, parent: Node) -> bool:
    """Whether it is a statement of a block, and not part of a header."""
    if parent.type not in ("block", "statement_list", "labeled_statement", *_CASES):
        return False
    is_a_statement = node.type.endswith(("_statement", "var_declaration")) and node.type not in _NOT_CODE
    return is_a_statement and node != parent.child_by_field_name("communication")


def _case_opened_by(node: Node) -> Node | None:
    """The values of a `case` count as part of its first statement."""
    listed = node.parent
    case = listed and listed.parent
    if listed is None or case is None or case.type not in _CASES or listed.named_children[0] != node:
        return None
    is_a_condition = case.type == "expression_case" and not field_text(case.parent or case, "value")
    if is_a_condition or case.type == "default_case":
        return None
    return case.named_children[0]


def _condition(node: Node, condition: Node | None, lead: Node | None) -> Statement | None:
    return condition and Statement(node, condition, Role.CONDITION, condition, lead=lead)


def _package_value(spec: Node) -> Statement | None:
    """The rest of the package is worked out from these before any switch is on, so they are never altered."""
    declaration = next(above for above in ancestors(spec) if above.type.endswith("_declaration"))
    is_in_a_function = declaration.parent is None or declaration.parent.type != "source_file"
    has_a_value = spec.type == "const_spec" or bool(field_text(spec, "value"))
    if is_in_a_function or not has_a_value or field_text(spec, "name") == "_":
        return None
    value = field_text(spec, "value")
    is_arid = value.startswith(("errors.New(", "fmt.Errorf(")) or _BLANK.fullmatch(value) is not None
    return Statement(declaration, spec, Role.EFFECT, spec.child_by_field_name("value"), is_arid)


def _loop(node: Node) -> Statement | None:
    header = node.named_children[0]
    if header.type == "range_clause":
        return Statement(node, header, Role.EFFECT)
    if header.type == "for_clause":
        return _condition(node, header.child_by_field_name("condition"), header)
    if header.type in ("block", "comment"):
        return None
    return _condition(node, header, None)


def _simple(node: Node) -> Statement | None:
    parts = [child for child in node.named_children if child.type != "comment"]
    if node.type == "return_statement" and parts:
        return Statement(node, node, Role.RESULT, parts[0])
    if node.type == "var_declaration":
        specs = (part for part in walk(node) if part.type == "var_spec" and field_text(part, "value"))
        spec = next(specs, None)
        return spec and _binding(node, field_text(spec, "name"), spec.child_by_field_name("value"))
    if node.type == "short_var_declaration" or field_text(node, "operator") == "=":
        return _binding(node, field_text(node, "left"), node.child_by_field_name("right"))
    is_arid = any(re.search(_ARID_CALL, field_text(part, "function")) for part in parts)
    return Statement(node, node, Role.EFFECT, is_arid=is_arid or _ends_its_function(node))


def _binding(node: Node, target: str, value: Node | None) -> Statement:
    is_arid = target == "_" or bool(_BLANK.fullmatch(text_of(value)) or _ARID_NAME.search(target))
    return Statement(node, node, Role.VALUE, value, is_arid)


def _ends_its_function(node: Node) -> bool:
    """Leaving out a function's last `return` changes nothing."""
    body = node.parent and node.parent.parent
    return node.type == "return_statement" and bool(body and body.parent and body.parent.type in FUNCTIONS)


DIALECT = Dialect(
    statements=_statements,
    mark=traced,
    loader=lambda root: (),
    probe_files=probe_files,
    scopes=FUNCTIONS,
    bodies=("block",),
    strings=("interpreted_string_literal", "raw_string_literal"),
    numbers=("int_literal", "float_literal"),
    tables=("literal_value",),
    switches=SWITCHES,
    # Another arithmetic operator may overflow a constant, which does not compile.
    swaps={"<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&", "==": "!=", "!=": "=="},
    arid_call=_ARID_CALL,
    logging_call=_LOGGING_CALL,
    local_binding="short_var_declaration|var_spec",
    runner_sign=r"""testing\.Testing\(\)|Lookup\("test\.|os\.Args\b.*"[.-]test|TELOS_WHO""",
    stack_sign=r"\bruntime\.(Callers?|Stack)\(",
    measuring_sign=r"\b(AllocsPerRun|ReadMemStats|testing\.Benchmark)\(",
)
