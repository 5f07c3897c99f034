"""`telos doctor`: check the keys, the seats, the sandbox and the tests."""

from argparse import Namespace

from telos.cli.options import Parser, add_base, add_host_port
from telos.cli.output import EXIT, conclude, finding_lines, say
from telos.cli.text import one_line


def add_arguments(parser: Parser) -> None:
    add_base(parser)
    add_host_port(parser)


def run(args: Namespace) -> int:
    from telos.controller.setup.doctor import doctor

    verdict = doctor(base=args.base, host_ports=args.host_ports)
    if args.json:
        return conclude(verdict, True)
    last = "All works. Next: `telos check` on a branch"
    if verdict.findings:
        last = "Next: mend the above, then `telos doctor`"
    say([*map(one_line, verdict.notes), *finding_lines(verdict.findings), last])
    return EXIT[verdict.merge_status]
