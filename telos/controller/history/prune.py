"""`prune`: removes runs that are merged. Git's history keeps their evidence, and nothing unmerged is touched."""

import time
from contextlib import suppress

from telos.gate.errors import Refused
from telos.gate.ledger.evidence import ANSWERS, LEDGER, RUNS
from telos.gate.ledger.history import History
from telos.gate.verdict import Verdict
from telos.verifier.opening import Where, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Project
from telos.workspace.git import refs
from telos.workspace.git.branches import update_checkout
from telos.workspace.storage.archive import run_names
from telos.workspace.storage.home import cache_folder, remove


@as_verdict
def prune(where: Where = ".", *, base: str | None = None, older_than: float = 0) -> Verdict:
    """Stages the removal of the base's runs that began more than `older_than` days ago, and drops their transcripts."""
    with open_project(where, base, silent, writes=False) as project:
        objects = project.objects
        tip = objects.tree_of(project.base)
        head = objects.tree_of(refs.revision(project.git, "HEAD"))
        merged = run_names(objects, tip)
        old = [
            name for name in merged if not older_than or _began(project, tip, name) < time.time() - older_than * 86_400
        ]
        wanted = {f"{RUNS}/{name}" for name in old}
        if len(old) == len(merged):
            wanted.add(ANSWERS)
        on_base = {}
        if merged:
            on_base = objects.below(tip, ".telos")
        paths = [p for p, item in on_base.items() if p.rpartition("/")[0] in wanted and objects.find(head, p) == item]
        if paths:
            update_checkout(project.git.writing_to(None), dict.fromkeys(paths), len(tip))
        for name in old:
            remove(project.store.folder / "runs" / name)
            remove(cache_folder() / "claims" / name)
    if not paths:
        return Verdict(merge_status=None, notes=("no merged run is left to remove",))
    gone = sum(path.endswith(LEDGER) for path in paths)
    return Verdict(merge_status=None, notes=(f"merged runs removed: {gone}; the removal is staged, for you to commit",))


def _began(project: Project, tree: str, run: str) -> float:
    first = (project.objects.files(tree).data(f"{RUNS}/{run}/{LEDGER}") or b"").partition(b"\n")[0]
    with suppress(Refused):
        return History(first + b"\n", signatures=False).records[0].at
    return time.time()
