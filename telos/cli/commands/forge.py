"""`telos forge`: build a product from a short spec; alone, list the patterns."""

from argparse import Namespace

from telos.cli.next_steps import next_step, resume_command
from telos.cli.options import Parser, add_base, add_host_port
from telos.cli.output import conclude, say
from telos.cli.progress import shown_progress
from telos.cli.text import harmless
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.verdict import Verdict

from .build import team_lines


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    parser.add_argument("pattern", nargs="?", metavar="NAME", help="a pattern's name, or a pattern's folder")
    parser.add_argument("--spec", metavar="FILE", help="the product's spec, in TOML or JSON")
    parser.add_argument("--example", action="store_true", help="print an example spec")
    parser.add_argument("--into", metavar="FOLDER", help="where the product goes (default: the spec's name)")
    parser.add_argument("--worker", metavar="CMD", help="as for `build`")
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.forge.forging import forge

    if args.pattern is None or args.example:
        return _show_patterns(args)
    if not args.spec:
        remedy = f"start from `telos forge {args.pattern} --example`"
        raise Invalid(Code.USAGE, "telos forge", ["it needs `--spec FILE`"], remedy)
    with shown_progress() as progress:
        verdict = forge(
            args.pattern,
            args.spec,
            into=args.into,
            worker=args.worker,
            base=args.base,
            host_ports=args.host_ports,
            progress=progress,
        )
    ready = f"the product is on the branch {verdict.branch}; push it, or `telos merge {verdict.branch}`"
    step = next_step(verdict, resume_command(verdict, args), ready)
    return conclude(verdict, args.json, before=team_lines(verdict), next_step=step)


def _show_patterns(args: Namespace) -> int:
    """Prints the named pattern's example spec, or else the list of patterns."""
    from telos.forge import catalogue

    summaries = {name: catalogue.load(name).summary for name in catalogue.built_in()}
    example = None
    if args.pattern:
        example = catalogue.load(args.pattern).example
    if args.json:
        return conclude(Verdict(merge_status=None), True, patterns=summaries, example=example)
    if example:
        say(harmless(example).splitlines())
    else:
        say(f"{name:<11} {summary}" for name, summary in summaries.items())
        say(["Next: `telos forge NAME --example > spec.toml`"])
    return 0
