"""`telos work`: keep claiming and building what a seat may do."""

from argparse import Namespace

from telos.cli.options import Parser, add_host_port
from telos.cli.output import conclude
from telos.cli.progress import shown_progress


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--as", dest="holder", required=True, metavar="SEAT")
    parser.add_argument("--worker", metavar="CMD", help="the command that works, if the policy has no such seat")
    parser.add_argument("--once", action="store_true", help="do one pass and stop, as for cron")
    parser.add_argument("--per-hour", type=int, default=60, metavar="N", help="the most tasks in an hour (default: 60)")
    parser.add_argument(
        "--idle", type=float, default=60, metavar="SECONDS", help="stop after this long with no work (default: 60)"
    )
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.controller.agents.work import work

    with shown_progress() as progress:
        verdict = work(
            args.holder,
            worker=args.worker,
            once=args.once,
            per_hour=args.per_hour,
            idle=args.idle,
            host_ports=args.host_ports,
            progress=progress,
        )
    return conclude(verdict, args.json)
