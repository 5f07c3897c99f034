"""`telos status`: show the runs, the holds and what awaits a person."""

from argparse import Namespace

from telos.cli.options import Parser
from telos.cli.output import print_json, say


def add_arguments(parser: Parser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN")
    parser.add_argument("--standing", action="store_true", help="show each seat's record")


def run(args: Namespace) -> int:
    from telos.cli.views import status_lines
    from telos.controller.history.status import status

    found = status(run=args.run, standing=args.standing)
    if args.json:
        print_json(found)
    else:
        say(status_lines(found, in_full=bool(args.run)))
    return 0
