"""Maven, with Surefire's reports."""

from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.languages.running import without
from telos.workspace.sandbox.sandbox import Sandbox

from .running import owns as owns
from .running import run_build

# These would refuse the canary or the marks for their style or for their lack of a licence.
_LINTERS = ("rat", "checkstyle", "spotless.check", "license", "fmt", "formatter", "spring-javaformat", "ktlint")
WITHOUT_LINTERS = tuple(f"-D{name}.skip=true" for name in _LINTERS)
# This halves the cost of Maven's own process. The tests run in another.
_QUICK_START = "-XX:TieredStopAtLevel=1"
_OPTIONS = (
    "--offline",
    "--batch-mode",
    "--fail-at-end",
    "-Dmaven.test.failure.ignore=true",
    "-Dsurefire.skipAfterFailureCount=0",
    *WITHOUT_LINTERS,
)


def run(job: Job, sandbox: Sandbox) -> Report:
    sandbox.allow_writing(".m2")

    def command(classes: list[str]) -> tuple[list[str], dict[str, str]]:
        words = [*without(job.suite.command, ("-ff", "--fail-fast")), *_OPTIONS]
        if classes:
            # An old Surefire matches only a class's own name.
            names = ",".join(name.rpartition(".")[2] for name in classes)
            words += [f"-Dtest={names}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]
        return words, {"MAVEN_OPTS": job.suite.env.get("MAVEN_OPTS", _QUICK_START)}

    return run_build(job, sandbox, command)
