"""What the tests pin of a change, and the requests that follow from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from telos.gate.codes import Code
from telos.gate.requests import People, Request
from telos.gate.verdict import Finding, Lines, Unpinned
from telos.gate.wording import some_of
from telos.merkle_dag.paths import matcher


@dataclass(frozen=True)
class Tailored:
    """Code that is written to the test: its `source`, and what it does. `test` is the one that it serves, if known."""

    path: str
    line: int
    source: str
    what: str
    test: str = ""


@dataclass(frozen=True)
class Unloaded:
    """A test file that did not load, and a statement of a module that it imports which no other test runs."""

    test_file: str
    statement: Unpinned
    output: str


@dataclass(frozen=True)
class Pinning:
    lines: Lines = field(default_factory=Lines)
    # The text of each unpinned statement that an alteration could have pinned, or that no test runs.
    sources: Mapping[Unpinned, str] = field(default_factory=dict)
    tailored: Sequence[Tailored] = ()
    unloaded: Sequence[Unloaded] = ()
    # The changed files of code in languages whose statements telos cannot read.
    unread: Sequence[str] = ()


def pinning_notes(pinning: Pinning) -> Iterator[str]:
    if pinning.unread:
        yield f"what the tests pin is not known in these files, so read all their changes: {some_of(pinning.unread)}"


def unloaded_findings(pinning: Pinning) -> Iterator[Finding]:
    for each in pinning.unloaded[:1]:
        files = some_of(dict.fromkeys(other.test_file for other in pinning.unloaded))
        message = f"no test runs {each.statement.path}:{each.statement.line}, and these did not load: {files}"
        remedy = (
            "give the suite a `setup` that installs what they need, in the base's telos.toml; "
            "or, if they are not meant to run here, list them there under `paths.excluded_tests`"
        )
        yield Finding(Code.TESTS_UNAVAILABLE, message, remedy, path=each.test_file, output=each.output or None)


def tailored_findings(people: People, pinning: Pinning) -> Iterator[Finding]:
    by_path: dict[str, list[Tailored]] = defaultdict(list)
    for each in pinning.tailored:
        by_path[each.path].append(each)
    for path, own in by_path.items():
        request = Request("code", path, "", "\n".join(dict.fromkeys(each.source for each in own)))
        why = f"line {own[0].line} looks written to the test: it {own[0].what}"
        tests = "\n".join(dict.fromkeys(f"line {each.line} {each.what}: {each.test}" for each in own if each.test))
        yield from people.ask(request, why, path=path, failure=tests)


def unpinned_findings(people: People, pinning: Pinning, unproven: Sequence[str]) -> Iterator[Finding]:
    """A person who is asked about all of a file's change, as one that is `unproven`, is not asked about it twice."""
    needs_proof = matcher(people.policy.paths.require_proof)
    by_path: dict[str, list[Unpinned]] = defaultdict(list)
    for statement in pinning.sources:
        if needs_proof(statement.path) and statement.path not in unproven:
            by_path[statement.path].append(statement)
    for path, own in by_path.items():
        request = Request("proof", path, "", "\n".join(pinning.sources[each] for each in own))
        why = f"the policy requires proof, and no test pins line {some_of(str(each.line) for each in own)}"
        states = "\n".join(f"line {each.line}: {each.state}: {each.witness}" for each in own)
        yield from people.ask(request, why, path=path, failure=states)
