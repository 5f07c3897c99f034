"""`telos init`: make this machine's keys and write telos.toml."""

from argparse import Namespace

from telos.cli.options import Parser
from telos.cli.output import conclude_with_notes


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--owner", metavar="KEYFILE", help="the SSH public key of the first owner")
    parser.add_argument("--ci", choices=("github", "gitlab"), help="also write the workflow that runs the gate there")
    parser.add_argument("--keyless", action="store_true", help="write only a workflow, which takes reviews as answers")


def run(args: Namespace) -> int:
    from telos.controller.setup.init import init

    notes = init(owner=args.owner, ci=args.ci, keyless=args.keyless)
    step = "commit the new files straight to the default branch"
    if not args.keyless:
        step += ", then run `telos doctor`"
    return conclude_with_notes(notes, args.json, step)
