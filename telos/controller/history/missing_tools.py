"""Finds what this machine lacks, from what failing tests printed and looked for."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from telos.gate.verdict import Finding
from telos.languages.needs import NEEDS
from telos.languages.protocol import Job
from telos.proposal.run import OpenRun
from telos.verifier.project import by_suite
from telos.workspace.sandbox.toolchain import locate, toolchain

_NAME = r"([A-Za-z][\w.+-]*)"
# How shells, Python, Node and Go say that a program is absent.
_PROGRAMS = (
    rf"sh: (?:\d+: )?(?:exec: )?{_NAME}: not found",
    rf"{_NAME}: command not found",
    rf"(?:env: |execvp |failed to execute )\W?{_NAME}\W?: No such file",
    rf"child_exception_type[^']*No such file or directory: '{_NAME}'",
    rf"spawn(?:Sync)? {_NAME} ENOENT",
    rf'exec: "{_NAME}": executable file not found',
)
_LOOKED_FOR = rf"""\b(?:which|LookPath)\(["']{_NAME}["']\)"""
_LIBRARIES = (r"No module named '?(\w+)", r"Cannot find (?:module|package) '([@\w][\w/.-]*)'")
# The checks of the built-in forges name what they need.
_STATED = r"AssertionError: these checks need (.+): install it"
_FAILED_SETUP = "setup failed"
_SETUP_CHARS = 300


def missing_tools(run: OpenRun, tree: str, findings: Sequence[Finding]) -> list[str]:
    """What the findings about `tree` show to be missing here. The project's own files are never counted."""
    if not findings:
        return []
    printed = "\n".join(f"{finding.message}\n{finding.output or ''}" for finding in findings)
    if stated := re.findall(_STATED, printed):
        return sorted(set(stated))
    files = run.project.objects.files(tree)
    test_files = {finding.path for finding in findings if finding.test and finding.path}
    sources = "\n".join(files.text(path) for path in test_files)
    programs = {
        *_matches(_PROGRAMS, printed + _output_of(run, tree, findings)),
        *re.findall(_LOOKED_FOR, printed + sources),
    }
    search = os.pathsep.join(toolchain(["sh"], NEEDS).search)
    absent = {name for name in programs if not locate(name, search)}
    absent.update(_matches(_LIBRARIES, printed))
    missing = [f"`{name}`" for name in sorted(absent - _own_names(run, tree))]
    if not missing and _FAILED_SETUP in printed:
        return [f"a `setup` that works ({' '.join(printed[-_SETUP_CHARS:].split())})"]
    return missing


def _output_of(run: OpenRun, tree: str, findings: Sequence[Finding]) -> str:
    """All that the failing tests print. A finding has only the failure, without what a child process said."""
    project = run.project
    tests = filter(None, (finding.test for finding in findings))
    suites = project.suites(tree, [run.plan])
    jobs = (Job(suites[index], tuple(own)) for index, own in by_suite(suites, tests).items())
    return "\n".join(project.harness.run(job, tree).output for job in jobs)


def _matches(patterns: Sequence[str], text: str) -> Iterator[str]:
    for pattern in patterns:
        yield from re.findall(pattern, text)


def _own_names(run: OpenRun, tree: str) -> set[str]:
    """The names of the files, folders and modules that the project has, had or was to get."""
    objects = run.project.objects
    names = set[str]()
    for text in (*objects.listing(tree), *objects.listing(run.project.harness.trusted), *run.plan.paths):
        path = PurePosixPath(text)
        names.update(path.parts, [path.stem])
    return names
