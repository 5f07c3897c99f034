"""Writes the message of a build's commit from its plan."""

import textwrap
from collections.abc import Iterator

from telos.merkle_dag.plan import Plan
from telos.workspace.storage.keys import redacted

_WIDTH = 72
_SUBJECT_CHARS = 100
_ROWS = 20
_ROW_CHARS = 400


def commit_message(run: str, plan: Plan) -> str:
    subject, _, body = redacted(plan.goal).strip().partition("\n")
    if len(subject) > _SUBJECT_CHARS:
        body = f"{subject}\n{body}"
    paragraphs = [subject[:_SUBJECT_CHARS], _wrapped(body) or _listed([task.requirements for task in plan.tasks])]
    paragraphs += _asks(plan)
    paragraphs.append(f"Telos-Run: {run}\nTelos-Plan: {plan.hash}\n")
    return "".join(each for each in "\n\n".join(paragraphs) if each.isprintable() or each == "\n")


def _asks(plan: Plan) -> Iterator[str]:
    """A lone thing asked is what the subject says already."""
    answered = [ask.asked for ask in plan.asks if not ask.left_out]
    if answered and len(plan.asks) > 1:
        yield f"Asked for:\n{_listed(answered)}"
    if left_out := [f"{ask.asked} ({ask.left_out})" for ask in plan.asks if ask.left_out]:
        yield f"Left out:\n{_listed(left_out)}"


def _wrapped(text: str, indent: str = "") -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, text.strip().splitlines()))


def _listed(rows: list[str]) -> str:
    shown = [textwrap.shorten(redacted(row), _ROW_CHARS, placeholder=" …") for row in rows[:_ROWS]]
    if rows[_ROWS:]:
        shown.append(f"and {len(rows) - _ROWS:,} more")
    return "\n".join(_wrapped(f"- {row}", "  ") for row in shown)
