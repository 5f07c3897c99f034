"""pytest and unittest, started by our own launcher and reporting through the probe."""

import json
import os
import random
import sys
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec

from telos.gate.testing.outcomes import BAD, WHOLE_RUN, Case, Outcome, Reads, Report, Tried
from telos.languages.layout import TEST_SIDE
from telos.languages.protocol import Job, Trial
from telos.languages.running import faulted, place, tried
from telos.merkle_dag import limits
from telos.merkle_dag.plan import Suite, file_of
from telos.workspace.sandbox.execute import Finished
from telos.workspace.sandbox.sandbox import Sandbox

from .rules import BYTECODE

_VERBS = ("handles", "keeps", "accepts", "returns", "reads", "rejects", "ignores", "preserves")
_NOUNS = ("default_value", "second_item", "plain_input", "last_entry", "mixed_case", "long_name", "nested_list")
_PYTEST_OPTIONS = ("-p", "telos_pytest", "--maxfail=0", "--continue-on-collection-errors", "--color=no")
_NO_TESTS_COLLECTED = 5
_WINDING_UP_SECONDS = 0.5


class _ProbeEvent(msgspec.Struct):
    event: str
    id: str = ""
    outcome: Outcome = "failed"
    output: str = ""
    values: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    is_loose: bool = False
    was_examined: bool = False
    path: str = ""
    names: tuple[str, ...] = ()
    trial: int | None = None
    seconds: float = 0


def owns(path: str) -> bool:
    return path.endswith((".py", ".rst", ".txt", ".md")) or "." not in os.path.basename(path)


def run(job: Job, sandbox: Sandbox) -> Report:
    hidden = {}
    for path, content in job.hidden.items():
        if path.endswith(".py"):
            # The probe supplies the source from memory, so the file on disk stays empty.
            hidden[f"{sandbox.root}/{path}"] = content.decode("utf-8-sig", errors="replace")
            content = b""
        if not place(sandbox, path, content):
            return Report(fault=f"a link or a file is in the way of {path}")
    if job.only and not any((sandbox.tree / file_of(selector)).exists() for selector in job.only):
        return Report()
    settings = {
        "root": sandbox.root,
        "report": f"{sandbox.exchange}/events",
        "only": job.only,
        "listing": job.listing,
        "followed": job.is_followed,
        "loads_all": job.loads_all,
        "stops_early": job.stops_early,
        "describe": job.describe,
        "hidden": hidden,
        "test_side": TEST_SIDE,
        "shard": job.shard,
        "watched": job.watched,
        "apart": job.apart,
        "bare": job.is_bare,
        "traced": {f"{sandbox.root}/{path}": text for path, text in job.traced.items()},
        "marked": [f"{sandbox.root}/{path}" for path in job.marked],
        "trials": job.trials,
        "ignored": job.ignored,
        "window": job.window,
        # How often a catch is to be repeated, with the alteration and without it.
        "repeats": (limits.ALTERED_REPEATS, limits.UNALTERED_RUNS) * job.confirms,
        # The probe ends its trials itself, just before the sandbox would end them all.
        "seconds": sandbox.suite.timeout - _WINDING_UP_SECONDS,
        "canary": f"test_{random.choice(_VERBS)}_{random.choice(_NOUNS)}_{random.randrange(2, 99)}",
    }
    sandbox.put("job", msgspec.json.encode(settings))
    search = filter(None, [sandbox.probe("python"), job.suite.env.get("PYTHONPATH")])
    env = {
        "TELOS_JOB": f"{sandbox.exchange}/job",
        "TELOS_ROOT": sandbox.root,
        "TELOS_BYTECODE": f"{sandbox.home}/{BYTECODE}",
        "PYTHONPATH": os.pathsep.join(search),
        "PYTHONHASHSEED": job.suite.env.get("PYTHONHASHSEED", "0"),
    }
    finished = sandbox.run(_command(job, sandbox), env)
    return _report(job, finished, sandbox.get("events") or b"")


def _command(job: Job, sandbox: Sandbox) -> list[str]:
    command = list(job.suite.command)
    runner = job.suite.runner
    start = f"{sandbox.probe('python')}/telos_start.py"
    for index, word in enumerate(command[1:], 1):
        if command[index : index + 2] == ["-m", runner]:
            command[index : index + 2] = [start, runner]
            break
        if runner == "unittest" and (word.endswith(".py") or command[index : index + 2] == ["-m", "django"]):
            command[index:index] = [start, runner, "--through"]
            break
    if runner == "pytest":
        command += _PYTEST_OPTIONS
        if job.listing:
            command += ["--collect-only", "--assert=plain"]
    return command


