"""The market gate: a packet for each team, derived from the run's records and checked again against the branch."""

import msgspec

from telos.gate.breakout import breakout
from telos.merkle_dag.tree import bound, tree_hash
from telos.proposal.run import OpenRun

from .design.check_design import components


class TeamPacket(msgspec.Struct, frozen=True):
    """`work` is the tree hash of what the team settled."""

    team: str
    worker: str | None
    attempts: int
    work: str | None
    judged_by: str
    certified: bool


def market(run: OpenRun, into: str, branch: str | None) -> tuple[TeamPacket, ...]:
    objects, history, plan = run.site.objects, run.history, run.plan
    settled, result = history.settlements(plan), breakout(run.council, run.people)
    tree = objects.tree_of(f"refs/heads/{branch}") if branch else None
    final = {artifact.path: bound(artifact.after) for artifact in history.artifacts(plan)}
    described = components(objects.files(tree).text(f"{into}/DESIGN.md")) if tree else {}
    judge = f"its frozen checks, and a breakout by {result.seat}" if result.seat else "its frozen checks alone"
    packets = []
    for task in plan.tasks:
        own = settled.get(task.id)
        paths = {artifact.path for artifact in own.artifacts if artifact.after} if own else set()
        is_on_disk = tree is not None and all(bound(objects.entry(objects.find(tree, p))) == final[p] for p in paths)
        listed = {f"{into}/{name}" for name in described[task.id][0]} if task.id in described else set()
        is_described = task.id == "design" or {path for path in paths if final[path]} <= listed
        packets.append(
            TeamPacket(
                team=task.id,
                worker=own.worker if own else None,
                attempts=len(history.failures.get(task.id, ())) + bool(own),
                work=tree_hash(own.artifacts) if own else None,
                judged_by=judge,
                certified=bool(own and is_on_disk and is_described and not result.findings),
            )
        )
    return tuple(packets)
