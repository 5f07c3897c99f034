"""What a build shows before its verdict: the request, the plan, what reviewers still say, and what it took."""

from collections.abc import Iterator

from telos.controller.history.summary import Summary, Usage
from telos.council.spending import cost_in_words
from telos.gate.ledger.events import Tracked
from telos.merkle_dag.plan import Ask

from .text import count, one_line, quoted
from .views import plan_tree

_REQUEST_LINES = 10
_ROWS = 25


def summary_lines(summary: Summary, seconds: float) -> Iterator[str]:
    yield from request_lines(summary)
    if summary.plan:
        yield from plan_tree(summary.plan)
    for packet in summary.packets:
        judgment = packet.judgment
        yield one_line(f"{packet.call.seat}'s {packet.stage}: {judgment.decision}. {judgment.rationale}")
    concerns = summary.open_concerns
    yield from (one_line(concern_in_words(each)) for each in concerns[:_ROWS])
    if concerns[_ROWS:]:
        yield f"… and {count(len(concerns) - _ROWS, 'more concern')}; `--json` lists them all"
    if summary.usage.calls:
        yield f"Time: {seconds:,.0f} s. {usage_in_words(summary.usage)}"


def request_lines(summary: Summary) -> Iterator[str]:
    if summary.request:
        yield "You asked:"
        rows = quoted(summary.request)
        yield from rows[:_REQUEST_LINES]
        if rows[_REQUEST_LINES:]:
            yield f"    [and {count(len(rows) - _REQUEST_LINES, 'more line')}]"
    if summary.plan is None:
        return
    yield from (f"  - {one_line(ask_in_words(ask))}" for ask in summary.plan.asks)
    if summary.request and not summary.plan.asks:
        yield "  The planner did not say which task answers each thing asked, so compare the plan with it yourself."


def concern_in_words(tracked: Tracked) -> str:
    concern = tracked.concern
    return f"Open concern ({concern.severity}) of {tracked.seat} on {concern.scope}: {concern.claim}"


def ask_in_words(ask: Ask) -> str:
    asked = ask.asked.rstrip(". ")
    if ask.left_out:
        return f"{asked}: LEFT OUT, because: {ask.left_out}"
    if ask.test:
        return f"{asked}: task {ask.task}, proven by {ask.test}"
    return f"{asked}: task {ask.task}, with no test of its own"


def usage_in_words(usage: Usage) -> str:
    tokens = f"{usage.input_tokens:,} in and {usage.output_tokens:,} out"
    if usage.calls and not usage.input_tokens:
        tokens = "not reported"
    cost = cost_in_words(usage.cost, usage.unpriced)
    return one_line(f"Tokens: {tokens}, in {count(usage.calls, 'call')}. Cost: {cost}.")


def summary_fields(summary: Summary) -> dict[str, object]:
    """What `--json` adds to the verdict."""
    asks: tuple[Ask, ...] = ()
    if summary.plan:
        asks = summary.plan.asks
    concerns = [{"seat": each.seat, "stage": each.stage, "concern": each.concern} for each in summary.open_concerns]
    return {"request": summary.request, "asks": asks, "concerns": concerns, "usage": summary.usage}
