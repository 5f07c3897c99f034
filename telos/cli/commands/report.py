"""`telos report`: write a run, or all runs, as one HTML page."""

from argparse import Namespace
from pathlib import Path

from telos.cli.options import Parser
from telos.cli.output import conclude_with_notes


def add_arguments(parser: Parser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN")
    parser.add_argument("--out", required=True, metavar="FILE")


def run(args: Namespace) -> int:
    from telos.cli.report import write_report

    write_report(Path(), args.run, Path(args.out))
    return conclude_with_notes([f"wrote {args.out}"], args.json)
