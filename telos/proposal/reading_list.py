"""The reading list, as a seat is shown it."""

from telos.council.prompts import data
from telos.gate.verdict import Lines

from .run import OpenRun

_SHOWN = 60


def reading_list(run: OpenRun) -> str:
    """The statements of this run's work that are known not to be pinned, or nothing if there are none."""
    paths = {artifact.path for artifact in run.history.artifacts(run.plan)}
    gaps = [each for each in (run.lines or Lines()).unpinned if each.state != "not_tried" and each.path in paths]
    rows = [f"{each.path}:{each.line} {each.state}: {each.witness}" for each in gaps[:_SHOWN]]
    if not rows:
        return ""
    return data("reading list", "\n".join(rows))
