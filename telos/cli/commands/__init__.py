"""One module for each `telos NAME`. To add a command, write its module and add a line to `SUMMARIES`.

A module imports the controller and other heavy packages inside `run`, so that its `--help` stays quick.
"""

from argparse import Namespace
from importlib import import_module
from typing import Protocol, cast

from telos.cli.options import Parser

# `telos --help` lists the commands in this order.
SUMMARIES = {
    "check": "judge this branch, with no set-up, no key and nothing written",
    "hook": "send an agent back when it tries to finish with a blocked change",
    "demo": "build an example with scripted seats, then see a cheat blocked",
    "init": "make this machine's keys and write telos.toml",
    "doctor": "check the keys, the seats, the sandbox and the tests",
    "propose": "plan and review a change, and stop at the decision",
    "build": "plan, review and build a change, onto a new branch",
    "certify": "judge this branch's commits, and commit the evidence on top",
    "verify": "check a branch's evidence and run its tests, as CI does",
    "status": "show the runs, the holds and what awaits a person",
    "approve": "approve requests, signing with your SSH key",
    "reject": "reject requests, signing with your SSH key",
    "task": "take work from a run, as an outside agent",
    "work": "keep claiming and building what a seat may do",
    "merge": "verify a branch's merge into the base, and move the base to it",
    "halt": "stop all work in this clone, signing as an owner",
    "mcp": "serve telos and its seats as tools, over standard input and output",
    "forge": "build a product from a short spec; alone, list the patterns",
    "export": "write a run as a bundle that anyone can replay",
    "replay": "derive a bundle's every record again, with no key and no model",
    "report": "write a run, or all runs, as one HTML page",
    "prune": "remove merged runs from the checkout, and their transcripts",
    "signer": "change who may sign",
}


class Command(Protocol):
    """The module of a command."""

    def add_arguments(self, parser: Parser) -> None:
        """Adds the command's arguments. `--json` is there already."""

    def run(self, args: Namespace) -> int:
        """Does the work, prints the outcome, and returns the exit status."""


def load(name: str) -> Command:
    return cast(Command, import_module(f"{__package__}.{name}"))
