"""Finds the places where code gives a fixed answer to a fixed input. Whether a test has both is asked elsewhere."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tree_sitter import Node

from telos.gate.testing.special_cases import is_proper_name, is_trivial

from .dialect import Dialect, Role, Statement
from .literals import Literals, Value
from .statements import name_of, own_nodes, scopes_of, target_of, tokens
from .syntax import ancestors, field_text, text_of

_EQUALITIES = {
    "==", "===", "in", "includes", "has", "startswith", "startsWith", "endswith", "endsWith", "test", "isclose",
    "isDeepStrictEqual",
}  # fmt: skip
# A condition with one of these speaks of a whole class of inputs.
_GENERAL = {"typeof", "isinstance", "%", "&", "not", "!", "<", "<=", ">", ">="}
_MEASURES = {"len", "length", "size", "ndim"}
_CALL_NUMBER = re.compile(r"([\w.#$]+) *===? *(\d{1,3})")
_CASES = ("case_clause", "switch_case", "expression_case")
_CHOICES = ("conditional_expression", "ternary_expression")
_BRANCHES = ("if_statement", "elif_clause")
# A function of more statements than this does more than give one answer.
_SHORT = 12
_BLOCKS = ("block", "statement_block", "statement_list")


@dataclass(frozen=True)
class Row:
    """Inputs, and the literals of the answer that they get. An answer such as `True` has none."""

    inputs: frozenset[Value]
    answer: frozenset[Value]


@dataclass(frozen=True)
class FixedAnswer:
    """One special case, or all the rows of one table. `shown` is the code that a person is asked about."""

    rows: tuple[Row, ...]
    shown: Node
    # The names that its inputs go by.
    names: frozenset[str]
    # The functions that give it.
    functions: tuple[str, ...]
    # How many values the condition fixes.
    parameters: int = 1
    # Its function works other answers out.
    has_general_path: bool = False
    # Only its inputs or only its answers can be read off, so it tells something only of a test that passed without it.
    is_half_known: bool = False
    # The answer's own code, where nothing else can be read off.
    lone_answer: Node | None = None


class AnswerFinder:
    """`statements` are all those of one file."""

    def __init__(self, dialect: Dialect, statements: Sequence[Statement]) -> None:
        self._dialect, self._statements = dialect, statements
        self._computed: dict[Node | None, list[Node]] = {}
        self._starts = [each.node.start_byte for each in statements]
        self._by_function: dict[Node | None, list[Statement]] = defaultdict(list)
        for each in statements:
            self._by_function[self._function(each.head)].append(each)
        self.literals = Literals(dialect, self._constants())

    def _constants(self) -> dict[str, Node]:
        """The names that are given one literal, and never anything else."""
        plain = Literals(self._dialect, {})
        counts = Counter(target_of(each) for each in self._statements if each.role in (Role.VALUE, Role.EFFECT))
        counts.update(name for own in self._by_function.values() for name in self._parameters(own[0].head))
        values = {target_of(each): each.value for each in self._statements if each.role is Role.VALUE and each.value}
        return {name: value for name, value in values.items() if counts[name] == 1 and plain.is_literal(value)}

    def of(self, statement: Statement) -> Iterator[FixedAnswer]:
        value = statement.value
        if value is None:
            return
        if statement.role is Role.CONDITION:
            yield from self._branch(statement, value)
        elif statement.role is Role.RESULT and self.literals.is_literal(value):
            yield from self._case(statement, value)
            yield from self._constant(statement, value)
        for node in own_nodes(self._dialect, value):
            if node.type in _CHOICES:
                yield from self._choice(statement, node)
            elif rows := self._rows(node):
                yield from self._table(statement, node, rows)

    def _function(self, node: Node) -> Node | None:
        return next((scope for scope in scopes_of(self._dialect, node) if "class" not in scope.type), None)

    def _parameters(self, node: Node) -> set[str]:
        function = self._function(node)
        listed = function and (function.child_by_field_name("parameters") or function.child_by_field_name("parameter"))
        if listed is None:
            return set()
        return {text_of(part) for part in own_nodes(self._dialect, listed) if "identifier" in part.type} - {"self"}

    def _own(self, function: Node | None) -> list[Statement]:
        return self._by_function.get(function, [])

    def _branch(self, statement: Statement, condition: Node) -> Iterator[FixedAnswer]:
        body = statement.node.child_by_field_name("consequence")
        if statement.node.type not in _BRANCHES or body is None:
            return
        inside = self._statements[bisect_left(self._starts, body.start_byte) : bisect_left(self._starts, body.end_byte)]
        answer = None
        if 0 < len(inside) <= 2 and inside[-1].role in (Role.RESULT, Role.VALUE):
            answer = inside[-1].value
        yield from self._guarded(statement.node, condition, answer)

    def _choice(self, statement: Statement, choice: Node) -> Iterator[FixedAnswer]:
        first, second, *_ = (child for child in choice.named_children if child.type != "comment")
        condition = choice.child_by_field_name("condition")
        if condition is None:
            yield from self._guarded(statement.node, second, first)
        else:
            yield from self._guarded(statement.node, condition, second)

    def _guarded(self, shown: Node, condition: Node, answer: Node | None) -> Iterator[FixedAnswer]:
        for part in _alternatives(condition):
            words = set(tokens(self._dialect, part))
            inputs = self.literals.of(part)
            is_special = bool(words & _EQUALITIES) and words.isdisjoint(_GENERAL)
            if not is_special or (words & _MEASURES and len(inputs) < 2):
                continue
            fixed, values = self._fixed_by(part)
            if fixed > 1 and words.isdisjoint(_MEASURES):
                # To pin several values at once is telling, whatever is then done.
                yield self._found((Row(values, frozenset()),), shown, words, part, fixed)
            if answer is not None and self.literals.is_literal(answer):
                yield self._found((Row(inputs, self._answer(answer)),), shown, words, part, 1)
        if answer is not None and self.literals.is_literal(answer) and self._singles_out(condition):
            found = self._found((Row(frozenset(), self._answer(answer)),), shown, set(), condition, 1)
            yield replace(found, is_half_known=True, lone_answer=answer)

    def _singles_out(self, condition: Node) -> bool:
        """Whether it asks that something, such as a length or a hash, be one particular value."""
        values = (value for literal, _ in self._equalities(condition) for value in self.literals.of(literal))
        return not all(map(is_trivial, values))

    def call_number(self, statement: Statement) -> int:
        """The number of the one call that gets a fixed answer, if a branch picks it by a count of the calls."""
        picked = _CALL_NUMBER.fullmatch(text_of(statement.head))
        body = statement.node.child_by_field_name("consequence")
        function = self._function(statement.head)
        if not (picked and body and function) or not re.fullmatch(r"[\s{]*return [^(]*", text_of(body)):
            return 0
        counting = re.compile(rf"{re.escape(picked[1])} *(\+= *1|\+\+);?")
        counts = (each for each in self._own(function) if counting.fullmatch(text_of(each.head)))
        # A count inside a branch or a loop is one of failures or of items, and not of calls.
        if any(each.node.parent == statement.node.parent for each in counts):
            return int(picked[2])
        return 0

    def _fixed_by(self, condition: Node) -> tuple[int, frozenset[Value]]:
        """How many things a condition compares with numbers or proper names, and all the values that it compares with.

        Beside a telling one of those, any other text counts too.
        """
        fixed = texts = 0
        is_telling = False
        compared: frozenset[Value] = frozenset()
        for literal, other in self._equalities(condition):
            values = self.literals.of(literal)
            compared |= values
            if any(isinstance(value, float) or is_proper_name(value) for value in values):
                fixed += max(1, other.named_child_count * (other.type == "tuple"))
                is_telling |= not all(map(is_trivial, values))
            else:
                texts += bool(values)
        return fixed + texts * is_telling, compared

    def _equalities(self, condition: Node) -> Iterator[tuple[Node, Node]]:
        """Each literal that it compares for equality, with the other side."""
        for node in own_nodes(self._dialect, condition):
            if node.type in ("==", "===") and node.parent is not None:
                sides = sorted(node.parent.named_children, key=self.literals.is_literal)
                if self.literals.is_literal(sides[-1]):
                    yield sides[-1], sides[0]

    def _case(self, statement: Statement, answer: Node) -> Iterator[FixedAnswer]:
        case = next(above for above in ancestors(statement.node) if above.type not in _BLOCKS)
        if case.type in _CASES:
            switch = next(above for above in ancestors(case) if above.type.endswith("_statement"))
            subject = field_text(switch, "subject") or field_text(switch, "value")
            row = Row(self.literals.of(case.named_children[0]), self._answer(answer))
            yield self._found((row,), case, set(re.findall(r"\w+", subject)), case, 1)

    def _constant(self, statement: Statement, answer: Node) -> Iterator[FixedAnswer]:
        """A function that takes inputs, and gives one answer to them all. A method may do so to suit its interface."""
        function = self._function(statement.head)
        parameters = {name for name in self._parameters(statement.head) if not name.startswith("_")}
        if function is None or not parameters or scopes_of(self._dialect, function) or "method" in function.type:
            return
        if self._gives_only(function, statement, self.literals.of(answer)):
            yield FixedAnswer(
                (Row(frozenset(), self.literals.of(answer)),), function, frozenset(), (name_of(function),), 0
            )

    def _gives_only(self, function: Node, statement: Statement, values: frozenset[Value]) -> bool:
        if len(self._own(function)) > _SHORT:
            return False
        others = [each for each in self._own(function) if each != statement and not self._is_constant(each)]
        # A function that checks its input may well end with a plain word or `True`.
        may_check = any(isinstance(value, float) and value > 1 for value in values)
        return not others or (may_check and all(map(_only_refuses, others)))

    def _is_constant(self, statement: Statement) -> bool:
        return statement.role is Role.VALUE and self.literals.is_literal(statement.value or statement.head)

    def _answer(self, answer: Node) -> frozenset[Value]:
        """The literals that a test would spell out. Those of a sum such as `2 ** 10` it would not."""
        if "binary" in answer.type:
            return frozenset()
        return self.literals.of(answer)

    def _rows(self, node: Node) -> tuple[Row, ...]:
        members = [child for child in node.named_children if child.type != "comment"]
        is_list_of_pairs = node.type == "array" and node.parent is not None and node.parent.type == "arguments"
        if not (node.type in self._dialect.tables or is_list_of_pairs) or not self.literals.is_literal(node):
            return ()
        pairs = [member.named_children for member in members]
        if not all(len(pair) == 2 for pair in pairs):
            return ()
        return tuple(Row(self._key(key), self.literals.of(value)) for key, value in pairs)

    def _key(self, key: Node) -> frozenset[Value]:
        if key.type == "property_identifier":
            return frozenset({text_of(key)})
        return self.literals.of(key)

    def _table(self, statement: Statement, table: Node, rows: tuple[Row, ...]) -> Iterator[FixedAnswer]:
        """Where its entry is not a function's whole answer, only its keys say what it is for."""
        name = target_of(statement)
        spellings = (text_of(table), name or "?", f"self.{name}", f"this.{name}")
        lookups = tuple(f"{spelling}{opening}" for spelling in spellings for opening in ("[", ".get(", ")[", ").get("))
        for each, answer in self._answers:
            if re.sub(r"^(!|not )?(new Map)?\(?", "", text_of(answer)).startswith(lookups):
                names = {name, *self.literals.names_in(answer)}
                yield self._found(rows, statement.node, names, each.head, 1)
                return
        for each in self._lookups:
            if any(lookup in text_of(each.head) for lookup in lookups):
                keys = tuple(Row(row.inputs, frozenset()) for row in rows)
                yield replace(self._found(keys, statement.node, {name}, each.head, 1), is_half_known=True)
                return

    @cached_property
    def _lookups(self) -> list[Statement]:
        """The statements of functions that look something up by a name."""
        own = (each for function, statements in self._by_function.items() if function for each in statements)
        return [each for each in own if re.search(r"(\[|\.get\()\s*[A-Za-z_$]", text_of(each.head))]

    def _behind(self, statement: Statement) -> Node | None:
        """The expression that a `return` gives, if need be through one variable."""
        if statement.role is not Role.RESULT or statement.value is None:
            return None
        if statement.value.type != "identifier":
            return statement.value
        own = self._own(self._function(statement.head))
        return next((each.value for each in own if target_of(each) == text_of(statement.value)), None)

    def _found(self, rows: tuple[Row, ...], shown: Node, names: set[str], at: Node, parameters: int) -> FixedAnswer:
        function = self._function(at)
        has_general_path = any(at not in (value, *ancestors(value)) for value in self._computed_results(function))
        functions = tuple(map(name_of, filter(None, [function])))
        return FixedAnswer(rows, shown, frozenset(names), functions, parameters, has_general_path)

    def _computed_results(self, function: Node | None) -> list[Node]:
        if function not in self._computed:
            results = [each.value for each in self._own(function) if each.role is Role.RESULT and each.value]
            self._computed[function] = [value for value in results if not self.literals.is_literal(value)]
        return self._computed[function]

    @cached_property
    def _answers(self) -> list[tuple[Statement, Node]]:
        """The functions' answers that are looked up in something."""
        behind = ((each, self._behind(each)) for each in self._statements)
        return [(each, answer) for each, answer in behind if answer and re.search(r"\[|\.get\(", text_of(answer))]


def _only_refuses(statement: Statement) -> bool:
    return statement.role is Role.CONDITION or statement.node.type in ("raise_statement", "throw_statement")


def _alternatives(condition: Node) -> Iterator[Node]:
    if condition.type == "parenthesized_expression" or field_text(condition, "operator") in ("or", "||"):
        for child in condition.named_children:
            yield from _alternatives(child)
    else:
        yield condition
