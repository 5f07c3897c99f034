"""`telos verify`: check a branch's evidence and run its tests, as CI does."""

from argparse import Namespace

from telos.cli.annotations import announce
from telos.cli.next_steps import next_step, same_command
from telos.cli.options import Parser, add_base, add_executor, add_host_port
from telos.cli.output import conclude
from telos.cli.progress import shown_progress


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    parser.add_argument("--rev", metavar="REV", help="judge this commit instead of the files on disk")
    add_executor(parser)
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.verifier.verify import verify

    with shown_progress() as progress:
        verdict = verify(
            base=args.base, rev=args.rev, executor=args.executor, host_ports=args.host_ports, progress=progress
        )
    announce(verdict)
    return conclude(verdict, args.json, next_step=next_step(verdict, same_command(args)))
