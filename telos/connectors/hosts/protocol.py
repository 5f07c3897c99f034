"""What telos asks of a code host. Each call raises `HostFault` where the host cannot tell."""

import os
from dataclasses import dataclass
from typing import Protocol

from telos.gate.codes import Code
from telos.gate.errors import Invalid

# The comment that telos keeps up to date starts with this.
MARKER = "<!-- telos -->"
OVERTAKEN = "the branch was pushed again, and the newer job writes it"


@dataclass(frozen=True)
class Review:
    """A person's standing word: an approval of `commit`, or a request for changes."""

    login: str
    approves: bool
    commit: str = ""


class Host(Protocol):
    name: str
    # The branch that the change is for, the commit of it to judge against if that is fixed, and the change's commit.
    target: str
    base: str
    head: str
    # The header with which git fetches from the host, and the only address to which it is sent.
    git_login: tuple[str, str]

    def reviews(self) -> list[Review]:
        """The last of each person who is neither the author nor a bot, oldest first."""

    def can_write(self, login: str) -> bool: ...

    def is_among(self, login: str, owner: str) -> bool:
        """Whether an owner in CODEOWNERS, without its `@`, is that person or a team of theirs."""

    def link(self, path: str, line: int, last_line: int) -> str: ...

    def comment(self, text: str) -> None:
        """Writes telos's one comment, or brings it up to date. A job that a later push has overtaken writes none."""


def variable(name: str) -> str:
    if not os.environ.get(name):
        raise Invalid(Code.USAGE, "--pull-request", [f"{name} is not set"], "run it in a pull request's CI job")
    return os.environ[name]