def _report(job: Job, finished: Finished, log: bytes) -> Report:
    try:
        # Names and messages can hold half a surrogate pair, which only the standard decoder takes.
        text = json.dumps(json.loads(b"[" + b",".join(log.splitlines()) + b"]"), ensure_ascii=False)
        events = msgspec.json.decode(text.encode(errors="replace"), type=list[_ProbeEvent])
    except (ValueError, RecursionError):
        return faulted(finished, "its report was tampered with")
    if job.trials:
        return Report(output=finished.output, tried=_trials(job, events))
    if fault := finished.stopped or _fault(finished, events):
        return faulted(finished, fault)
    cases = _cases(events)
    failed = {test for test, case in cases.items() if case.outcome == "failed"}
    is_whole = not job.only and not job.listing
    if is_whole and finished.status not in (0, _NO_TESTS_COLLECTED) and not failed:
        cases[WHOLE_RUN] = Case("failed", finished.output[-limits.FAILURE_CHARS :])
    named = partial(_named, events)
    return Report(
        cases,
        output=finished.output,
        durations=_durations(events),
        loaded=named("loaded"),
        patched=named("patched"),
        collected=named("collected"),
        disturbed=tuple(sorted(failed.intersection(event.id for event in events if event.was_examined))),
        reads=Reads(by_tests=named("read by tests"), by_code=named("read by code"), tools=named("tools")),
    )


def _durations(events: list[_ProbeEvent]) -> dict[str, float]:
    """The time that fixtures take is given under the id of their test's file."""
    durations: dict[str, float] = defaultdict(float)
    for event in events:
        if event.event == "slow":
            durations[event.id] += event.seconds
    return dict(durations)


def _trials(job: Job, events: list[_ProbeEvent]) -> tuple[Tried, ...]:
    by_trial: dict[int | None, list[_ProbeEvent]] = defaultdict(list)
    for event in events:
        by_trial[event.trial].append(event)
    return tuple(_trial(job, trial, by_trial[index]) for index, trial in enumerate(job.trials))


def _trial(job: Job, trial: Trial, events: list[_ProbeEvent]) -> Tried:
    kinds = {event.event for event in events}
    if "tried" not in kinds or "put off" in kinds:
        return Tried(was_put_off="put off" in kinds)
    result = tried(job, _cases([event for event in events if event.event in ("case", "again")]))
    if result.failed or "finished" in kinds:
        return msgspec.structs.replace(result, has_ended=True)
    # Its process ended early, so the test that was running counts as failed.
    running = [event.id for event in events if event.event == "running"]
    return Tried(has_ended=True, failed=tuple(running[-1:]) or trial.tests[:1])


def _fault(finished: Finished, events: list[_ProbeEvent]) -> str:
    canaries = [event.outcome for event in events if event.event == "canary"]
    if not events:
        return "it did not start"
    if not canaries:
        return f"it ended (status {finished.status}) before all tests had run"
    if "passed" in canaries:
        return "its report is forged: it passes a test that always fails"
    return ""


def _named(events: list[_ProbeEvent], kind: str) -> tuple[str, ...]:
    """The paths or names in the events of one kind."""
    names = {name for event in events if event.event == kind for name in (event.path, *event.names)}
    return tuple(sorted(names - {""}))


def _cases(events: list[_ProbeEvent]) -> dict[str, Case]:
    """A pass does not hide a failure under the same id, unless a plug-in ran that very test again."""
    cases: dict[str, Case] = {}
    for event in events:
        if event.event == "again":
            cases.pop(event.id, None)
        elif event.event == "case" and (event.id not in cases or cases[event.id].outcome not in BAD):
            output = event.output[-limits.FAILURE_CHARS :]
            cases[event.id] = Case(event.outcome, output, event.values, event.examples, event.is_loose)
    for test in _named(events, "planned"):
        cases.setdefault(test, Case("failed", "it was collected, and never ran"))
    dealt = (test for event in events if event.event == "dealt" for test in event.names)
    return dict.fromkeys(dealt, Case("listed")) | cases


def stand_in(suite: Suite, found: Path | None) -> Path | None:
    """telos's own interpreter runs pytest where the user's lacks it."""
    is_plain_python = suite.command[0] in ("python3", "python", "pytest")
    if suite.runner == "pytest" and is_plain_python and not (found and _has_pytest(found)):
        return Path(sys.executable)
    return None


def _has_pytest(program: Path) -> bool:
    prefix = program.parent.parent
    places = ("lib/python*/*-packages/pytest", "local/lib/python*/*-packages/pytest")
    prefixes = [prefix]
    with suppress(OSError):
        if "include-system-site-packages = true" in (prefix / "pyvenv.cfg").read_text():
            prefixes.append(program.resolve().parent.parent)
    return any(any(top.glob(place)) for top in prefixes for place in places)
