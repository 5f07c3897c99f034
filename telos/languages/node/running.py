"""What the runners for node, vitest and jest share: the canary in each test file, and the reading of the report."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from telos.gate.testing.outcomes import Case, Report
from telos.languages.layout import is_test_file
from telos.languages.protocol import Job
from telos.languages.registry import traits_of
from telos.languages.running import (
    FORGED,
    NO_REPORT,
    add_hidden,
    canary_name,
    case,
    conclude,
    faulted,
    is_wanted,
    place,
    tree_files,
)
from telos.workspace.sandbox.execute import Finished
from telos.workspace.sandbox.sandbox import Sandbox

from .tracing import Tracer
from .trials import add_copies, by_trial, trial_of

_REPORT = "report.json"
_SCRIPT = re.compile(r"(?<!\.d)\.[cm]?[jt]sx?$")
_IN_TEST_FOLDER = re.compile(r"(^|/)(tests?|__tests__)/")
_DATA = re.compile(r"(^|/)_*(fixtures?|testdata|snapshots|mocks)_*/")
# These are type-checked and never run.
_TYPE_TEST = re.compile(r"-d\.[cm]?tsx?$")
_DECLARES = re.compile(r"(?m)(^|;)\s*(await )?[xf]?(describe|suite|it|test)(\.\w+)*\s*[(`]|[\"']node:test[\"']")
_MARKER = re.compile(
    r"\.(skip|skipIf|runIf|todo|fails|failing|expectFailure)\b|\bx(it|test|describe)\b"
    r"|\b(skip|todo|fails|expectFailure)\s*[:,}]"
)
_MATCHER = re.compile(
    r"\b(any|anything|closeTo|(?:array|object|string)Containing|stringMatching)\(|\b(asymmetricMatch)\b"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Reported(msgspec.Struct):
    """One result from a reporter in `probe`. With no names it is about the file itself."""

    file: str
    names: list[str]
    # declared: skipped or expected to fail before its body ran. todo: allowed to fail, and did not.
    state: Literal["passed", "failed", "declared", "todo", "skipped", "listed"]
    output: str = ""
    # Given where the runner cannot tell a declared skip from one at run time.
    line: int = 0


@dataclass(frozen=True)
class Prepared:
    """What a runner needs to make its command. `wanted` is from the suite's folder."""

    canary: str
    wanted: list[str]


def owns(path: str) -> bool:
    is_collected = is_test_file(path) or (_IN_TEST_FOLDER.search(path) and not _DATA.search(path))
    return bool(_SCRIPT.search(path) and is_collected)


def with_options(command: Sequence[str], options: list[str]) -> list[str]:
    """npm keeps options for itself unless they follow `--`."""
    if command[0] == "npm" and "--" not in command:
        return [*command, "--", *options]
    return [*command, *options]


def run(
    job: Job,
    sandbox: Sandbox,
    trailer: str,
    command: Callable[[Prepared], list[str]],
    env: dict[str, str] | None = None,
) -> Report:
    """`trailer` is code for the end of each test file, where words in capitals stand for functions in `probe`."""
    if fault := add_hidden(job, sandbox):
        return Report(fault=fault)
    sources = _sources(job, sandbox)
    wanted = [os.path.relpath(path, job.suite.cwd or ".") for path in sources if job.trials or is_wanted(job, path)]
    if job.only and not wanted:
        return Report()
    canary = canary_name()
    variables = {"TELOS_REPORT": f"{sandbox.exchange}/{_REPORT}", "TELOS_CANARY": canary, **(env or {})}
    tracer = Tracer(job, sandbox, variables)
    watched = _add_endings(job, sandbox, sources, trailer, canary)
    finished = sandbox.run(command(Prepared(canary, wanted)), tracer.variables)
    tracer.finish()
    try:
        entries = msgspec.json.decode(sandbox.get(_REPORT) or b"", type=list[Reported])
    except (msgspec.DecodeError, UnicodeError):
        return faulted(finished, NO_REPORT)
    if job.listing and traits_of(job.suite).lists_by_skipping:
        entries = list(map(_as_listed, entries))
    report = _judged(job, sandbox, finished, entries, sources, canary, watched)
    if job.trials:
        return by_trial(job, report)
    return report


def _as_listed(entry: Reported) -> Reported:
    """A type test passes in a listing although nothing has checked it."""
    if entry.state in ("passed", "skipped"):
        return msgspec.structs.replace(entry, state="listed")
    return entry


def _sources(job: Job, sandbox: Sandbox) -> dict[str, bytes]:
    """The files that may hold tests. For trials, these are the copies."""
    paths = (path for path in tree_files(sandbox, job.suite.cwd) if owns(path) or path in job.hidden)
    sources = {path: (sandbox.tree / path).read_bytes() for path in paths}
    if job.trials:
        return add_copies(job, sandbox, sources)
    return sources


