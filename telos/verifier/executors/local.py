"""Runs jobs on this machine's cores."""

import sys
import time
from dataclasses import dataclass
from dataclasses import replace as with_fields
from pathlib import Path

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.testing.outcomes import Report
from telos.languages.marks import place_marked, read_trace
from telos.languages.protocol import Job
from telos.languages.registry import runner_for
from telos.workspace.sandbox.reads import ReadWatch
from telos.workspace.sandbox.sandbox import Sandbox
from telos.workspace.sandbox.sandboxes import CORES, Sandboxes, SetupFailed

# In a suite's command, this stands for the interpreter that runs telos, with telos importable.
OWN_PYTHON = "telos-python"


@dataclass(frozen=True)
class Local:
    sandboxes: Sandboxes

    def slots(self, tree: str) -> int:
        return CORES

    def run(self, job: Job, tree: str) -> Report:
        programs = []
        if job.suite.command[0] == OWN_PYTHON:
            job = with_fields(job, suite=replace(job.suite, command=(sys.executable, *job.suite.command[1:])))
            programs = [str(Path(__file__).parents[2])]
        try:
            with self.sandboxes.cores, self.sandboxes.sandbox(tree, job.suite, programs) as sandbox:
                sandbox.shorten(job.seconds)
                return _run_in(sandbox, job)
        except SetupFailed as error:
            # On the base it stays a fault, so that a change can mend it.
            if error.missing_package and tree != self.sandboxes.trusted:
                cause = f"the setup of the suite {job.suite.label} {error.missing_package}"
                remedy = "make that source reachable without a password, or give the suite a `setup` of your own"
                raise Unavailable(Code.TESTS_UNAVAILABLE, cause, remedy) from None
            return Report(fault="its setup failed", output=str(error))

    def close(self) -> None:
        """Nothing runs elsewhere."""


def _run_in(sandbox: Sandbox, job: Job) -> Report:
    place_marked(job, sandbox)
    watch = ReadWatch(sandbox.tree, job.watched)
    start = time.monotonic()
    report = runner_for(job.suite).run(job, sandbox)
    seconds = time.monotonic() - start
    reads = replace(report.reads, files=watch.read())
    return replace(report, reads=reads, trace=read_trace(job, sandbox), seconds=seconds)
