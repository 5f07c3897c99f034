"""Tries many alterations in one start of the runner. Each trial gets its own copies of its test files."""

import posixpath
import re
from collections.abc import Iterator

from telos.gate.testing.outcomes import Case, Report, Tried
from telos.languages.protocol import Job
from telos.languages.running import place, tried
from telos.merkle_dag import limits
from telos.merkle_dag.plan import file_of
from telos.workspace.sandbox.sandbox import Sandbox

# Where each runner keeps a test file's snapshots, from that file's folder.
_SNAPSHOTS = ("__snapshots__/{}.snap", "{}.snapshot")
_COPY = re.compile(r"(^|/)telos(\d+)\.(?=[^/]*$)")


def add_copies(job: Job, sandbox: Sandbox, sources: dict[str, bytes]) -> dict[str, bytes]:
    """Writes the copies, and returns their sources. `probe/marks.js` reads a trial's number from a copy's name."""
    copies = {}
    for index, trial in enumerate(job.trials):
        for path in sorted({file_of(test) for test in trial.tests} & sources.keys()):
            folder, name = posixpath.split(path)
            copy = f"telos{index}.{name}"
            if place(sandbox, posixpath.join(folder, copy), sources[path]):
                copies[posixpath.join(folder, copy)] = sources[path]
            for pattern in _SNAPSHOTS:
                snapshots = sandbox.tree.resolve() / folder / pattern.format(name)
                if snapshots.resolve() == snapshots and snapshots.is_file():
                    place(sandbox, posixpath.join(folder, pattern.format(copy)), snapshots.read_bytes())
    return copies


def trial_of(job: Job, copy: str) -> dict[str, object]:
    """What `probe/trial.js` is told in one copy. Each turn says whether the alteration is on."""
    match = _COPY.search(copy)
    if not (match and job.trials):
        return {}
    path = _COPY.sub(r"\1", copy)
    unaltered = [False] * (limits.UNALTERED_RUNS - 1)
    return {
        "path": path,
        "wanted": [test for test in job.trials[int(match[2])].tests if file_of(test) == path],
        "ignored": [test for test in job.ignored if file_of(test) == path],
        "needsConfirming": job.shares_process,
        "turns": [True, *unaltered, *[True] * limits.ALTERED_REPEATS, False],
    }


def by_trial(job: Job, report: Report) -> Report:
    if report.fault:
        return report
    cases: list[dict[str, Case]] = [{} for _ in job.trials]
    for index, test, case in _originals(report):
        cases[index][test] = case
    results: list[Tried] = [tried(job, own) for own in cases]
    return Report(output=report.output, tried=tuple(results))


def _originals(report: Report) -> Iterator[tuple[int, str, Case]]:
    for test, case in report.cases.items():
        path = file_of(test)
        if copy := _COPY.search(path):
            yield int(copy[2]), _COPY.sub(r"\1", path) + test.removeprefix(path), case
