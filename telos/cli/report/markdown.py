"""A run as the text of a pull request. What users, models and tests wrote stays text in it."""

import re
from collections.abc import Iterator, Sequence

from telos.cli.annotations import verbatim
from telos.cli.build_summary import ask_in_words, concern_in_words, usage_in_words
from telos.cli.reading_list import headline, place, reason, stretches
from telos.cli.text import count, one_line
from telos.controller.history.status import current_verdict
from telos.controller.history.summary import Summary
from telos.gate.ledger.events import Judged
from telos.workspace.storage.keys import redacted

_ROWS = 50
# A host would make a mention, a link or a closed ticket of these words, unless they are code.
_ACTIVE = r"[^\s`(]*(?:[@#]\w|://|www\.|GH-\d)(?:[^\s`]*[\w/])?"
# An underscore inside a word is no markup.
_MARK = r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])|^[^\w\s]"
_PIECE = re.compile(rf"`(?P<code>[^`]+)`|(?P<active>{_ACTIVE})|{_MARK}")


def as_markdown(summaries: Sequence[Summary]) -> str:
    """The first run gives the title, and each later one is a follow-up."""
    blocks = []
    for index, summary in enumerate(summaries):
        goal = summary.history.opened.title
        if summary.plan:
            goal = summary.plan.goal
        title, _, body = goal.strip().partition("\n")
        blocks.append(f"# {'Follow-up: ' * bool(index)}{_text(title)}")
        blocks += map(_text, filter(str.strip, re.split(r"\n\s*\n|\n(?=\s*[-*] )", body)))
        blocks += [*_asked(summary), *_reviews(summary)]
    blocks += _verdict(current_verdict(summaries[-1].history))
    blocks += [f"Run `{each.history.run}`. {_text(usage_in_words(each.usage))}" for each in summaries]
    return redacted("\n\n".join(blocks))


def _asked(summary: Summary) -> Iterator[str]:
    if summary.request:
        yield from ("## What was asked", verbatim(summary.request))
    yield from _list([f"Asked: {each.question} Answered: {each.answer}" for each in summary.history.answers])
    if summary.plan is None:
        return
    yield from _list(list(map(ask_in_words, summary.plan.asks)))
    yield "## Tasks"
    rows = []
    for task in summary.plan.tasks:
        tests = ", ".join((*task.tests, *task.held_out)) or "the existing tests"
        rows.append(f"{task.id} writes {', '.join(task.writes[:_ROWS])}, and is proven by {tests}")
    yield from _list(rows)


def _reviews(summary: Summary) -> Iterator[str]:
    if summary.packets:
        yield "## Review by models"
    rows = []
    for packet in summary.packets:
        who = f"{packet.call.seat} ({packet.call.model})"
        rows.append(f"{who}, {packet.stage}: {packet.judgment.decision}. {packet.judgment.rationale}")
    rows += map(concern_in_words, summary.open_concerns)
    yield from _list(rows)


def _verdict(judged: Judged | None) -> Iterator[str]:
    if judged is None or judged.status is None:
        yield "## No work has been judged yet"
        return
    yield f"## Recorded verdict: {judged.status}"
    yield from _list([f"{finding.code}: {finding.path or ''} {finding.message}" for finding in judged.findings])
    if judged.lines and judged.lines.changed:
        yield f"{headline(judged.lines)}."
        yield from _list([f"{place(entry)} {reason(entry)}" for entry in stretches(judged.lines.unpinned)])
    yield "This is what the ledger records. `telos verify` judges the branch afresh."


def _list(rows: Sequence[str]) -> Iterator[str]:
    items = [f"- {_text(row)}" for row in rows[:_ROWS]]
    if rows[_ROWS:]:
        items.append(f"- and {count(len(rows) - _ROWS, 'more row')}")
    if items:
        yield "\n".join(items)


def _text(text: str) -> str:
    """One line, with its code spans kept and all other markup made plain."""
    return _PIECE.sub(_plain, one_line(redacted(text)))


def _plain(piece: re.Match[str]) -> str:
    code = piece["code"] or piece["active"]
    if code is None:
        return f"\\{piece[0]}"
    # Two spans that touch would read as one longer fence.
    return f"`{code}`" + " " * bool(_PIECE.match(piece.string, piece.end()))
