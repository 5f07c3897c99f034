"""`telos reject`: reject requests, signing with your SSH key."""

from argparse import Namespace

from telos.cli.options import Parser

from . import approve


def add_arguments(parser: Parser) -> None:
    approve.add_arguments(parser)


def run(args: Namespace) -> int:
    return approve.sign_answers(args, "reject")
