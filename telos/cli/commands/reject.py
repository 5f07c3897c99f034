"""`telos reject`: reject requests, signing with your SSH key."""

from argparse import Namespace

from telos.cli.options import Parser

from . import approve


def add_arguments(parser: Parser) -> None:
    approve.add_arguments(parser)


def run(args: Namespace) -> int:
    from telos.controller.people.reject import reject

    verdict = reject(args.requests, args.reason, key=args.key, base=args.base)
    return approve.show_answers(args, "reject", verdict)
