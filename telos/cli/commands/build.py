"""`telos build`: plan, review and build a change, onto a new branch."""

import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from telos.cli.next_steps import next_step, port_options, resume_command
from telos.cli.options import Parser, add_base, add_executor, add_host_port
from telos.cli.output import conclude
from telos.cli.progress import shown_progress
from telos.cli.questions import with_answers
from telos.cli.text import one_line
from telos.gate.codes import Code
from telos.gate.verdict import Verdict


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    add_plan_source(parser)
    parser.add_argument(
        "--continue", dest="follow_up", action="store_true", help="add to the built branch that is checked out"
    )
    parser.add_argument(
        "--worker", metavar="CMD", help="claude, codex, gemini, or a shell line: does each task, in the sandbox"
    )
    parser.add_argument("--jobs", type=int, default=8, metavar="N", help="tasks in hand at once (default: 8)")
    add_executor(parser)
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.cli.build_summary import summary_fields, summary_lines
    from telos.controller.build.build import build
    from telos.controller.history.summary import summary_of
    from telos.forge.forging import with_packets

    def attempt(**source: Any) -> Verdict:
        with shown_progress() as progress:
            options = {"worker": args.worker, "jobs": args.jobs, "executor": args.executor}
            return build(**source, **options, host_ports=args.host_ports, progress=progress)

    started = time.monotonic()
    verdict = with_packets(answered(attempt(**plan_source(args), follow_up=args.follow_up), attempt, args))
    ready = f"the change is on the branch {verdict.branch}; push it, or `telos merge {verdict.branch}`"
    step = next_step(verdict, retry_command(verdict, args), ready)
    if not verdict.run:
        return conclude(verdict, args.json, next_step=step)
    summary = summary_of(Path(), verdict.run)
    lines = [*summary_lines(summary, time.monotonic() - started), *team_lines(verdict)]
    return conclude(verdict, args.json, before=lines, next_step=step, **summary_fields(summary))


def answered(verdict: Verdict, attempt: Callable[..., Verdict], args: Namespace) -> Verdict:
    """The verdict once the user has answered all that they can. `attempt` runs the command again."""
    return with_answers(verdict, lambda run, answer: attempt(run=run, answer=answer), as_json=args.json)


def add_plan_source(parser: Parser) -> None:
    """Adds the arguments that say where the plan comes from. `propose` takes them too."""
    parser.add_argument("idea", nargs="?", metavar="IDEA", help="what you want, in words")
    parser.add_argument("--plan", metavar="FILE", help="a plan in TOML or JSON")
    parser.add_argument("--run", metavar="RUN", help="go on with this run")
    parser.add_argument("--answer", metavar="TEXT", help="with --run: the answer to that run's question")
    parser.add_argument(
        "--doc", action="append", default=[], metavar="FILE", help="a document that planners and reviewers must see"
    )
    parser.add_argument(
        "--constraint", action="append", default=[], metavar="TEXT", help="a rule that the plan must keep"
    )
    parser.add_argument(
        "--protect", action="append", default=[], metavar="PATTERN", help="paths that the plan must leave alone"
    )


def plan_source(args: Namespace) -> dict[str, Any]:
    """Those arguments and the base, as the controller takes them."""
    from telos.controller.build.start import Terms

    terms = Terms(tuple(args.doc), tuple(args.constraint), tuple(args.protect))
    return {name: getattr(args, name) for name in ("idea", "plan", "run", "answer", "base")} | {"terms": terms}


def retry_command(verdict: Verdict, args: Namespace) -> str:
    """A plan that is at fault needs a new run. After any other failure, the same run can go on."""
    has_vacuous_test = any(finding.code == Code.VACUOUS_TEST for finding in verdict.findings)
    is_plan_at_fault = verdict.decision in ("revise", "blocked") or has_vacuous_test
    if is_plan_at_fault and args.plan:
        return f"telos {args.command} --plan {args.plan}{port_options(args)}"
    return resume_command(verdict, args)


def team_lines(verdict: Verdict) -> Iterator[str]:
    """One line for each team of a forged product."""
    from telos.forge.forging import Forged

    if not isinstance(verdict, Forged):
        return
    for packet in verdict.market:
        state = "not certified"
        if packet.certified:
            state = "certified"
        yield one_line(f"team {packet.team}: {state}; attempts: {packet.attempts}; judged by {packet.judged_by}")
