"""The one comment that telos keeps on a pull request. Text from the change stays text in it."""

import html
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from telos.connectors.hosts.protocol import MARKER, Host
from telos.connectors.hosts.rest import HostFault
from telos.gate.verdict import Finding, Lines, Verdict
from telos.workspace.storage.keys import redacted

from .annotations import verbatim
from .output import finding_lines, sentence
from .reading_list import headline, place, reason, stretches
from .text import count, one_line

# GitHub refuses a comment of more than 65,536 characters.
_CHARACTERS = 60_000
_FINDINGS = 10
_PLACES = 50


def commented(host: Host, verdict: Verdict) -> Verdict:
    """A comment that cannot be written, as with a fork's read-only token, changes no verdict."""
    text = f"{MARKER}\n"
    for block in map(redacted, _blocks(host, verdict)):
        if len(text) + len(block) > _CHARACTERS:
            text += "\nThe job's log has the rest.\n"
            break
        text += f"\n{block}\n"
    try:
        host.comment(text.rstrip())
    except HostFault as fault:
        return replace(verdict, notes=(*verdict.notes, f"the comment was not written: {fault}"))
    return verdict


def _blocks(host: Host, verdict: Verdict) -> Iterator[str]:
    yield f"## telos: {verdict.merge_status}"
    yield f"<p>{_text(sentence(verdict))} The commit is <code>{_text(host.head[:12])}</code>.</p>"
    yield from _findings("For a person to decide", [each for each in verdict.findings if each.is_answerable])
    yield from _findings("To mend", [each for each in verdict.findings if not each.is_answerable])
    if verdict.lines and verdict.lines.changed:
        yield from _reading_list(host, verdict.lines)
    if verdict.notes:
        yield verbatim("\n".join(f"note: {one_line(note)}" for note in verdict.notes))


def _findings(title: str, findings: Sequence[Finding]) -> Iterator[str]:
    if findings:
        yield f"### {title}"
    yield from (verbatim("\n".join(finding_lines([finding]))) for finding in findings[:_FINDINGS])
    if findings[_FINDINGS:]:
        yield f"… and {count(len(findings) - _FINDINGS, 'more finding')}, which the job's log has."


def _reading_list(host: Host, lines: Lines) -> Iterator[str]:
    yield f"### {headline(lines)}"
    rows = stretches(lines.unpinned)
    items = []
    for entry in rows[:_PLACES]:
        link = html.escape(host.link(entry.path, entry.line, entry.last_line))
        items.append(
            f'<li><a href="{link}"><code>{_text(place(entry))}</code></a> <code>{_text(reason(entry))}</code></li>'
        )
    if items:
        yield "\n".join(["<ul>", *items, "</ul>"])
    if rows[_PLACES:]:
        yield f"… and {count(len(rows) - _PLACES, 'more place')}."


def _text(text: str) -> str:
    return html.escape(one_line(text))
