"""The parser's class, and the options that several commands share."""

import argparse
from typing import NoReturn

from telos.gate.codes import Code
from telos.gate.errors import Invalid

EXIT_STATUSES = "exit status: 0 ready, 1 blocked, 2 wrong usage or an invalid file, 3 unknown"
JSON_HELP = "print one JSON object, whatever the outcome"


class Parser(argparse.ArgumentParser):
    """Raises a usage error instead of exiting, so that `--json` can report it."""

    def error(self, message: str) -> NoReturn:
        raise Invalid(Code.USAGE, self.prog, [message], f"see `{self.prog} --help`")


def add_command(subparsers: "argparse._SubParsersAction[Parser]", name: str, summary: str) -> Parser:
    """Adds a command, or an action of one. Each takes `--json`."""
    description = summary[0].upper() + summary[1:] + "."
    parser = subparsers.add_parser(name, help=summary, description=description, epilog=EXIT_STATUSES)
    parser.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help=JSON_HELP)
    return parser


def add_base(parser: Parser) -> None:
    summary = "the branch to merge into (default: the pull request's target, else the default branch)"
    parser.add_argument("--base", metavar="REF", help=summary)


def add_fresh(parser: Parser) -> None:
    parser.add_argument("--fresh", action="store_true", help="run the tests even if nothing has changed since they ran")


def add_executor(parser: Parser) -> None:
    summary = "run the tests on this Dask scheduler's workers (tls://HOST:PORT)"
    parser.add_argument("--executor", metavar="ADDRESS", help=summary)


def add_host_port(parser: Parser) -> None:
    summary = "a port of this machine that a setup or a worker may reach; repeat it for more"
    parser.add_argument(
        "--host-port", dest="host_ports", type=int, action="append", default=[], metavar="N", help=summary
    )
