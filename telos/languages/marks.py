"""Hands instrumented files to a sandbox, and reads back which of their statements ran."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from telos.gate.testing.outcomes import Returned, Trace
from telos.workspace.sandbox.sandbox import Sandbox

from .protocol import Job
from .running import place

# Inserted text may hold these. They become the paths at which the sandbox shows its exchange folder and the probes.
EXCHANGE = "@TELOS_EXCHANGE@"
PROBES = "@TELOS_PROBES@"

# The probes report these beside the statements' own numbers.
# The test started a process or compiled a file itself, where marks that exist only in memory do not reach.
UNSEEN = -1
# An altered run passed the count of steps.
LOOPED = -2
# A trial went on to repeat a failed test, which failed each time with the alteration and never without it.
# It is reported under the trial's number, a space and the test's id.
CONFIRMED = -3
# The marks that something read in a function's text are reported under this name.
SHOWN = "(shown)"


class _Line(msgspec.Struct):
    mark: int
    who: str = ""
    value: str = ""
    wrong: tuple[str, ...] = ()


def place_marked(job: Job, sandbox: Sandbox) -> None:
    """A file that cannot be written stays as it is, and so reports nothing."""
    if not (job.marked or job.traced):
        return
    for path, text in job.marked.items():
        place(sandbox, path, with_paths(text, sandbox).encode())
    switches = [trial.switch for trial in job.trials]
    settings = {"root": sandbox.root, "steps": job.steps, "who": "", "switch": job.switch, "trials": switches}
    sandbox.put("switches", msgspec.json.encode(settings | {"is_from_memory": bool(job.traced)}))


def with_paths(text: str, sandbox: Sandbox) -> str:
    for name in sandbox.probes:
        text = text.replace(posixpath.join(PROBES, name), sandbox.probe(name))
    return text.replace(EXCHANGE, sandbox.exchange)


def add_to_log(sandbox: Sandbox, mark: int, runners: Iterable[str] = ("",)) -> None:
    """Reports a mark for a run that has ended."""
    lines = (msgspec.json.encode(_Line(mark, who)) for who in runners)
    sandbox.put("marks", b"\n".join([sandbox.get("marks") or b"", *lines]))


def read_trace(job: Job, sandbox: Sandbox) -> Trace:
    reached: dict[str, set[int]] = defaultdict(set)
    returned = []
    for line in _lines(sandbox.get("marks") or b""):
        reached[line.who].add(line.mark)
        if line.value:
            returned.append(Returned(line.who, line.mark, line.value, line.wrong))
    by_who = {who: tuple(sorted(marks)) for who, marks in reached.items()}
    return Trace(by_who, tuple(dict.fromkeys(returned)), is_from_memory=bool(job.traced))


def _lines(log: bytes) -> Iterator[_Line]:
    decoder = msgspec.json.Decoder(_Line)
    for line in log.splitlines():
        # A process that is ended may leave half a line.
        with suppress(msgspec.DecodeError, UnicodeError):
            yield decoder.decode(line)
