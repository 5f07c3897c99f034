"""What RSpec and minitest share: a probe in the runner's process writes each result to the exchange folder."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import msgspec

from telos.gate.testing.outcomes import Outcome, Report
from telos.languages import running
from telos.languages.protocol import Job
from telos.workspace.sandbox.sandbox import Sandbox


class _RubyEvent(msgspec.Struct):
    event: str
    file: str = ""
    names: tuple[str, ...] = ()
    # Where it stands among the tests of its file, in whatever order they run.
    place: tuple[int, ...] = ()
    outcome: Outcome = "failed"
    output: str = ""


def run_with_probe(job: Job, sandbox: Sandbox, words: list[str], env: Mapping[str, str]) -> Report:
    told = {"TELOS_EVENTS": f"{sandbox.exchange}/events", "TELOS_CANARY": running.canary_name()}
    finished = sandbox.run(words, {**env, **told})
    events = _events(sandbox.get("events") or b"")
    canaries = [event.outcome for event in events if event.event == "canary"]
    if finished.stopped or not events or events[-1].event != "end":
        return running.unloaded(job, finished, running.NO_REPORT)
    if set(canaries) != {"failed"}:
        return running.faulted(finished, running.FORGED)
    found = []
    results = (event for event in events if event.event == "case")
    for event in sorted(results, key=lambda event: (event.file, event.place, event.names)):
        path = os.path.relpath(os.path.join(sandbox.root, job.suite.cwd, event.file), sandbox.root)
        found.append(("::".join([path, *event.names]), running.case(event.outcome, event.output)))
    return running.conclude(job, finished, found)


def _events(log: bytes) -> list[_RubyEvent]:
    events = []
    for line in log.splitlines():
        with suppress(msgspec.DecodeError, UnicodeError):
            events.append(msgspec.json.decode(line, type=_RubyEvent))
    return events


def widened(job: Job) -> Job:
    """A file may count on what another has loaded, and neither runner can load a file without running it."""
    if job.loads_all:
        return replace(job, only=())
    return job


def wanted_files(job: Job, paths: list[str]) -> list[str]:
    """Those of the paths in which the job wants a test, from the suite's folder."""
    return [os.path.relpath(path, job.suite.cwd or ".") for path in paths if running.is_wanted(job, path)]
