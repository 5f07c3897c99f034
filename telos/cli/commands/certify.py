"""`telos certify`: judge this branch's commits, and commit the evidence on top."""

from argparse import Namespace

from telos.cli.annotations import announce
from telos.cli.next_steps import next_step, same_command
from telos.cli.options import Parser, add_base, add_executor, add_fresh, add_host_port
from telos.cli.output import conclude
from telos.cli.progress import shown_progress


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    parser.add_argument("--goal", metavar="TEXT", help="what the change is for (default: its commits' subjects)")
    parser.add_argument("--rev", metavar="REV", help="judge this commit without checking it out; needs --out")
    parser.add_argument("--out", metavar="FILE", help="commit nothing, and write the evidence here as a bundle")
    add_fresh(parser)
    add_executor(parser)
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.controller.certify.certify import certify

    with shown_progress() as progress:
        verdict = certify(
            base=args.base,
            goal=args.goal,
            rev=args.rev,
            out=args.out,
            executor=args.executor,
            host_ports=args.host_ports,
            fresh=args.fresh,
            progress=progress,
        )
    announce(verdict)
    ready = ""
    if not args.out:
        ready = "push the branch; `telos verify` checks it in CI"
    return conclude(verdict, args.json, next_step=next_step(verdict, same_command(args), ready))
