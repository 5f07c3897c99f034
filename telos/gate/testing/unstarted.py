"""Tests of the changed code that told nothing, because no suite started them or none of them could run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from telos.gate.codes import Code
from telos.gate.verdict import Finding
from telos.gate.wording import some_of


@dataclass(frozen=True)
class Unstarted:
    """A test file in which no test ran, and a changed file that it is there to test."""

    path: str
    tests_code: str
    # Whether no test that did run is as near to that code, or loads it.
    is_needed: bool
    output: str = ""


def unstarted_findings(files: Sequence[Unstarted]) -> Iterator[Finding]:
    needed = [file for file in files if file.is_needed]
    if needed:
        message = f"the tests of {needed[0].tests_code} did not run: {some_of(file.path for file in needed)}"
        remedy = (
            "give them a suite that can run them, under [[suites]] in the base's telos.toml; "
            "or, if they are not meant to run here, list them there under `paths.excluded_tests`"
        )
        yield Finding(Code.TESTS_UNAVAILABLE, message, remedy, path=needed[0].path, output=needed[0].output or None)


def unstarted_notes(files: Sequence[Unstarted]) -> Iterator[str]:
    spare = [file for file in files if not file.is_needed]
    if spare:
        yield f"these tests of the changed code did not run, though others did: {some_of(file.path for file in spare)}"
