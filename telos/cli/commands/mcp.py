"""`telos mcp`: serve telos and its seats as tools, over standard input and output."""

from argparse import Namespace
from pathlib import Path

from telos.cli.options import Parser, add_host_port
from telos.gate.codes import Code
from telos.gate.errors import Invalid


def add_arguments(parser: Parser) -> None:
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.workspace.extras import install_line, is_installed

    if not is_installed("mcp"):
        raise Invalid(Code.USAGE, "telos mcp", ["the extra `mcp` is not installed"], f"run `{install_line('mcp')}`")
    from telos.cli.serving import serve

    serve(Path(), tuple(args.host_ports))
    return 0
