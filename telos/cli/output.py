"""Prints a verdict: its findings, a sentence, and the next command."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from telos.gate.codes import Code
from telos.gate.verdict import Assurance, Finding, Verdict
from telos.merkle_dag.hashing import short

from .reading_list import reading_lines
from .text import count, harmless, one_line, quoted

EXIT = {"ready": 0, None: 0, "blocked": 1, "error": 2, "unknown": 3}
_COLOURS = {"Ready": 32, "Blocked": 31, "Error": 31, "Unknown": 33, "Authorized": 32}
_SHOWN = 25
_OUTPUT_LINES = 30


def print_json(value: object) -> None:
    text = json.dumps(msgspec.to_builtins(value))
    print(text.replace("##", "#\\u0023"))


def say(lines: Iterable[str]) -> None:
    is_coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for line in lines:
        word, colon, rest = line.partition(":")
        if is_coloured and word in _COLOURS:
            line = f"\x1b[1;{_COLOURS[word]}m{word}\x1b[0m{colon}{rest}"
        print(line.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))


def conclude(
    verdict: Verdict, as_json: bool, *, before: Iterable[str] = (), next_step: str = "", **extra: object
) -> int:
    if as_json:
        print_json(msgspec.to_builtins(verdict) | extra)
    else:
        say([*before, *finding_lines(verdict.findings), *_note_lines(verdict.notes)])
        say(reading_lines(verdict.lines))
        if summary := sentence(verdict):
            say([summary])
        if next_step:
            say([f"Next: {one_line(next_step)}"])
    return EXIT[verdict.merge_status]


def conclude_with_notes(notes: Iterable[str], as_json: bool, next_step: str = "") -> int:
    """Ends a command that judged nothing."""
    return conclude(Verdict(merge_status=None, notes=tuple(notes)), as_json, next_step=next_step)


def _note_lines(notes: Sequence[str]) -> Iterator[str]:
    yield from (f"note: {one_line(note)}" for note in notes[:_SHOWN])
    if notes[_SHOWN:]:
        yield f"… and {count(len(notes) - _SHOWN, 'more note')}; `--json` lists them all"


def finding_lines(findings: Iterable[Finding]) -> Iterator[str]:
    findings = list(findings)
    shown = findings[:_SHOWN]
    for index, finding in enumerate(shown):
        yield _heading(finding)
        yield from _body(finding)
        # Findings with one remedy share it, and it follows the last of them.
        if _general_remedy(finding) not in map(_general_remedy, shown[index + 1 :]):
            yield from _remedy_lines([other for other in shown if _general_remedy(other) == _general_remedy(finding)])
    if findings[_SHOWN:]:
        yield f"… and {count(len(findings) - _SHOWN, 'more finding')}; `--json` lists them all"


def _general_remedy(finding: Finding) -> list[str]:
    """Its remedy, in the pieces that lie around the request's own hash."""
    if finding.request:
        return finding.remedy.split(short(finding.request))
    return [finding.remedy]


def _remedy_lines(alike: list[Finding]) -> Iterator[str]:
    requests = " ".join(short(finding.request or "") for finding in alike)
    advice, *lines = requests.join(_general_remedy(alike[0])).split("\n")
    label = "remedy"
    if len(alike) > 1:
        label = f"remedy for {len(alike)} of these"
    yield f"    {label}: {harmless(advice)}"
    yield from (f"    | {harmless(line)}" for line in lines)


def _heading(finding: Finding) -> str:
    label = f"{finding.code}"
    if finding.request:
        label += f" {short(finding.request)}"
    parts = []
    if finding.task:
        parts.append(f"task {finding.task}")
    if finding.path:
        parts.append(finding.path)
    parts.append(finding.message.partition("\n")[0])
    return f"{label}: {one_line(': '.join(parts))}"


def _body(finding: Finding) -> list[str]:
    """The rest of the message, and the output. A request is shown whole, since a person signs for all of it."""
    rest = finding.message.partition("\n")[2]
    text = f"{rest}\n{finding.output or ''}".strip("\n")
    if not text:
        return []
    if finding.request or finding.code == Code.QUESTION:
        return quoted(text)
    return quoted(text, _OUTPUT_LINES)


def sentence(verdict: Verdict) -> str:
    match verdict.merge_status:
        case "ready":
            if verdict.assurance:
                return f"Ready: {_grounds(verdict.assurance)}"
            return "Ready: there is no change to judge."
        case "blocked":
            return f"Blocked: {_totals(verdict.findings)}."
        case "unknown" if any(finding.code == Code.QUESTION for finding in verdict.findings):
            return "Unknown: the run waits for your answer."
        case "unknown":
            return "Unknown: telos could not tell, which does not count against the work."
        case "error":
            return "Error: nothing was done."
    if verdict.decision == "authorized":
        return "Authorized: the plan may be built. Nothing is built yet."
    return ""


def _totals(findings: Iterable[Finding]) -> str:
    tests: set[str] = set()
    others = requests = 0
    for finding in findings:
        if finding.awaits_person:
            requests += 1
        elif finding.test:
            tests.update([finding.test, *finding.other_tests])
        elif finding.blocks:
            others += 1
    parts = [count(number, noun) for number, noun in ((len(tests), "failing test"), (others, "finding")) if number]
    if requests:
        parts.append(f"{count(requests, 'request')} for a person")
    return " and ".join(parts)


def _grounds(assurance: Assurance) -> str:
    tally = f"{assurance.tests_passed:,} passed"
    if assurance.tests_failing:
        tally += f"; {assurance.tests_failing:,} failed, as on the base, and so protected nothing"
    grounds = f"{_proof(assurance)} ({tally}). {_review(assurance)}"
    if assurance.answered:
        grounds += f" People answered {count(len(assurance.answered), 'request')}."
    return grounds


def _proof(assurance: Assurance) -> str:
    if assurance.proof != "new":
        return "no new test proves it, and the existing ones hold"
    if assurance.tests_by_author:
        return "the author's own tests failed before the change and pass after it"
    return "frozen tests failed before the change and pass after it"


def _review(assurance: Assurance) -> str:
    if not assurance.model_reviewers:
        return "Only rules reviewed it, with no model and no breakout."
    reviewers = ", ".join(assurance.model_reviewers)
    if assurance.breakout:
        return f"Reviewed by {reviewers}; {assurance.breakout} tried to break it."
    return f"Reviewed by {reviewers}; there was no breakout."
