"""`telos report`: write a run, or all runs, as one HTML page, or print a pull request's text."""

from argparse import Namespace
from pathlib import Path

from telos.cli.options import Parser
from telos.cli.output import conclude, conclude_with_notes
from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.verdict import Verdict


def add_arguments(parser: Parser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN")
    parser.add_argument("--out", metavar="FILE", help="where to write the page")
    parser.add_argument("--markdown", action="store_true", help="print the text of a pull request")


def run(args: Namespace) -> int:
    from telos.cli.report import write_report
    from telos.cli.report.markdown import as_markdown
    from telos.controller.history.summary import summaries

    if args.markdown:
        text = as_markdown(summaries(Path(), args.run))
        if not args.out:
            return conclude(Verdict(merge_status=None), args.json, before=[text], markdown=text)
        Path(args.out).write_text(f"{text}\n", encoding="utf-8")
    elif args.out:
        write_report(Path(), args.run, Path(args.out))
    else:
        raise Invalid(Code.USAGE, "telos report", ["it needs --out FILE or --markdown"], "add one of them")
    return conclude_with_notes([f"wrote {args.out}"], args.json)
