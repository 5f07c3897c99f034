"""What only the user who made the request can settle: the planner's questions, and what a plan leaves out."""

from telos.gate.codes import Code
from telos.gate.ledger.history import History
from telos.gate.verdict import Finding
from telos.merkle_dag.plan import Ask, Plan


def unaccepted(history: History, plan: Plan) -> list[Ask]:
    """What a planner left out without the user's yes. A plan that the user handed in needs none."""
    if history.opened.kind != "idea":
        return []
    accepted = {asked for answer in history.answers for asked in answer.accepted}
    return [ask for ask in plan.asks if ask.left_out and ask.asked not in accepted]


def open_question(history: History, plan: Plan | None) -> Finding | None:
    command = f"telos build --run {history.run} --answer"
    if history.unanswered:
        message = "\n".join(["the planner needs to know more", *history.unanswered])
        return Finding(Code.QUESTION, message, f"answer with `{command} TEXT`")
    if plan and (left_out := unaccepted(history, plan)):
        rows = [f"{ask.asked} (because: {ask.left_out})" for ask in left_out]
        message = "\n".join(["the plan leaves out some of what you asked. Is that all right?", *rows])
        return Finding(Code.QUESTION, message, f"`{command} yes` accepts that; any other answer goes to the planner")
    return None
