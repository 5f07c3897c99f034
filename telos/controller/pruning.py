"""`prune`: removes runs that are merged. Git's history keeps their evidence, and nothing unmerged is touched."""

import time
from contextlib import suppress

from telos.gate.errors import Refused
from telos.gate.evidence import ANSWERS, LEDGER, RUNS
from telos.gate.history import History
from telos.gate.verdict import Verdict
from telos.workspace import refs
from telos.workspace.archive import run_names
from telos.workspace.branches import update_checkout
from telos.workspace.home import cache_folder, remove
from telos.workspace.site import Site

from .opening import Where, open_site, silent
from .outcome import as_verdict


@as_verdict
def prune(where: Where = ".", *, base: str | None = None, older_than: float = 0) -> Verdict:
    """Stages the removal of the base's runs that began more than `older_than` days ago, and drops their transcripts."""
    with open_site(where, base, silent, writes=False) as site:
        objects = site.objects
        tip, head = (objects.tree_of(commit) for commit in (site.base, refs.revision(site.git, "HEAD")))
        merged = run_names(objects, tip)
        old = [name for name in merged if not older_than or _began(site, tip, name) < time.time() - older_than * 86_400]
        folders = [*(f"{RUNS}/{name}" for name in old), *[ANSWERS] * (len(old) == len(merged))]
        on_base = objects.below(tip, ".telos") if merged else {}
        wanted = set(folders)
        paths = [p for p, item in on_base.items() if p.rpartition("/")[0] in wanted and objects.find(head, p) == item]
        if paths:
            update_checkout(site.git.writing_to(None), dict.fromkeys(paths), len(tip))
        for name in old:
            remove(site.store.folder / "runs" / name)
            remove(cache_folder() / "claims" / name)
    gone = sum(path.endswith(LEDGER) for path in paths)
    note = (
        f"merged runs removed: {gone}; the removal is staged, for you to commit"
        if paths
        else "no merged run is left to remove"
    )
    return Verdict(merge_status=None, notes=(note,))


def _began(site: Site, tree: str, run: str) -> float:
    first = (site.objects.files(tree).data(f"{RUNS}/{run}/{LEDGER}") or b"").partition(b"\n")[0]
    with suppress(Refused):
        return History(first + b"\n", signatures=False).records[0].at
    return time.time()
