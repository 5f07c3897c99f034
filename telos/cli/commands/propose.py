"""`telos propose`: plan and review a change, and stop at the decision."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from telos.cli.next_steps import next_step
from telos.cli.options import Parser, add_base, add_host_port
from telos.cli.output import conclude
from telos.cli.progress import shown_progress
from telos.cli.text import one_line
from telos.gate.verdict import Verdict

from .build import add_plan_source, answered, plan_source, retry_command


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    add_plan_source(parser)
    parser.add_argument("--out", metavar="FILE", help="write the plan here, to edit and propose again")
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.cli.build_summary import request_lines, summary_fields, usage_in_words
    from telos.cli.views import judgments, plan_tree
    from telos.controller.build.propose import proposal_of, propose
    from telos.controller.history.summary import summary_of

    def attempt(**source: Any) -> Verdict:
        with shown_progress() as progress:
            return propose(**source, host_ports=args.host_ports, progress=progress)

    verdict = answered(attempt(**plan_source(args)), attempt, args)
    ready = f"`telos build --run {verdict.run}` builds exactly this plan; `--out FILE` writes it out to edit"
    step = next_step(verdict, retry_command(verdict, args), ready)
    if not (verdict.run and verdict.plan_hash):
        return conclude(verdict, args.json, next_step=step)
    out = None
    if args.out:
        out = Path(args.out)
    proposal = proposal_of(Path(), verdict.run, out)
    summary = summary_of(Path(), verdict.run)
    lines = [
        *request_lines(summary),
        *plan_tree(proposal.plan),
        *(one_line(f"changed: {row}") for row in proposal.changes),
        *judgments(proposal.history, proposal.plan),
        usage_in_words(summary.usage),
    ]
    reviews = [review.packet for _, review in proposal.history.reviews]
    fields = summary_fields(summary) | {"changes": proposal.changes, "reviews": reviews}
    return conclude(verdict, args.json, before=lines, next_step=step, **fields)
