"""Reads what `cargo test` prints: a section for each crate, in the format of Rust's own harness."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from telos.gate.testing.outcomes import Case
from telos.languages.running import case

_HEADING = re.compile(r"(?m)^ {5}Running .*\((.*)\)$|^ {3}Doc-tests (\S+)$")
_PLANNED = re.compile(r"(?m)^running (\d+) tests?$")
_SUMMARY = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
# What a test writes past the harness may land on either side of its name.
_RESULT = re.compile(r"test (\S+|\S[^\n]* - [^\n]*\(line \d+\)[^\n.]*?)(?: - should panic)? \.\.\. (ignored|FAILED)?")
_FAILURES = re.compile(r"(?s)\nfailures:\n.*?(?=\ntest result: )")
_FAILURE = re.compile(r"(?ms)^---- ([^\n]*) stdout ----\n(.*?)(?=^---- |^failures:$)")
_ENDED_BADLY = re.compile(r"(?m)^error: (doc)?test failed")
_CRASHED = re.compile(r"(?m)^  process didn't exit successfully: .*\((?!exit status: 101\))[^`]*\)$")


@dataclass(frozen=True)
class Section:
    """`program` is the path of a crate's test program. For doctests it is empty."""

    program: str
    library: str
    text: str

    @property
    def has_failed(self) -> bool:
        return _ENDED_BADLY.search(self.text) is not None

    @property
    def is_complete(self) -> bool:
        """Whether the harness accounted for every test that it set out to run, and then ended in the usual way."""
        text = _FAILURES.sub("", self.text)
        planned = [int(count) for count in _PLANNED.findall(text)]
        ended = [sum(map(int, counts)) for counts in _SUMMARY.findall(text)]
        return bool(planned) and sorted(planned) == sorted(ended) and not _CRASHED.search(text)

    def results(self) -> dict[str, Case]:
        """The list of failures at the end decides. If the harness did not get that far, no test has passed."""
        details = "".join(_FAILURES.findall(self.text))
        outputs = dict(_FAILURE.findall(details + "\n"))
        failed = set(re.findall(r"(?m)^ {4}(\S.*)$", details))
        is_complete = self.is_complete
        found = {}
        for name, word in _RESULT.findall(_FAILURES.sub("", self.text)):
            listed = re.sub(r" - compile( fail)?$", "", name)
            if word == "ignored":
                found[name] = case("marked")
            elif word or listed in failed:
                found[name] = case("failed", outputs.get(listed, self.text).strip())
            elif is_complete:
                found[name] = case("passed")
        return found


def sections(text: str) -> Iterator[Section]:
    _, *pieces = _HEADING.split(text)
    for program, library, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        yield Section(program or "", library or "", body)


def finished_test(line: str) -> str:
    found = _RESULT.match(line)
    if found is None:
        return ""
    return found[1]
