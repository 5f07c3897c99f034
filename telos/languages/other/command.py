"""A command that is judged by its exit status alone."""

from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.languages.running import add_hidden, case, faulted
from telos.workspace.sandbox.sandbox import Sandbox


def owns(path: str) -> bool:
    return False


def run(job: Job, sandbox: Sandbox) -> Report:
    if fault := add_hidden(job, sandbox):
        return Report(fault=fault)
    finished = sandbox.run(list(job.suite.command), {})
    if finished.stopped:
        return faulted(finished, finished.stopped)
    found = case("passed")
    if finished.status:
        found = case("failed", finished.output)
    return Report({job.suite.label: found}, output=finished.output)
