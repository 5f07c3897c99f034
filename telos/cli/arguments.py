"""The command line's grammar. Only the named command's module is imported, so `telos --help` is instant."""

from collections.abc import Sequence

from . import commands
from .options import EXIT_STATUSES, JSON_HELP, Parser, add_command


def parser(argv: Sequence[str]) -> Parser:
    """A parser that lists every command, and knows the arguments of the one that `argv` names."""
    description = "Is this change ready to merge? A gate for code that AI agents write."
    top = Parser(prog="telos", description=description, epilog=EXIT_STATUSES)
    top.add_argument("--version", action="store_true", help="print the version")
    top.add_argument("--json", action="store_true", help=JSON_HELP)
    subparsers = top.add_subparsers(dest="command", metavar="COMMAND")
    # No option before the command takes a value, so the first plain word is the command.
    named = next((word for word in argv if not word.startswith("-")), None)
    for name, summary in commands.SUMMARIES.items():
        command = add_command(subparsers, name, summary)
        if name == named:
            commands.load(name).add_arguments(command)
    return top
