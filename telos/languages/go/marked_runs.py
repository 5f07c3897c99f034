"""Traces a suite, or tries its alterations, with one build of each package. No test passes for the verdict here.

`probe/runs.sh` starts the test program once for each test file that is traced, or once for each trial.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from telos.gate.testing.outcomes import Case, Outcome, Report, Tried, selectors_of
from telos.languages import running
from telos.languages.marks import CONFIRMED, add_to_log
from telos.languages.protocol import Job
from telos.merkle_dag import limits
from telos.workspace.sandbox.sandbox import Sandbox

from .command import command_for, filter_of, wrapped_in
from .packages import Package

_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_ALTERED = [f"on{turn}" for turn in range(limits.ALTERED_REPEATS)]
_UNALTERED = [f"off{turn}" for turn in range(limits.UNALTERED_RUNS)]


class _Run(NamedTuple):
    """One start of a package's test program. `who` is the file that is traced, or the number of the trial."""

    package: Package
    who: str
    tests: list[str]
    seconds: int


def run_marked(job: Job, sandbox: Sandbox, packages: Mapping[str, Package]) -> Report:
    runs = [run for package in packages.values() for run in _planned(job, package) if run.tests]
    if not runs:
        return Report(tried=(Tried(has_ended=True),) * len(job.trials))
    _write_plans(job, sandbox, runs)
    options = ["-vet=off", wrapped_in(job, sandbox, "runs.sh")]
    # The suite's own patterns pass over a package that a build tag leaves out, which Go refuses if it is named.
    selected = None
    if job.trials or not running.is_whole(job):
        selected = list({run.package.folder: run.package for run in runs}.values())
    finished = sandbox.run(command_for(job, selected, options), {})
    if job.trials:
        return Report(output=finished.output, tried=_tried(job, sandbox, runs, was_stopped=bool(finished.stopped)))
    outputs = [_output(sandbox, run, str(number)) for number, run in enumerate(runs)]
    if finished.stopped or not any(outputs):
        return running.faulted(finished, running.NO_REPORT)
    cases: dict[str, Case] = {}
    for run, output in zip(runs, outputs, strict=True):
        cases |= _cases(run, output)
        if not re.search(r"(?m)^(PASS|FAIL)$", output):
            # The program ended early or never started, so the rest of this file's tests may run anything.
            cases[run.who] = running.case("failed", output or finished.output)
    return Report(cases, output=finished.output)


def _planned(job: Job, package: Package) -> Iterator[_Run]:
    """A test may count on those before it, so it is traced with its whole file."""
    ignored = set(job.ignored)
    names = [name for name in package.files if _is_picked(job, name) and package.id_of(name) not in ignored]
    for number, trial in enumerate(job.trials):
        own = [name for name in names if not selectors_of(package.id_of(name)).isdisjoint(trial.tests)]
        yield _Run(package, str(number), own, math.ceil(trial.patience))
    if job.trials:
        return
    for path in sorted(set(package.files.values())):
        if running.is_wanted(job, path):
            yield _Run(package, path, [name for name in names if package.files[name] == path], job.suite.timeout)


def _is_picked(job: Job, name: str) -> bool:
    with suppress(re.error):
        return re.search(filter_of(job).partition("/")[0], name) is not None
    return True


def _write_plans(job: Job, sandbox: Sandbox, runs: Sequence[_Run]) -> None:
    turns = "trace"
    if job.trials:
        turns = "trial:" + ",".join([*_ALTERED, *_UNALTERED] * job.confirms)
    plans: dict[str, str] = defaultdict(str)
    for number, run in enumerate(runs):
        plans[run.package.notes(sandbox)] += f"{number} {turns} {run.seconds} ^({'|'.join(run.tests)})$ {run.who}\n"
    for folder, plan in plans.items():
        sandbox.put(f"{folder}/plan", plan.encode())


def _output(sandbox: Sandbox, run: _Run, name: str) -> str:
    return (sandbox.get(f"{run.package.notes(sandbox)}/{name}") or b"").decode(errors="replace")


def _cases(run: _Run, output: str) -> dict[str, Case]:
    """It is empty unless the run ended in time. A test that ended the program has failed."""
    status = re.search(r"\ntelos: exit (\d+)\n\Z", output)
    if status is None or re.search(r"(?m)^panic: test timed out", output):
        return {}
    outcomes = {name: _OUTCOMES[word] for word, name in re.findall(r"--- (PASS|FAIL|SKIP): (\S+) \(", output)}
    if status[1] != "0" and "failed" not in outcomes.values():
        started = re.findall(r"(?m)^=== RUN +([^/\s]+)", output) or run.tests
        outcomes[started[-1]] = "failed"
    return {run.package.id_of(name): running.case(outcome, output) for name, outcome in outcomes.items()}


def _tried(job: Job, sandbox: Sandbox, runs: Sequence[_Run], *, was_stopped: bool) -> tuple[Tried, ...]:
    """A trial has a run in each package that holds one of its tests. One that does not build never will."""
    parts: list[list[Tried]] = [[] for _ in job.trials]
    confirmed = []
    was_cut_short = was_stopped and any(_output(sandbox, run, str(number)) for number, run in enumerate(runs))
    for number, run in enumerate(runs):
        output = _output(sandbox, run, str(number))
        cases = _cases(run, output)
        failed = _failed(cases)[:1]
        if failed and _is_confirmed(sandbox, run, number, failed):
            confirmed.append(f"{run.who} {failed[0]}")
        has_passed = any(case.outcome == "passed" for case in cases.values())
        parts[int(run.who)].append(Tried(bool(cases), failed, has_passed, was_put_off=was_cut_short and not output))
    add_to_log(sandbox, CONFIRMED, confirmed)
    return tuple(map(_joined, parts))


def _failed(cases: Mapping[str, Case]) -> tuple[str, ...]:
    """A subtest's failure is also that of its test."""
    return tuple(test for test, case in cases.items() if case.outcome == "failed" and test.count("::") == 1)


def _is_confirmed(sandbox: Sandbox, run: _Run, number: int, failed: tuple[str, ...]) -> bool:
    repeats = {turn: _cases(run, _output(sandbox, run, f"{number}.{turn}")) for turn in (*_ALTERED, *_UNALTERED)}
    passes = (repeats[turn].get(failed[0]) == Case("passed") for turn in _UNALTERED)
    return all(passes) and all(_failed(repeats[turn]) == failed for turn in _ALTERED)


def _joined(parts: Sequence[Tried]) -> Tried:
    if failed := tuple(test for part in parts for test in part.failed):
        return Tried(has_ended=True, failed=failed)
    return Tried(
        has_ended=all(part.has_ended for part in parts),
        has_passed=any(part.has_passed for part in parts),
        was_put_off=any(part.was_put_off for part in parts),
    )
