"""Runs tasks' `check` commands. Only the sandbox's own exit status can pass one."""

import re
import shlex
from collections.abc import Sequence
from functools import partial
from shutil import which

from telos.gate.testing.outcomes import Case
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite
from telos.workspace.sandbox.installing import SetupFailed
from telos.workspace.sandbox.sandboxes import CORES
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
    shares = len(commands)
    if shares > _APART:
        shares = CORES
    results = together(partial(_batch, harness, tree, suite, commands[n::shares], seconds) for n in range(shares))
    return {command: case for result in results for command, case in result.items()}


def _batch(
    harness: Harness, tree: str, suite: Suite, commands: list[Command], seconds: int | None
) -> dict[Command, Case]:
    """Runs the commands one after another, in one copy of the tree."""
    if not commands:
        return {}
    try:
        with harness.cores, harness.sandbox(tree, suite, _programs(commands)) as sandbox:
            sandbox.shorten(seconds)
            finished = sandbox.run(["/bin/sh"], {}, cwd="", stdin=_script(commands).encode())
    except SetupFailed as error:
        return dict.fromkeys(commands, _failure(f"the setup failed: {error}", broke_down=True))
    passed = dict.fromkeys(commands, Case("passed"))
    if finished.status == 0 and not finished.stopped:
        return passed
    suspects = _named_as_failed(commands, finished.output)
    if len(commands) == 1 or not suspects:
        output = f"{finished.output}\n{finished.stopped}".strip()
        return dict.fromkeys(commands, _failure(output, broke_down=bool(finished.stopped)))
    # Checks that shared a copy may have tripped over each other's files, so a failure counts only when it fails alone.
    alone: dict[Command, Case] = {}
    for start in range(0, len(suspects), _APART):
        alone |= run_checks(harness, tree, suite, suspects[start : start + _APART], seconds)
        if any(case.outcome == "failed" for case in alone.values()):
            return passed | dict.fromkeys(suspects, Case("failed")) | alone
    return alone | _batch(harness, tree, suite, [command for command in commands if command not in alone], seconds)


def _script(commands: list[Command]) -> str:
    """A lone command's output is kept. Of several, only the numbers of those that fail are printed."""
    if len(commands) == 1:
        return f"(exec {shlex.join(commands[0])}) </dev/null; exit $?"
    lines = [
        f'(exec {shlex.join(command)}) </dev/null >/dev/null 2>&1 || failed="$failed {number}"'
        for number, command in enumerate(commands)
    ]
    # As one function, all of it is read before any of it runs.
    return "\n".join(
        ["checks() {", "failed=", *lines, 'echo "failed:$failed"', '[ -z "$failed" ]', "}", "checks; exit $?"]
    )


def _programs(commands: list[Command]) -> list[str]:
    """Those of this machine that the commands start. A relative path names a file of the tree."""
    names = {command[0] for command in commands}
    return sorted(name for name in names if "/" not in name or (name.startswith("/") and which(name)))


def _named_as_failed(commands: list[Command], output: str) -> list[Command]:
    named = re.search(r"failed:((?: \d+)+)\s*$", output)
    if named is None:
        return []
    return [commands[number] for number in map(int, named[1].split()) if number < len(commands)]


def _failure(output: str, *, broke_down: bool) -> Case:
    return Case("failed", output[-limits.FAILURE_CHARS :], broke_down=broke_down)
