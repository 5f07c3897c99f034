"""The market gate's packets: one for each team, derived from the run's records and checked again against the branch."""

from collections.abc import Iterator

import msgspec

from telos.gate.market import DESIGN, unlisted
from telos.gate.review.breakout import breakout
from telos.merkle_dag.tree import bound, tree_hash
from telos.proposal.run import OpenRun


class TeamPacket(msgspec.Struct, frozen=True):
    """`work` is the tree hash of what the team settled."""

    team: str
    worker: str | None
    attempts: int
    work: str | None
    judged_by: str
    certified: bool


def market(run: OpenRun, into: str, branch: str | None) -> tuple[TeamPacket, ...]:
    history = run.history
    result = breakout(run.council, run.people)
    judge = "its frozen checks alone"
    if result.seat:
        judge = f"its frozen checks, and a breakout by {result.seat}"
    certified = set[str]()
    if branch and not result.findings:
        certified = set(_delivered(run, into, branch))
    settlements = history.settlements(run.plan)
    packets = []
    for task in run.plan.tasks:
        worker = None
        work = None
        attempts = len(history.failures.get(task.id, ()))
        if settled := settlements.get(task.id):
            worker = settled.worker
            work = tree_hash(settled.artifacts)
            attempts = attempts + 1
        packets.append(TeamPacket(task.id, worker, attempts, work, judge, task.id in certified))
    return tuple(packets)


def _delivered(run: OpenRun, into: str, branch: str) -> Iterator[str]:
    """The teams whose work the branch holds and its design lists."""
    objects = run.project.objects
    tree = objects.tree_of(f"refs/heads/{branch}")
    design = objects.files(tree).text(f"{into}/{DESIGN}")
    present = objects.listing(tree)
    final = {artifact.path: bound(artifact.after) for artifact in run.history.artifacts(run.plan)}
    for team, settled in run.history.settlements(run.plan).items():
        paths = [artifact.path for artifact in settled.artifacts]
        is_held = all(bound(objects.entry(objects.find(tree, path))) == final.get(path) for path in paths)
        if is_held and not unlisted(design, into, team, settled.artifacts, present):
            yield team
