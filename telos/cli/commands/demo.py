"""`telos demo`: build an example with scripted seats, then see a cheat blocked."""

from argparse import Namespace
from pathlib import Path

from telos.cli.options import Parser


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "folder", nargs="?", metavar="FOLDER", help="a new folder to work in (default: a temporary one)"
    )


def run(args: Namespace) -> int:
    from telos.cli.demo import run_demo

    folder = None
    if args.folder:
        folder = Path(args.folder)
    return run_demo(folder, args.json)
