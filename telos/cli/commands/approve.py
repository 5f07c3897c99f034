"""`telos approve`: approve requests, signing with your SSH key."""

from argparse import Namespace
from typing import Literal

from msgspec.structs import replace

from telos.cli.options import Parser, add_base
from telos.cli.output import conclude, finding_lines
from telos.gate.codes import Code
from telos.gate.verdict import Verdict


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    parser.add_argument("requests", nargs="+", metavar="REQUEST", help="a request's hash, or its start")
    parser.add_argument("--reason", required=True, metavar="TEXT")
    parser.add_argument("--key", metavar="FILE", help="your SSH key (default: the one in ~/.ssh that the policy lists)")


def run(args: Namespace) -> int:
    from telos.controller.people.approve import approve

    verdict = approve(args.requests, args.reason, key=args.key, base=args.base)
    return show_answers(args, "approve", verdict)


def show_answers(args: Namespace, decision: Literal["approve", "reject"], verdict: Verdict) -> int:
    if verdict.merge_status:
        return conclude(verdict, args.json)
    shown = ["You signed for:"]
    for line in finding_lines(verdict.findings):
        if not line.startswith("    remedy"):
            shown.append(line.replace(Code.APPROVAL_REQUIRED, decision, 1))
    step = "`telos certify`"
    if verdict.run:
        step = f"`telos status {verdict.run}` names the command that goes on"
    answered = [finding.request for finding in verdict.findings]
    return conclude(replace(verdict, findings=()), args.json, before=shown, next_step=step, answered=answered)
