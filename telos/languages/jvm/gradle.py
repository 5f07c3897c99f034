"""Gradle, with the reports of its test tasks."""

from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.languages.running import without
from telos.workspace.sandbox.sandbox import Sandbox

from .running import owns as owns
from .running import run_build

_OPTIONS = ("--offline", "--no-daemon", "--continue", "--build-cache", "--console=plain")


def run(job: Job, sandbox: Sandbox) -> Report:
    sandbox.allow_writing(".gradle")
    own = without(job.suite.command, ("--fail-fast", "--daemon", "--no-build-cache", *_OPTIONS), ("--console",))
    words = [*own, *_OPTIONS, "--init-script", f"{sandbox.probe('jvm')}/init.gradle"]
    return run_build(job, sandbox, lambda classes: (words, {"TELOS_TESTS": ",".join(f"{name}*" for name in classes)}))
