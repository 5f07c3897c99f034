"""`telos signer`: change who may sign."""

from argparse import Namespace

from telos.cli.options import Parser, add_command
from telos.cli.output import conclude_with_notes


def add_arguments(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    add = add_command(actions, "add", "add a signer to telos.toml")
    add.add_argument("name", metavar="NAME")
    add.add_argument("key", metavar="KEY", help="an SSH public key or its file, or a controller's ed25519: key")
    add.add_argument(
        "--role", choices=("owner", "reviewer", "controller"), default="reviewer", help="(default: reviewer)"
    )
    rotate = add_command(actions, "rotate", "make a new signing key for this machine, with no gap")
    rotate.add_argument(
        "--days", type=int, default=14, metavar="N", help="how long the old key stays valid (default: 14)"
    )


def run(args: Namespace) -> int:
    from telos.controller.setup.signer import add_signer, rotate

    if args.action == "rotate":
        notes = rotate(".", args.days)
    else:
        notes = add_signer(".", args.name, args.key, args.role)
    step = "commit telos.toml: straight to the base if it has no owner yet, else on a branch for one to approve"
    return conclude_with_notes(notes, args.json, step)
