"""`telos propose`: plan and review a change, and stop at the decision."""

from argparse import Namespace
from pathlib import Path

from telos.cli.next_steps import next_step
from telos.cli.options import Parser, add_base, add_host_port
from telos.cli.output import conclude
from telos.cli.progress import shown_progress
from telos.cli.text import one_line

from .build import add_plan_source, plan_source, retry_command


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    add_plan_source(parser)
    parser.add_argument("--out", metavar="FILE", help="write the plan here, to edit and propose again")
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.cli.views import judgments, plan_tree
    from telos.controller.build.propose import proposal_of, propose

    with shown_progress() as progress:
        verdict = propose(**plan_source(args), host_ports=args.host_ports, progress=progress)
    ready = f"`telos build --run {verdict.run}` builds exactly this plan; `--out FILE` writes it out to edit"
    step = next_step(verdict, retry_command(verdict, args), ready)
    if not (verdict.run and verdict.plan_hash):
        return conclude(verdict, args.json, next_step=step)
    out = None
    if args.out:
        out = Path(args.out)
    proposal = proposal_of(Path(), verdict.run, out)
    lines = [
        *plan_tree(proposal.plan),
        *(one_line(f"changed: {row}") for row in proposal.changes),
        *judgments(proposal.history, proposal.plan),
    ]
    reviews = [review.packet for _, review in proposal.history.reviews]
    return conclude(verdict, args.json, before=lines, next_step=step, changes=proposal.changes, reviews=reviews)
