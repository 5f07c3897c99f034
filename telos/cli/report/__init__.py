"""`telos report`: one HTML page that needs nothing else and runs nothing."""

from pathlib import Path

from telos.controller.history.report import run_report
from telos.controller.history.status import status
from telos.workspace.storage.keys import redacted

from .graph import drawing
from .page import rendered
from .timeline import moments


def write_report(where: Path, run: str | None, out: Path) -> None:
    """Writes the page of one run or, with none named, of all runs and pending requests."""
    if run:
        found = run_report(where, run)
        states = {task.id: task.state for task in found.status.tasks}
        graph = None
        if found.plan:
            graph = drawing(found.plan.nodes, states)
        page = rendered("run.html", **vars(found), graph=graph, moments=moments(found.history.records))
    else:
        page = rendered("runs.html", status=status(where))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(redacted(page), encoding="utf-8")
