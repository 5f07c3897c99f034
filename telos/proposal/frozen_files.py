"""Makes a plan's frozen files fit the project's formatter and linter, before anyone reviews them."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from telos.gate.verdict import Finding
from telos.merkle_dag.lineage import hashed
from telos.merkle_dag.plan import Plan
from telos.workspace.git.objects import item_of

if TYPE_CHECKING:
    from telos.verifier.linting import Linting


def formatted(linting: "Linting", start: str, plan: Plan) -> Plan:
    if not plan.files or not linting.linters:
        return plan
    objects = linting.project.objects
    tree = linting.formatted(start, _trees(linting, start, plan)[1], plan.files)
    files = {path: objects.entry(objects.find(tree, path)) or entry for path, entry in plan.files.items()}
    return hashed(replace(plan, files=files), plan.tasks)


def complaints(linting: "Linting", start: str, plan: Plan) -> list[Finding]:
    """What the linters hold against the frozen files, which no worker could mend."""
    if not plan.files or not linting.linters:
        return []
    return linting.findings(*_trees(linting, start, plan), before_the_work=True)


def _trees(linting: "Linting", start: str, plan: Plan) -> tuple[str, str]:
    """The start without the frozen files, and with them.

    Both have an empty file for each that the work will add, since imports are sorted by whether they are the project's.
    """
    objects = linting.project.objects
    written = (path for task in plan.tasks for path in task.writes if path.endswith(".py"))
    bare = objects.edited(start, {path: objects.write(b"") for path in written if not objects.locate(start, path)})
    return bare, objects.edited(bare, {path: item_of(entry) for path, entry in plan.files.items()})
