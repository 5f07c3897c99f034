"""Records the user's answer to a run's open question."""

import re

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.ledger.events import Clarified
from telos.gate.review.questions import open_question, unaccepted
from telos.merkle_dag import limits
from telos.proposal.draft import for_the_ledger
from telos.proposal.run import OpenRun

_YES = re.compile(r"(?i)(y|yes|ok|okay)[.!]?")


def record_answer(run: OpenRun, answer: str) -> None:
    history = run.history
    plan = None
    if history.planned:
        plan = run.plan
    question = open_question(history, plan)
    if question is None:
        raise Invalid(Code.USAGE, "--answer", [f"the run {history.run} has no open question"], "leave it out")
    if not 0 < len(answer.strip()) <= limits.QUESTION_CHARS:
        problem = f"it must have 1 to {limits.QUESTION_CHARS:,} characters"
        raise Invalid(Code.USAGE, "--answer", [problem], "answer briefly, or start a new run with `--doc FILE`")
    accepted: tuple[str, ...] = ()
    if plan and not history.unanswered and _YES.fullmatch(answer.strip()):
        accepted = tuple(ask.asked for ask in unaccepted(history, plan))
    asked = "\n".join(history.unanswered) or question.message
    run.append(Clarified(asked, for_the_ledger(answer), accepted))
