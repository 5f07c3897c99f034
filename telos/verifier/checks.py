"""Runs tasks' `check` commands. Only the sandbox's own exit status can pass one."""

import re
import shlex
from collections.abc import Sequence
from functools import partial
from shutil import which

from telos.gate.testing.outcomes import Case
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite
from telos.workspace.sandbox.sandboxes import CORES, SetupFailed
from telos.workspace.threads import together

from .harness import Harness

Command = tuple[str, ...]
NO_SUITE = Suite("command", ("sh",))
# Up to this many, each check gets a copy of the tree to itself.
_APART = 8


def run_checks(
    harness: Harness, tree: str, suite: Suite, commands: Sequence[Command], seconds: int | None = None
) -> dict[Command, Case]:
    """`suite` lends its tools and its setup. `seconds` is a time limit shorter than the suite's."""
    commands = list(dict.fromkeys(commands))
    shares = len(commands) if len(commands) <= _APART else CORES
    results = together(partial(_batch, harness, tree, suite, commands[n::shares], seconds) for n in range(shares))
    return {command: case for result in results for command, case in result.items()}


def _batch(
    harness: Harness, tree: str, suite: Suite, commands: list[Command], seconds: int | None
) -> dict[Command, Case]:
    if not commands:
        return {}
    quiet = "" if len(commands) == 1 else ">/dev/null 2>&1"
    lines = [f'(exec {shlex.join(c)}) </dev/null {quiet} || failed="$failed {n}"' for n, c in enumerate(commands)]
    report = "" if len(commands) == 1 else 'echo "failed:$failed"'
    # As one function, all of it is read before any of it runs.
    script = "\n".join(["checks() {", "failed=", *lines, report, '[ -z "$failed" ]', "}", "checks; exit $?"])
    programs = sorted(name for name in {c[0] for c in commands} if "/" not in name or (name[0] == "/" and which(name)))
    try:
        with harness.cores, harness.sandbox(tree, suite, programs) as sandbox:
            sandbox.shorten(seconds)
            finished = sandbox.run(["/bin/sh"], {}, cwd="", stdin=script.encode())
    except SetupFailed as error:
        return dict.fromkeys(
            commands, Case("failed", f"the setup failed: {error}"[-limits.FAILURE_CHARS :], broke_down=True)
        )
    if finished.status == 0 and not finished.stopped:
        return dict.fromkeys(commands, Case("passed"))
    failure = Case(
        "failed",
        f"{finished.output}\n{finished.stopped}".strip()[-limits.FAILURE_CHARS :],
        broke_down=bool(finished.stopped),
    )
    named = re.search(r"failed:((?: \d+)+)\s*$", finished.output)
    suspects = [commands[n] for n in map(int, named[1].split()) if n < len(commands)] if named else []
    if len(commands) == 1 or not suspects:
        return dict.fromkeys(commands, failure)
    # Checks that shared a copy may have tripped over each other's files, so a failure counts only when it fails alone.
    results: dict[Command, Case] = {}
    for start in range(0, len(suspects), _APART):
        results |= run_checks(harness, tree, suite, suspects[start : start + _APART], seconds)
        if any(case.outcome == "failed" for case in results.values()):
            return dict.fromkeys(commands, Case("passed")) | dict.fromkeys(suspects, Case("failed")) | results
    return results | _batch(harness, tree, suite, [command for command in commands if command not in results], seconds)
