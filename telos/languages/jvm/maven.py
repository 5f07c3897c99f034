"""Maven, with Surefire's reports."""

import os
import posixpath

from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.languages.running import tree_files, without
from telos.workspace.sandbox.sandbox import Sandbox
from telos.workspace.storage.cache import entry_name

from .freshness import POM
from .rules import CLASSES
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
    keeping = _keeping_classes(sandbox)

    def command(classes: list[str]) -> tuple[list[str], dict[str, str]]:
        words = [*keeping, *without(job.suite.command, ("-ff", "--fail-fast")), *_OPTIONS]
        if classes:
            # An old Surefire matches only a class's own name.
            names = ",".join(name.rpartition(".")[2] for name in classes)
            words += [f"-Dtest={names}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]
        return words, {"MAVEN_OPTS": job.suite.env.get("MAVEN_OPTS", _QUICK_START)}

    return run_build(job, sandbox, command)


def _keeping_classes(sandbox: Sandbox) -> list[str]:
    """What goes before Maven's command. The time of a module's files stands for their content: see `freshness.py`."""
    lines = []
    for path in tree_files(sandbox, ""):
        if posixpath.basename(path) == POM and "\n" not in path:
            name = entry_name(path, (sandbox.tree / path).stat().st_mtime_ns)
            lines.append(f"{name} {posixpath.join(sandbox.root, posixpath.dirname(path))}\n")
    sandbox.put("modules", os.fsencode("".join(lines)))
    return ["/bin/sh", f"{sandbox.probe('jvm')}/classes.sh", f"{sandbox.home}/{CLASSES}", f"{sandbox.exchange}/modules"]
