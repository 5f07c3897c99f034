"""The entry point: parses, runs one command, and turns its outcome into an exit status."""

import gc
import os
import signal
import sys
from typing import NoReturn

from telos.gate.codes import Code
from telos.gate.errors import Interrupted, TelosError

from . import commands
from .arguments import parser


def main() -> NoReturn:
    # A command makes many objects and few cycles, and looking for those took a tenth of its time.
    gc.set_threshold(200_000, 20, 100)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    finally:
        # A call to a model may still be waiting in a thread, and nothing that matters is unwritten.
        os._exit(status)


def run(argv: list[str]) -> int:
    as_json = "--json" in argv
    try:
        top = parser(argv)
        args = top.parse_args(argv)
        if args.version:
            from importlib.metadata import version

            print(f"telos {version('telos-gate')}")
            return 0
        if args.command is None:
            if as_json:
                top.print_help(sys.stderr)
            else:
                top.print_help()
            top.error("name a command")
        return commands.load(args.command).run(args)
    except (Exception, KeyboardInterrupt) as error:
        return _failed(error, argv, as_json)


def _failed(error: BaseException, argv: list[str], as_json: bool) -> int:
    from telos.verifier.outcome import verdict_of

    from .output import conclude

    if isinstance(error, KeyboardInterrupt):
        conclude(verdict_of(TelosError(Code.INTERRUPTED, "stopped", _way_on(error, argv))), as_json)
        return 130
    if not isinstance(error, TelosError | OSError):
        if os.environ.get("TELOS_DEBUG"):
            raise error
        remedy = "this is a bug in telos; run it again with TELOS_DEBUG=1 and report the trace"
        error = TelosError(Code.INTERNAL_ERROR, f"{type(error).__name__}: {error}", remedy)
    return conclude(verdict_of(error), as_json)


def _way_on(interrupt: KeyboardInterrupt, argv: list[str]) -> str:
    if not isinstance(interrupt, Interrupted):
        return "run the command again"
    if argv[0] == "propose":
        return f"`telos propose --run {interrupt.run}` goes on"
    return f"`telos build --run {interrupt.run}` goes on"
