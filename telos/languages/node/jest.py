"""Jest."""

import re

from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.languages.running import is_whole, without
from telos.workspace.sandbox.sandbox import Sandbox

from . import running as javascript
from .running import owns

__all__ = ["owns", "run"]

_TRAILER = """\
CANARY([globalThis.test, globalThis.it], globalThis.expect);
if (!globalThis.test) CANARY([require('@jest/globals').test], require('@jest/globals').expect);
FAILING(globalThis.afterAll || require('@jest/globals').afterAll);
MATCHERS();"""
_HOOKED = "\nHOOKED(RUNNER(globalThis), globalThis.afterEach ? globalThis : require('@jest/globals'));"
_SWITCHES = (
    "--watch",
    "--watchAll",
    "--watchman",
    "--bail",
    "-b",
    "--updateSnapshot",
    "-u",
    "--onlyChanged",
    "-o",
    "--ci",
)


def run(job: Job, sandbox: Sandbox) -> Report:
    def command(prepared: javascript.Prepared) -> list[str]:
        options = [
            "--reporters=default",
            f"--reporters={sandbox.probe('node')}/jest-reporter.cjs",
            "--bail=0",
            "--watchman=false",
        ]
        options += ["--watch=false", "--watchAll=false", "--updateSnapshot=false", "--ci=true"]
        if not is_whole(job):
            options += ["/" + re.escape(path) + "$" for path in prepared.wanted]
        words = without(job.suite.command, _SWITCHES, ("--reporters",))
        if job.trials or job.listing:
            words = without(words, ("--coverage",))
            options = ["--coverage=false", *options]
        if job.trials:
            # Copies of one test file may share a port or a file, so they take turns.
            words = without(words, ("--runInBand", "-i"), ("--maxWorkers", "-w"))
            options = ["--maxWorkers=1", *options]
        return javascript.with_options(words, options)

    return javascript.run(job, sandbox, _TRAILER + _HOOKED * javascript.needs_hooks(job), command)
