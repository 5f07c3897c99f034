"""`telos merge`: verify a branch's merge into the base, and move the base to it."""

from argparse import Namespace

from telos.cli.next_steps import next_step
from telos.cli.options import Parser, add_base, add_host_port
from telos.cli.output import conclude
from telos.cli.progress import shown_progress


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    parser.add_argument("branch", metavar="BRANCH")
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.controller.certify.merge import merge

    with shown_progress() as progress:
        verdict = merge(args.branch, base=args.base, host_ports=args.host_ports, progress=progress)
    return conclude(verdict, args.json, next_step=next_step(verdict, f"telos merge {args.branch}"))
