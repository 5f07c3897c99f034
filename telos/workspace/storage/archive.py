"""Reads the runs that a commit carries."""

from collections.abc import Iterator
from contextlib import suppress

from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.gate.ledger.evidence import LEDGER, PLAN, RUNS, Evidence
from telos.gate.ledger.history import History
from telos.merkle_dag import limits
from telos.workspace.git.objects import TREE, Objects

from .home import cache_folder, write_whole
from .store import CONCERN_MARKS, Store


def run_names(objects: Objects, tree: str) -> list[str]:
    runs = objects.locate(tree, RUNS)
    if runs is None or runs.mode != TREE:
        return []
    return list(objects.folder(runs.object))


def too_large(path: str, limit: int, code: Code) -> Refused:
    return Refused(code, f"{path} is larger than the limit of {limit:,} bytes", "remove it from the branch")


def stored_file(objects: Objects, tree: str, path: str, limit: int, code: Code) -> bytes | None:
    item = objects.find(tree, path)
    if item is None or not item.is_blob:
        return None
    if objects.size(item.object) > limit:
        raise too_large(path, limit, code)
    return objects.read(item.object)


def stored_run(objects: Objects, tree: str, name: str) -> Evidence:
    ledger = stored_file(objects, tree, f"{RUNS}/{name}/{LEDGER}", limits.LEDGER_BYTES, Code.LEDGER_BROKEN)
    return Evidence(
        name, ledger, stored_file(objects, tree, f"{RUNS}/{name}/{PLAN}", limits.PLAN_BYTES, Code.PLAN_TAMPERED)
    )


def histories(objects: Objects, store: Store, base: str) -> Iterator[History]:
    """This clone's runs and the merged ones, where a seat raised a concern."""
    own = {journal.history.run: journal.history for journal in store.journals(*CONCERN_MARKS)}
    runs = objects.locate(objects.tree_of(base), RUNS)
    if runs and runs.mode == TREE:
        for path in _with_concerns(objects, runs.object):
            if path.partition("/")[0] not in own:
                with suppress(Refused):
                    yield History(objects.files(runs.object).data(path) or b"", signatures=False)
    yield from own.values()


def _with_concerns(objects: Objects, runs: str) -> list[str]:
    """Which ledgers are worth reading. That depends only on the folder's content, so it is looked up once."""
    kept = cache_folder() / "concerns" / runs
    with suppress(OSError):
        return kept.read_text().splitlines()
    found = objects.git.maybe("grep", "-l", "-F", *(f"-e{mark}" for mark in CONCERN_MARKS), runs, "--", f"*/{LEDGER}")
    paths = [line.removeprefix(runs + ":") for line in (found or "").splitlines()]
    with suppress(OSError):
        write_whole(kept, "\n".join(paths).encode())
    return paths
