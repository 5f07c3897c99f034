"""What a language must say about its statements, so that telos can trace and alter them.

A language's `dialect.py` fills in a `Dialect`. telos only ever inserts text, so the code's own text stays as it is.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from tree_sitter import Node

from .language import NOTHING


class Role(Enum):
    # It decides which way the code goes.
    CONDITION = auto()
    # It gives a loop its items.
    ITERATION = auto()
    # It says which errors are caught.
    HANDLER = auto()
    # It is what a function returns.
    RESULT = auto()
    # It gives a name its value.
    VALUE = auto()
    # It is there for what it does: a call, a store, a raise or a jump.
    EFFECT = auto()


@dataclass(frozen=True)
class Statement:
    """Of a statement with a body, only its `head` is its own. `value` is the expression that can be replaced."""

    node: Node
    head: Node
    role: Role
    value: Node | None = None
    # Nobody would test it, as with a cache, a timeout or a repr. It counts only where no test runs it.
    is_arid: bool = False
    # Code that counts as part of it although it lies outside its head, such as the values of the `case` that it opens.
    lead: Node | None = None

    @property
    def line(self) -> int:
        return self.head.start_point.row + 1

    @property
    def last_line(self) -> int:
        return self.head.end_point.row + 1


class Wrap(NamedTuple):
    """Text for either side of some bytes of a file."""

    start: int
    end: int
    before: str
    after: str = ""


def around(node: Node, before: str, after: str = "") -> Wrap:
    """A statement with no semicolon takes in the comment that follows it, and the wrap must end before that."""
    last = node
    while code := [child for child in last.children if child.type != "comment" and child.end_byte > child.start_byte]:
        if "string" in last.type:
            break
        last = code[-1]
    return Wrap(node.start_byte, last.end_byte, before, after)


@dataclass(frozen=True)
class Template:
    """Text for either side of an expression. `{mark}` is its statement's number, and `{other}` takes its place."""

    before: str
    after: str

    def __call__(self, expression: Node, mark: int, other: str = "") -> Wrap:
        return around(expression, *(side.format(mark=mark, other=other) for side in (self.before, self.after)))


@dataclass(frozen=True)
class Switches:
    """How a language puts an alteration behind a switch. Each gives nothing where that cannot be written."""

    # Puts other text in the place of an expression.
    choice: Callable[[Node, int, str], Wrap | None]
    negation: Callable[[Node, int], Wrap]
    wrong_value: Callable[[Node, int], Wrap | None]
    # It reports what a function returns, and makes one given result wrong.
    result: Callable[[Node, int], Wrap | None]
    # An expression with no items.
    empty: str
    # Leaves a statement out.
    omission: Callable[[Statement, int], Wrap | None]
    # Counts the turns of every loop in a file.
    steps: Callable[[Node], Iterable[Wrap]]
    # Where types are checked, an old expression may not compile among the new code.
    puts_back: bool = True


@dataclass(frozen=True)
class Dialect:
    """Each set of node types holds the names that the language's grammar gives them."""

    # The statements of code, in the order of the source: no imports, types, logging or docs.
    statements: Callable[[Node], Iterator[Statement]]
    # Reports that a statement runs, given its number.
    mark: Callable[[Statement, int], Wrap]
    # Loads the probe that takes the marks, given a file's root.
    loader: Callable[[Node], Iterable[Wrap]]
    # The functions and the classes.
    scopes: tuple[str, ...]
    # The bodies whose statements stand for themselves.
    bodies: tuple[str, ...]
    strings: tuple[str, ...]
    numbers: tuple[str, ...]
    # The literals that map keys to values.
    tables: tuple[str, ...] = ()
    # The texts of the new files that hold the probe, given the roots of the files that call it. Both go by path.
    probe_files: Callable[[Mapping[str, Node]], dict[str, str]] | None = None
    # Keeps apart the statements that wraps could join, given a file's root.
    separators: Callable[[Node], Iterable[Wrap]] | None = None
    # With none, statements are traced and never altered.
    switches: Switches | None = None
    # Each operator with the one that alters it, the most telling first.
    swaps: Mapping[str, str] = field(default_factory=dict)
    # Calls inside which nothing is altered.
    arid_call: str = NOTHING
    # The functions that log, and the kinds of statement that make a variable of a function's own.
    logging_call: str = NOTHING
    local_binding: str = NOTHING
    # Code that asks whether a test runner is present, and code that looks at its callers.
    runner_sign: str = NOTHING
    stack_sign: str = NOTHING
    # A test that has this measures the code's own cost, to which the marks add.
    measuring_sign: str = NOTHING