def _judged(
    job: Job,
    sandbox: Sandbox,
    finished: Finished,
    entries: list[Reported],
    sources: dict[str, bytes],
    canary: str,
    watched: set[str],
) -> Report:
    by_file: dict[str, list[Reported]] = {}
    for entry in entries:
        by_file.setdefault(os.path.relpath(os.path.join(sandbox.root, entry.file), sandbox.root), []).append(entry)
    if _is_forged(entries, [entry for path in watched for entry in by_file.get(path, ())], canary):
        return faulted(finished, FORGED)
    found = [
        (test.replace(sandbox.root + "/", ""), result)
        for path, own in sorted(by_file.items())
        for test, result in _cases(path, own, sources.get(path, b"").decode(errors="replace"), canary, path in watched)
    ]
    return conclude(job, finished, found)


def _is_forged(entries: list[Reported], watched: list[Reported], canary: str) -> bool:
    canaries = [entry.state for entry in entries if entry.names[-1:] == [canary]]
    claims = any(entry.names and entry.state == "passed" for entry in watched)
    return "passed" in canaries or "todo" in canaries or (claims and not canaries)


def _add_endings(job: Job, sandbox: Sandbox, sources: dict[str, bytes], trailer: str, canary: str) -> set[str]:
    """Appends the trailer to each file that declares tests, and returns their paths."""
    declaring: dict[str, str] = {}
    shared_matchers: set[str] = set()
    for path, source in sources.items():
        text = source.decode(errors="replace")
        if _DECLARES.search(text) and not (_DATA.search(path) or _TYPE_TEST.search(path)):
            declaring[path] = text
        else:
            shared_matchers |= _matchers_in(text)
    watched = set()
    for path, text in declaring.items():
        functions = {
            "CANARY": ("canary.js", canary),
            "FAILING": ("jest-failing.js", canary),
            "MATCHERS": ("matchers.js", sorted(shared_matchers | _matchers_in(text))),
            "RUNNER": ("runners.js", sandbox.root),
            "HOOKED": _hooked(job, path, canary),
        }
        ending = _ending(trailer, functions)
        if place(sandbox, path, sources[path] + ending):
            watched.add(path)
    return watched


def needs_hooks(job: Job) -> bool:
    """Whether the job decides, from a hook in each file, which tests run."""
    return job.listing or bool(job.trials)


def _hooked(job: Job, path: str, canary: str) -> tuple[str, object]:
    if job.listing:
        return "listing.js", canary
    return "trial.js", trial_of(job, path) | {"canary": canary}


def _matchers_in(text: str) -> set[str]:
    return {"".join(groups).lower() for groups in _MATCHER.findall(text)}


def _probe_function(name: str, argument: object) -> str:
    """It is a string to evaluate, so that no compiler or type checker has an opinion of it."""
    source = (Path(__file__).parent / "probe" / name).read_text()
    return f"(0, eval)({json.dumps(source)})({json.dumps(argument)})"


def _ending(trailer: str, functions: Mapping[str, tuple[str, object]]) -> bytes:
    """`functions` gives each word's file in `probe`, and the argument for it."""
    lines = re.sub("|".join(functions), lambda word: _probe_function(*functions[word[0]]), trailer).splitlines()
    return ("\n;" + "".join(f"\n// @ts-ignore\n{line}" for line in lines) + "\n").encode()


def _file_errors(entries: list[Reported]) -> list[str]:
    """The failures of the file itself, outside any test."""
    return [entry.output for entry in entries if not entry.names and entry.state == "failed"]


def _cases(path: str, entries: list[Reported], source: str, canary: str, watched: bool) -> Iterator[tuple[str, Case]]:
    errors = _file_errors(entries)
    canaries = [entry for entry in entries if entry.names[-1:] == [canary]]
    cut_short = watched and not canaries
    if errors or cut_short:
        output = _COLOUR.sub("", "\n".join(errors)) or "its process ended before all its tests had run"
        yield path, case("failed", output)
    all_skipped = any(map(_is_skipped_canary, canaries))
    for entry in entries:
        if not entry.names or entry.names[-1] == canary:
            continue
        if entry.state == "passed" and cut_short:
            continue
        yield "::".join([path, *entry.names]), _case(entry, source, all_skipped)


def _is_skipped_canary(canary: Reported) -> bool:
    """Node reports its failing canary as declared, with a line, so that one does not count as skipped."""
    return canary.state != "failed" and not canary.line


def _case(entry: Reported, source: str, all_skipped: bool) -> Case:
    if entry.state == "failed":
        return case("failed", _COLOUR.sub("", entry.output))
    if entry.state in ("passed", "listed"):
        return case(entry.state)
    # If the canary was skipped too, the cause is something other than a marker on this test.
    if entry.state != "skipped" and not all_skipped and _is_marked(source, entry.line):
        return case("marked")
    return case("skipped")


def _is_marked(source: str, line: int) -> bool:
    if not line:
        return _MARKER.search(source) is not None
    ahead = "\n".join(source.split("\n")[line - 1 : line + 20])
    declaration = re.split(r"=>|\bfunction\b\s*\w*\(", ahead, maxsplit=1)[0]
    aliases = re.findall(r"\b(?:const|let|var)\s+(\w+)\s*=[^;(){}]*\.skip\b", source)
    return bool(_MARKER.search(declaration)) or any(f"{alias}(" in declaration for alias in aliases)
