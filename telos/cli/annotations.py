"""Reports a verdict to GitHub Actions, as annotations and a job summary."""

import html
import os
import sys
from collections.abc import Iterator, Mapping

from telos.gate.verdict import Finding, Lines, Unpinned, Verdict

from .output import finding_lines, sentence
from .reading_list import reading_lines, reason, stretches
from .text import count, harmless, one_line

# GitHub shows ten annotations of a kind for a step, and drops a summary of more than 1 MiB whole.
_ANNOTATIONS = 10
_FINDINGS = 25
_CHARACTERS = 4000
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def announce(verdict: Verdict) -> None:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    # The line break ends any progress line: a command counts only at the start of one.
    unpinned = stretches((verdict.lines or Lines()).unpinned)
    commands = [*map(_annotation, verdict.findings[:_ANNOTATIONS]), *map(_notice, unpinned[:_ANNOTATIONS])]
    print("", *commands, sep="\n", file=sys.stderr)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.writelines(f"{block}\n\n" for block in _summary(verdict))
        except OSError as error:
            print(one_line(f"note: the job summary was not written: {error}"), file=sys.stderr)


def _annotation(finding: Finding) -> str:
    level = "warning"
    if finding.blocks:
        level = "error"
    properties = {"title": f"telos: {finding.code}", "file": finding.path}
    return _command(level, properties, f"{_cut(finding.message)}\nRemedy: {_cut(finding.remedy)}")


def _notice(entry: Unpinned) -> str:
    lines = {"line": str(entry.line), "endLine": str(entry.last_line)}
    return _command("notice", {"title": "telos: read this", "file": entry.path, **lines}, reason(entry))


def _command(level: str, properties: Mapping[str, str | None], message: str) -> str:
    named = ",".join(f"{key}={harmless(value).translate(_PROPERTY)}" for key, value in properties.items() if value)
    return f"::{level} {named}::{harmless(message).translate(_DATA)}"


def _summary(verdict: Verdict) -> Iterator[str]:
    yield f"## telos: {verdict.merge_status or 'no change was judged'}"
    yield f"<p>{html.escape(one_line(sentence(verdict)))}</p>"
    for finding in verdict.findings[:_FINDINGS]:
        yield verbatim("\n".join(finding_lines([finding])))
    if rest := verdict.findings[_FINDINGS:]:
        yield f"… and {count(len(rest), 'more finding')}; `--json` lists them all."
    if reading_list := "\n".join(reading_lines(verdict.lines)):
        yield verbatim(reading_list)
    if verdict.notes:
        yield verbatim("\n".join(f"note: {one_line(note)}" for note in verdict.notes))


def verbatim(text: str) -> str:
    """Markdown reads nothing inside `pre`, blank lines included, until a closing tag, which escaping rules out."""
    return f"<pre>{html.escape(_cut(harmless(text)))}</pre>"


def _cut(text: str) -> str:
    if len(text) <= _CHARACTERS:
        return text
    half = _CHARACTERS // 2
    return f"{text[:half]}\n[cut here; the job's log has more]\n{text[-half:]}"
