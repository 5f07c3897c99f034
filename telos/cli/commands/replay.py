"""`telos replay`: derive a bundle's every record again, with no key and no model."""

from argparse import Namespace

from msgspec.structs import replace

from telos.cli.options import Parser, add_host_port
from telos.cli.output import conclude


def add_arguments(parser: Parser) -> None:
    parser.add_argument("path", metavar="PATH")
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.controller.history.replay import replay

    verdict = replay(args.path, host_ports=args.host_ports)
    if args.json or verdict.merge_status:
        return conclude(verdict, args.json)
    # With its decision, the verdict would be printed as a plan that may be built now.
    return conclude(replace(verdict, decision=None), False)
