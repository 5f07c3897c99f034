"""`telos export`: write a run as a bundle that anyone can replay."""

from argparse import Namespace

from telos.cli.options import Parser, add_base
from telos.cli.output import conclude


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    parser.add_argument("run", metavar="RUN")
    parser.add_argument("--out", required=True, metavar="FILE", help="a file, or a folder that exists")
    parser.add_argument(
        "--format", choices=("bundle", "in-toto"), default="bundle", help="in-toto: a signed DSSE statement"
    )


def run(args: Namespace) -> int:
    from telos.controller.history.export import export

    return conclude(export(args.run, args.out, form=args.format, base=args.base), args.json)
