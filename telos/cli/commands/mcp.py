"""`telos mcp`: serve telos and its seats as tools, over standard input and output."""

from argparse import Namespace
from pathlib import Path

from telos.cli.options import Parser, add_host_port


def add_arguments(parser: Parser) -> None:
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.cli.serving import serve

    serve(Path(), tuple(args.host_ports))
    return 0
