"""Turns failed tests into findings. Those that fail in the same way share one, so that 500 failures read as one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from telos.gate.codes import Code
from telos.gate.verdict import Finding
from telos.merkle_dag.plan import file_of

from .outcomes import WHOLE_RUN

# Up to this many tests that fail alike are each given a finding.
_APART = 3
_FINDINGS = 20
_VARYING = re.compile(r"0x[0-9a-f]+|:\d+|/tmp/\S+|\d+\.\d+")


def gist(output: str) -> list[str]:
    """A failure's own lines, without the addresses, line numbers and temporary names that vary."""
    lines = output.splitlines()
    own = [line for line in lines if line.startswith("E ")] or lines[-3:]
    return [_VARYING.sub("", line) for line in own]


def _likeness(output: str) -> str:
    """The line that states the error, without its values."""
    lines = (line for line in output.splitlines() if re.match(r"E |\s*[\w.]*(Error|Exception)\b", line))
    error = next(lines, "".join(gist(output)))
    return re.sub(r"""'[^']*'|"[^"]*"|-?\d+""", "_", error)


def failure_findings(code: Code, fault: str, outputs: Mapping[str, str], task: str | None = None) -> Iterator[Finding]:
    """`outputs` has each test's failure, and `fault` says what is wrong with a test, as in "fails"."""
    alike = defaultdict(list)
    for test, output in outputs.items():
        alike[_likeness(output)].append(test)
    groups = []
    for tests in alike.values():
        if len(tests) > _APART:
            groups.append(tests)
        else:
            groups.extend([test] for test in tests)
    for tests in groups[:_FINDINGS]:
        yield _finding(code, fault, tests, "in the same way", outputs[tests[0]], task)
    rest = [test for tests in groups[_FINDINGS:] for test in tests]
    if rest:
        yield _finding(code, fault, rest, "in other ways", outputs[rest[0]], task)


def _finding(code: Code, fault: str, tests: list[str], manner: str, output: str, task: str | None) -> Finding:
    first, *others = tests
    message = f"{first} {fault}"
    if others:
        message += f"; {len(others):,} more fail {manner}"
    path = None
    if first != WHOLE_RUN:
        path = file_of(first)
    return Finding(code, message, "mend the code", task, path, first, output=output, other_tests=tuple(others))
