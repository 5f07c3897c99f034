"""Vitest."""

from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.languages.running import is_whole, without
from telos.workspace.sandbox.sandbox import Sandbox

from . import running as javascript
from .running import owns

__all__ = ["owns", "run"]

_TRAILER = """\
import { test as __test, expect as __expect } from "vitest";
CANARY([__test, globalThis.test, globalThis.it], __expect);
MATCHERS(__expect);"""
_HOOKED = """
import { beforeAll as __beforeAll, afterEach as __afterEach } from "vitest";
HOOKED(RUNNER(globalThis), { beforeAll: __beforeAll, afterEach: __afterEach });"""
# The next copy in the same process then loads the project's modules anew.
_FORGETTING = """
import { afterAll as __afterAll, vi as __vi } from "vitest";
__afterAll(() => void __vi.resetModules());"""
_SWITCHES = ("--watch", "-w", "--run", "--ui", "--update", "-u", "--changed", "--no-cache")


def run(job: Job, sandbox: Sandbox) -> Report:
    def command(prepared: javascript.Prepared) -> list[str]:
        words = without(job.suite.command, _SWITCHES, ("--bail", "--reporter"))
        if job.marked:
            # Neither says anything of instrumented files.
            words = without(words, ("--typecheck", "--coverage"))
        if job.listing:
            words = without(words, ("--coverage", "--coverage.enabled"))
        options = ["--run", "--bail=0", "--no-cache"]
        if job.listing:
            options.append("--coverage.enabled=false")
        if job.trials:
            # Copies of one test file may share a port or a file, so they take turns.
            options.append("--no-file-parallelism")
        if job.shares_process:
            options.append("--no-isolate")
        reporter = f"--reporter={sandbox.probe('node')}/vitest-reporter.mjs"
        files = []
        if not is_whole(job):
            files = [f"./{path}" for path in prepared.wanted]
        # Straight after a switch such as `--typecheck`, a file would be taken for its value.
        return javascript.with_options(words, [*options, reporter, *files])

    preload = f'{job.suite.env.get("NODE_OPTIONS", "")} --require="{sandbox.probe("node")}/vitest-preload.cjs"'
    trailer = _TRAILER + _HOOKED * javascript.needs_hooks(job) + _FORGETTING * job.shares_process
    # `CI` is the only switch that stops vitest from writing a missing snapshot, and so passing its test.
    env = {"CI": "true", "NODE_OPTIONS": preload}
    if job.listing:
        env["TELOS_LISTING"] = "true"
    return javascript.run(job, sandbox, trailer, command, env)
