"""What every backend takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from telos.gate.policy import Seat
from telos.merkle_dag.hashing import Shape


class Question(Shape, frozen=True):
    """One fresh call. `shared` comes first in the prompt and is the same for many calls, so it can be cached."""

    role: str
    shared: str
    own: str
    schema: dict[str, Any]

    @property
    def prompt(self) -> str:
        return f"{self.shared}\n\n{self.own}"


class Reply(Shape, frozen=True):
    """A complete answer. `text` is the model's JSON as it came, not yet checked against the schema."""

    model: str
    response_id: str
    text: str
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Line:
    """A seat, and how to reach it. `base_files` gives a folder that holds the base's files."""

    name: str
    seat: Seat
    base_files: Callable[[], Path]


class NoAnswer(Exception):
    """The call gave nothing usable. `wait` is the least pause before asking again, or None if that cannot help."""

    # Whether the server or the network is struggling, so that each pause should be longer than the last.
    backs_off = False
    # The tokens that the server says it read and wrote all the same.
    used = (0, 0)

    def __init__(self, cause: str, remedy: str, wait: float | None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.wait = wait
