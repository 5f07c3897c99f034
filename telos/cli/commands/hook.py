"""`telos hook`: send an agent back when it tries to finish with a blocked change."""

from argparse import Namespace
from pathlib import Path

from telos.cli.options import Parser, add_command
from telos.controller.hooks.agents import AGENTS


def add_arguments(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    install = add_command(actions, "install", "add the stop hook to an agent's settings in this repository")
    run = add_command(actions, "run", "answer an agent's stop event, as the hook does")
    for action in (install, run):
        action.add_argument("agent", metavar="AGENT", choices=AGENTS, help=f"one of {', '.join(AGENTS)}")


def run(args: Namespace) -> int:
    if args.action == "run":
        from telos.cli.hook_replies import answer

        return answer(args.agent)
    from telos.cli.output import conclude_with_notes
    from telos.controller.hooks.install import install

    return conclude_with_notes(
        install(Path(), args.agent), args.json, "commit the file, so that the team has the hook too"
    )
