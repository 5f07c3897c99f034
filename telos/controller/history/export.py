"""`export`: a run as a bundle that a stranger can replay, or as an in-toto statement."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec

from telos.controller.build.plan_build import Log
from telos.gate.codes import Code
from telos.gate.errors import Invalid, Unavailable
from telos.gate.ledger.events import Drafted, Failed, Judged, Opened, Planned, Reviewed, Settled
from telos.gate.ledger.evidence import ANSWERS, LEDGER, PLAN, RUNS
from telos.gate.ledger.history import History
from telos.gate.verdict import Verdict
from telos.merkle_dag.tree import SUBMODULE, Artifact
from telos.verifier.opening import Where, controller_keys, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage.bundles import PACK, Bundle, Index, packed, write_bundle
from telos.workspace.storage.home import write_whole
from telos.workspace.storage.keys import redacted
from telos.workspace.storage.store import Journal, Store


@as_verdict
def export(
    run: str, out: Where, *, form: Literal["bundle", "in-toto"] = "bundle", base: str | None = None, where: Where = "."
) -> Verdict:
    """`run` is one that this clone started, or one whose evidence the checkout carries."""
    git = Git.discover(Path(where))
    store = Store.of(git)
    with closing(Objects(git.writing_to(store.objects))) as objects:
        history, members = _stored(git, store, run)
        if form == "in-toto":
            from .in_toto import attestation

            with open_project(where, base, silent, writes=False) as project:
                write_whole(Path(out), attestation(project.policy, controller_keys(project), history, members))
            return Verdict(merge_status=None, run=history.run, notes=(f"wrote {out}",))
        bundle = _bundled(objects, store, history, members)
        write_bundle(bundle, Path(out))
    notes = [f"wrote {out}"]
    if bundle.index.withheld:
        notes.append(
            f"{len(bundle.index.withheld)} texts are left out: they hold a secret, or only the run's own clone has them"
        )
    return Verdict(merge_status=None, run=history.run, notes=tuple(notes))


def _stored(git: Git, store: Store, run: str) -> tuple[History, dict[str, bytes]]:
    if folder := store.run_folder(run):
        journal = Journal(folder)
        members = {LEDGER: journal.ledger} | {
            f"kept/{path.name}": path.read_bytes() for path in folder.glob("kept/[0-9a-f]*")
        }
        if journal.history.planned:
            members[PLAN] = members.pop(_member(journal.history.planned.plan))
        return journal.history, members
    carried = list((git.root / RUNS).glob(f"{run}*")) if run.isalnum() else []
    if len(carried) != 1:
        raise Invalid(Code.USAGE, repr(run), ["it names no single run here"], "`telos status` lists the runs")
    members = {name: (carried[0] / name).read_bytes() for name in (LEDGER, PLAN)}
    return History(members[LEDGER]), members


def _member(hashed: str) -> str:
    return "kept/" + hashed.removeprefix("blake3:")


def named_texts(history: History) -> dict[str, int]:
    """The hash of each text that the ledger names, with the number of the first record that names it."""
    found: dict[str, int] = {}
    for seq, _, event in history.records:
        calls = (
            [event.call] if isinstance(event, Drafted) else [event.packet.call] if isinstance(event, Reviewed) else []
        )
        calls += event.calls if isinstance(event, Failed | Settled) else ()
        hashes = [hashed for call in calls if call.provider != "rules" for hashed in (call.request, call.response)]
        hashes += [event.log] if isinstance(event, Failed) else [event.plan] if isinstance(event, Planned) else []
        hashes += (
            [hashed for name, hashed in event.inputs.items() if name != "policy"] if isinstance(event, Opened) else []
        )
        for hashed in hashes:
            found.setdefault(hashed, seq)
    return found


def commits_of(history: History) -> list[str]:
    tips = (event.base for _, _, event in history.records if isinstance(event, Judged) and event.base)
    return list(dict.fromkeys((history.opened.base, history.opened.start, *tips)))


def _bundled(objects: Objects, store: Store, history: History, stored: dict[str, bytes]) -> Bundle:
    members = {name: stored[name] for name in (LEDGER, PLAN) if name in stored}
    withheld = []
    for hashed in named_texts(history).keys() - {history.planned.plan if history.planned else ""}:
        data = stored.get(_member(hashed))
        if data is None or redacted(text := data.decode(errors="replace")) != text:
            withheld.append(hashed)
        else:
            members[_member(hashed)] = data
    if missing := [commit for commit in commits_of(history) if not objects.info(commit)]:
        cause = f"the run began from the commit {missing[0]}, which this clone does not have"
        raise Unavailable(Code.HISTORY_UNAVAILABLE, cause, "export it from the clone that made it")
    blobs = [
        entry.object
        for a in _artifacts(history, members)
        for entry in (a.before, a.after)
        if entry and entry.mode != SUBMODULE
    ]
    members[PACK] = packed(objects, commits_of(history), blobs)
    answers = store.answers() | {path.name: path.read_bytes() for path in (objects.git.root / ANSWERS).glob("*.json")}
    members |= {f"answers/{name}": data for name, data in answers.items()}
    return Bundle(Index(1, history.run, history.head, tuple(sorted(withheld))), members)


def _artifacts(history: History, members: dict[str, bytes]) -> Iterator[Artifact]:
    for _, _, event in history.records:
        yield from event.frozen if isinstance(event, Planned) else event.artifacts if isinstance(event, Settled) else ()
        if isinstance(event, Failed) and _member(event.log) in members:
            yield from msgspec.json.decode(members[_member(event.log)], type=Log).artifacts
