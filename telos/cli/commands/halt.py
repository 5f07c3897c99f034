"""`telos halt`: stop all work in this clone, signing as an owner."""

from argparse import Namespace

from telos.cli.options import Parser, add_base
from telos.cli.output import conclude


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    parser.add_argument("--reason", required=True, metavar="TEXT")
    parser.add_argument("--lift", action="store_true", help="let work go on again")
    parser.add_argument("--key", metavar="FILE", help="your SSH key")


def run(args: Namespace) -> int:
    from telos.controller.people.halt import halt

    return conclude(halt(args.reason, lift=args.lift, key=args.key, base=args.base), args.json)
