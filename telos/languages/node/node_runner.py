"""Node's own runner, `node --test`."""

import glob
import re

from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.languages.running import is_whole, without
from telos.workspace.sandbox.sandbox import Sandbox

from . import running as javascript
from .running import owns

__all__ = ["owns", "run"]

# As a `todo`, the canary fails without changing the exit status.
_TRAILER = "if (globalThis[Symbol.for('declare')]) CANARY(globalThis[Symbol.for('declare')](), null, { todo: true });"
_SWITCHES = ("--watch", "--watch-preserve-output", "--test-update-snapshots")
_VALUED = ("--test-reporter", "--test-reporter-destination", "--watch-path")
_TAKES_VALUE = re.compile(
    r"-[rC]|--(require|import|(experimental-)?loader|conditions|env-file|disable-warning|tsconfig"
    r"|test-(concurrency|timeout|shard|global-setup|(name|skip)-pattern|coverage-\w+))"
)


def run(job: Job, sandbox: Sandbox) -> Report:
    if "--test" not in job.suite.command:
        return Report(fault="its command must hold `--test`, as `node --test` does")
    words = without(job.suite.command, _SWITCHES, _VALUED)
    start = words.index("--test") + 1
    options: list[str] = []
    patterns: list[str] = []
    for index, word in enumerate(words[start:], start):
        if word.startswith("-") or _TAKES_VALUE.fullmatch(words[index - 1]):
            options.append(word)
        else:
            patterns.append(word)

    def command(prepared: javascript.Prepared) -> list[str]:
        own = [
            f"--require={sandbox.probe('node')}/node-preload.cjs",
            f"--test-reporter={sandbox.probe('node')}/node-reporter.cjs",
        ]
        if any(word.startswith("--test-name-pattern") for word in words):
            own.append(f"--test-name-pattern={prepared.canary}")
        if job.trials:
            # Copies of one test file may share a port or a file, so they take turns.
            own.append("--test-concurrency=1")
        files = prepared.wanted
        if is_whole(job):
            files = _expanded(patterns, sandbox, job)
        return [*words[:start], *own, *options, *map(_as_argument, files)]

    return javascript.run(job, sandbox, _TRAILER, command)


def _as_argument(file: str) -> str:
    """The file's path in a form that cannot be taken for an option."""
    if file.startswith("-"):
        return f"./{file}"
    return file


def _expanded(patterns: list[str], sandbox: Sandbox, job: Job) -> list[str]:
    """Node 20 leaves patterns to the shell, and there is none here."""
    files = []
    for pattern in patterns:
        matches = glob.glob(pattern, root_dir=sandbox.tree / job.suite.cwd, recursive=True)
        files += sorted(match for match in matches if "node_modules/" not in match) or [pattern]
    return files
