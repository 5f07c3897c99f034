"""The steps that every runner takes."""

import os
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from telos.gate.testing.outcomes import WHOLE_RUN, Case, Outcome, Report, Tried
from telos.merkle_dag import limits
from telos.merkle_dag.plan import file_of
from telos.workspace.sandbox.execute import Finished
from telos.workspace.sandbox.sandbox import Sandbox

from .protocol import Job

FORGED = "its report passes or lacks a test that always fails, so the runner or its assertions were tampered with"
NO_REPORT = "it ended without a complete report"


def place(sandbox: Sandbox, path: str, data: bytes) -> bool:
    """Writes a file in the tree, unless a link or another file is in the way: this process is not sandboxed."""
    target = sandbox.tree.resolve() / path
    if target.resolve() != target:
        return False
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
    except OSError:
        return False
    return True


def add_hidden(job: Job, sandbox: Sandbox) -> str:
    """Writes the job's hidden files into the tree. Returns the fault if one could not be written."""
    refused = [path for path, data in job.hidden.items() if not place(sandbox, path, data)]
    if refused:
        return f"a link or a file is in the way of {refused[0]}"
    return ""


def tree_files(sandbox: Sandbox, folder: str) -> Iterator[str]:
    """The regular files under a folder of the tree, by their paths from its root."""
    top = sandbox.tree.resolve()
    if (top / folder).resolve() != top / folder:
        return
    for parent, folders, names in os.walk(top / folder):
        folders[:] = sorted(name for name in folders if name not in (".git", "node_modules", ".venv"))
        for name in sorted(names):
            path = Path(parent, name)
            if path.is_file() and not path.is_symlink():
                yield str(path.relative_to(top))


class TreeTexts:
    """The files of a sandbox whose paths have these endings, read before anything runs there."""

    def __init__(self, sandbox: Sandbox, endings: tuple[str, ...]) -> None:
        self.paths = [path for path in tree_files(sandbox, "") if path.endswith(endings)]
        self._data = {path: (sandbox.tree / path).read_bytes() for path in self.paths}

    def text(self, path: str) -> str:
        return self._data.get(path, b"").decode("utf-8-sig", errors="replace")


def is_whole(job: Job) -> bool:
    return not job.only or WHOLE_RUN in job.only


def is_wanted(job: Job, path: str) -> bool:
    """Whether the job asks for a test in that file."""
    return is_whole(job) or any(Path(path).is_relative_to(file_of(selector)) for selector in job.only)


def without(words: Sequence[str], switches: Collection[str], valued: Collection[str] = ()) -> list[str]:
    """A command less some options. A `valued` option takes the next word too, unless it has an `=`.

    A switch takes a `true` or a `false` that follows it, which would otherwise be left to name a file.
    """
    kept = []
    is_value_next = is_truth_next = False
    for word in words:
        if is_value_next or (is_truth_next and word in ("true", "false")):
            is_value_next = is_truth_next = False
            continue
        name, equals, _ = word.partition("=")
        is_value_next, is_truth_next = name in valued and not equals, word in switches
        if name not in switches and name not in valued:
            kept.append(word)
    return kept


def canary_name(seed: str | None = None) -> str:
    """The same seed gives the same name. With none, it is a new one each time."""
    draw = random.Random(seed)
    verbs = ("reads", "keeps", "returns", "handles", "parses", "accepts", "builds", "sorts")
    nouns = ("value", "input", "entry", "record", "field", "option", "item", "name")
    return f"{draw.choice(verbs)} {draw.choice(nouns)} {draw.randrange(100_000, 1_000_000)}"


def case(outcome: Outcome, output: str = "") -> Case:
    """A long failure keeps both ends: some runners put the message first, and others last."""
    if outcome != "failed":
        return Case(outcome)
    if len(output) > limits.FAILURE_CHARS:
        half = limits.FAILURE_CHARS // 2 - 3
        output = f"{output[:half]}\n...\n{output[-half:]}"
    return Case(outcome, output)


def faulted(finished: Finished, fault: str) -> Report:
    return Report(fault=finished.stopped or fault, output=finished.output, timed_out=finished.timed_out)


def unloaded(job: Job, finished: Finished, fault: str) -> Report:
    """For tests that did not build or load. If only some files were wanted, they fail, which can be proof."""
    if finished.stopped or is_whole(job):
        return faulted(finished, fault)
    return Report({file_of(selector): case("failed", finished.output) for selector in job.only})


def conclude(job: Job, finished: Finished, found: Iterable[tuple[str, Case]]) -> Report:
    """The report of a run. Tests that share an id are numbered in the order found."""
    if finished.stopped:
        return faulted(finished, finished.stopped)
    cases: dict[str, Case] = {}
    counts: dict[str, int] = {}
    for name, result in found:
        test = name
        while test in cases:
            counts[name] = counts.get(name, 1) + 1
            test = f"{name}[{counts[name]}]"
        cases[test] = result
    if finished.status and is_whole(job) and all(result.outcome != "failed" for result in cases.values()):
        cases[WHOLE_RUN] = case("failed", finished.output)
    return Report(cases, output=finished.output)


def tried(job: Job, cases: Mapping[str, Case]) -> Tried:
    """How one trial ended, given its cases."""
    ignored = {*job.ignored, WHOLE_RUN}
    outcomes = {test: result.outcome for test, result in cases.items() if test not in ignored}
    failed = tuple(test for test, outcome in outcomes.items() if outcome == "failed")
    return Tried(bool(cases), failed, "passed" in outcomes.values())
