"""`telos check`: judge this branch, with no set-up, no key and nothing written."""

from argparse import Namespace

from telos.cli.annotations import announce
from telos.cli.next_steps import next_step, same_command
from telos.cli.options import Parser, add_base, add_executor, add_fresh, add_host_port
from telos.cli.output import conclude
from telos.cli.progress import shown_progress


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--rev", metavar="REV", help="judge this commit instead of HEAD")
    what.add_argument("--worktree", action="store_true", help="judge the uncommitted and untracked files too")
    summary = "in CI: judge the pull request, take its reviews as answers, and keep a comment on it"
    parser.add_argument("--pull-request", action="store_true", help=summary)
    parser.add_argument(
        "--suite", metavar="LINE", help="run the tests with this shell line, such as 'pytest tests/unit'"
    )
    parser.add_argument("--setup", metavar="LINE", help="install what the tests need with this shell line")
    add_fresh(parser)
    add_executor(parser)
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.controller.certify.check import check

    host = None
    if args.pull_request:
        from telos.connectors.hosts import host_of_this_job

        host = host_of_this_job()
    with shown_progress() as progress:
        verdict = check(
            base=args.base,
            rev=args.rev,
            executor=args.executor,
            host_ports=args.host_ports,
            suite=args.suite,
            setup=args.setup,
            worktree=args.worktree,
            host=host,
            fresh=args.fresh,
            progress=progress,
        )
    announce(verdict)
    if host:
        from telos.cli.comment import commented

        return conclude(commented(host, verdict), args.json)
    ready = "`telos certify` signs this as evidence for CI (after `telos init`, once)"
    return conclude(verdict, args.json, next_step=next_step(verdict, same_command(args), ready))
