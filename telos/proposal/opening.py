"""The text with which every prompt of a run starts, whatever the seat's part, so that a provider can cache it."""

from collections.abc import Iterator

from telos.council.prompts import data, prompt
from telos.council.situation import headline
from telos.gate.ledger.evidence import in_order
from telos.gate.wording import some_of
from telos.verifier.change import Change

from .run import OpenRun

_EARLIER_RUNS = 5
_GOAL_CHARS = 600


def opening(run: OpenRun) -> str:
    plans = []
    if run.history.planned:
        plans.append(run.plan)
    facts = [f"It is {headline(run.project, run.start, plans)}."]
    if run.history.opened.kind != "certify":
        facts += [*_linters(run), *_earlier_work(run)]
    return prompt("opening", project="\n".join(facts), request=_request(run))


def _linters(run: OpenRun) -> Iterator[str]:
    linters = run.linting.linters
    if any(linter.role == "formats" for linter in linters):
        yield "Its formatter is run for you."
    if labels := [linter.label for linter in linters if not linter.rewrites]:
        yield f"New code and tests must pass {' and '.join(labels)}."


def _earlier_work(run: OpenRun) -> Iterator[str]:
    if not run.history.opened.previous:
        return
    yield "This is a follow-up. The branch holds these changes already, and they are not to be planned or judged again:"
    for earlier in in_order(Change.of(run.project, run.history.opened.start).evidence)[-_EARLIER_RUNS:]:
        yield data("an earlier change", f"{earlier.plan.goal[:_GOAL_CHARS]}\nIn: {some_of(earlier.plan.paths)}")


def _request(run: OpenRun) -> str:
    if not run.request:
        return ""
    blocks = [data("the request", run.request)]
    for each in run.history.answers:
        blocks += [data("a question to the user", each.question), data("the user's answer", each.answer)]
    return prompt("request", request="\n\n".join(blocks))
