"""Prints a verdict: its findings, a sentence, and the next command."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from telos.gate.verdict import Assurance, Finding, Verdict
from telos.merkle_dag.hashing import short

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
        shown = f"\x1b[1;{_COLOURS[word]}m{word}\x1b[0m{colon}{rest}" if is_coloured and word in _COLOURS else line
        print(shown.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))


def conclude(
    verdict: Verdict, as_json: bool, *, before: Iterable[str] = (), next_step: str = "", **extra: object
) -> int:
    if as_json:
        print_json(msgspec.to_builtins(verdict) | extra)
    else:
        say([*before, *finding_lines(verdict.findings), *_note_lines(verdict.notes)])
        say(filter(None, [sentence(verdict), next_step and f"Next: {one_line(next_step)}"]))
    return EXIT[verdict.merge_status]


def _note_lines(notes: Sequence[str]) -> Iterator[str]:
    yield from (f"note: {one_line(note)}" for note in notes[:_SHOWN])
    if notes[_SHOWN:]:
        yield f"… and {count(len(notes) - _SHOWN, 'more note')}; `--json` lists them all"


def finding_lines(findings: Iterable[Finding]) -> Iterator[str]:
    findings = list(findings)
    for finding in findings[:_SHOWN]:
        where = [f"task {finding.task}" if finding.task else "", finding.path or ""]
        request = f" {short(finding.request)}" if finding.request else ""
        first, _, rest = finding.message.partition("\n")
        yield f"{finding.code}{request}: " + one_line(": ".join([*filter(None, where), first]))
        if output := f"{rest}\n{finding.output or ''}".strip("\n"):
            yield from quoted(output, None if finding.request else _OUTPUT_LINES)
        yield f"    remedy: {harmless(' '.join(finding.remedy.split()))}"
    if findings[_SHOWN:]:
        yield f"… and {count(len(findings) - _SHOWN, 'more finding')}; `--json` lists them all"


def sentence(verdict: Verdict) -> str:
    match verdict.merge_status:
        case "ready":
            return (
                f"Ready: {_grounds(verdict.assurance)}" if verdict.assurance else "Ready: there is no change to judge."
            )
        case "blocked":
            return f"Blocked: {_totals(verdict.findings)}."
        case "unknown":
            return "Unknown: telos could not tell, which does not count against the work."
        case "error":
            return "Error: nothing was done."
    return "Authorized: the plan may be built. Nothing is built yet." if verdict.decision == "authorized" else ""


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
    writer = "the author's own" if assurance.tests_by_author else "frozen"
    proof = (
        f"{writer} tests failed before the change and pass after it"
        if assurance.proof == "new"
        else "no new test proves it, and the existing ones hold"
    )
    review = "Only rules reviewed it, with no model and no breakout."
    if assurance.model_reviewers:
        attack = f"{assurance.breakout} tried to break it" if assurance.breakout else "there was no breakout"
        review = f"Reviewed by {', '.join(assurance.model_reviewers)}; {attack}."
    people = f" People answered {count(len(assurance.answered), 'request')}." if assurance.answered else ""
    tally = f"{assurance.tests_passed:,} passed"
    if assurance.tests_failing:
        tally += f"; {assurance.tests_failing:,} failed, as on the base, and so protected nothing"
    return f"{proof} ({tally}). {review}{people}"
