"""Shows a proposal and the runs' status."""

import time
from collections import defaultdict
from collections.abc import Iterator

from telos.controller.history.status import RunStatus, Status
from telos.council.spending import cost_in_words, dollars
from telos.gate.ledger.history import History
from telos.merkle_dag.hashing import short
from telos.merkle_dag.plan import Node, Plan, Task

from .output import finding_lines
from .text import count, one_line

_TASKS = 200


def plan_tree(plan: Plan) -> Iterator[str]:
    """Each task stands under its last parent, and names the others."""
    yield f"Plan {short(plan.hash)}: {one_line(plan.goal.strip().partition(chr(10))[0])}"
    order = {node.task.id: number for number, node in enumerate(plan.nodes)}
    children = defaultdict(list)
    for node in plan.nodes[:_TASKS]:
        children[max(node.parents, key=order.__getitem__, default="")].append(node)
    stack = [(node, "", node is children[""][-1]) for node in reversed(children[""])]
    while stack:
        node, indent, is_last = stack.pop()
        if is_last:
            branch = indent + "└─"
            below = indent + "   "
        else:
            branch = indent + "├─"
            below = indent + "│  "
        yield f"{branch} {_title(node)}"
        yield f"{below}  {_scope(node.task)}"
        own = children[node.task.id]
        stack += [(child, below, child is own[-1]) for child in reversed(own)]
    if plan.nodes[_TASKS:]:
        yield f"… and {count(len(plan.nodes) - _TASKS, 'more task')}"


def _title(node: Node) -> str:
    name = node.task.id
    if len(node.parents) > 1:
        name += f" (after {', '.join(node.parents)})"
    return one_line(f"{name}: {node.task.requirements}")[:160]


def _scope(task: Task) -> str:
    proof = [*task.tests, *(f"{test} (held out)" for test in task.held_out)]
    if task.check:
        proof.append("a check")
    return one_line(f"writes {', '.join(task.writes)}; proven by {', '.join(proof) or 'the existing tests'}")


def judgments(history: History, plan: Plan) -> Iterator[str]:
    for packet in (review.packet for _, review in history.reviews if review.packet.plan == plan.hash):
        yield one_line(
            f"{packet.call.seat} ({packet.call.model}): {packet.judgment.decision}. {packet.judgment.rationale}"
        )
        for concern in packet.judgment.raised:
            state = history.concerns[concern.id].state
            label = f"{concern.kind}, {concern.severity}"
            if state != "open":
                label += f", {state}"
            yield "  - " + one_line(f"{short(concern.id)} [{label}] {concern.scope}: {concern.claim}")


def status_lines(status: Status, *, in_full: bool) -> Iterator[str]:
    if not status.runs:
        yield "No runs here yet. Start with `telos check`, `telos certify` or `telos build`."
    for run in status.runs:
        settled = sum(task.state == "settled" for task in run.tasks)
        progress = f"{run.state:<15}  {settled}/{len(run.tasks)} settled"
        if run.cost:
            progress += f"  {dollars(run.cost)}"
        yield f"{run.run}  {_when(run.started)}  {progress}  {one_line(run.title)[:70]}"
        for hold in run.holds:
            yield "  " + one_line(
                f"hold by {hold.seat} ({hold.risk} risk, {hold.state}) until {_when(hold.until)}: {hold.claim}"
            )
        if in_full:
            yield from _details(run)
        else:
            yield from (
                "  " + one_line(f"request {short(r.request or '')} for {r.role}: {r.path or ''} {r.message}")
                for r in run.requests
            )
    for row in status.standing:
        record = row.record
        group = " / ".join(filter(None, (row.seat, row.model, row.role, row.team, row.risk)))
        counts = ", ".join(f"{getattr(record, name)} {name}" for name in record.__struct_fields__)
        yield one_line(f"{group}: {counts}; its holds last {row.hold_scale:.2f} times the usual")
    if status.runs and not in_full:
        yield "Next: `telos status RUN` shows one in full. Only `telos verify` says whether a branch may merge."


def _details(run: RunStatus) -> Iterator[str]:
    tokens = f"{run.input_tokens:,} in, {run.output_tokens:,} out"
    if run.unpriced and not run.input_tokens:
        tokens = "not reported"
    yield f"  decision: {run.decision or 'none yet'}; tokens: {tokens}"
    yield f"  cost: {one_line(cost_in_words(run.cost, run.unpriced))}"
    yield from (f"  task {one_line(task.id)}: {task.state}" for task in run.tasks[:_TASKS])
    yield from finding_lines((*run.requests, *run.findings))
    if run.state == "closed":
        yield "Next: telos verify"
    elif run.kind == "certify":
        yield "Next: telos certify"
    else:
        yield f"Next: telos build --run {run.run}"


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
