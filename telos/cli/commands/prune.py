"""`telos prune`: remove merged runs from the checkout, and their transcripts."""

from argparse import Namespace

from telos.cli.options import Parser, add_base
from telos.cli.output import conclude


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    parser.add_argument("--older-than", type=float, default=0, metavar="DAYS", help="keep the runs younger than this")


def run(args: Namespace) -> int:
    from telos.controller.history.prune import prune

    return conclude(prune(base=args.base, older_than=args.older_than), args.json)
