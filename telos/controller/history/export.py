"""`export`: a run as a bundle that a stranger can replay, or as an in-toto statement."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec

from telos.controller.build.plan_build import Log
from telos.gate.codes import Code
from telos.gate.errors import Invalid, Unavailable
from telos.gate.ledger.events import Drafted, Event, Failed, Judged, Opened, Planned, Reviewed, Settled
from telos.gate.ledger.evidence import LEDGER, PLAN, RUNS
from telos.gate.ledger.history import History
from telos.gate.review.judgment import Call
from telos.gate.verdict import Verdict
from telos.merkle_dag.chain import lengthened
from telos.merkle_dag.tree import SUBMODULE, Artifact
from telos.verifier.opening import Where, controller_keys, open_project, silent
from telos.verifier.outcome import as_verdict
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage.bundles import PACK, Bundle, Index, packed, write_bundle
from telos.workspace.storage.home import write_whole
from telos.workspace.storage.keys import redacted
from telos.workspace.storage.store import Journal, Store

from .stored_answers import stored_answers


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
    carried = []
    if run.isalnum():
        carried = list((git.root / RUNS).glob(f"{run}*"))
    if len(carried) != 1:
        raise Invalid(Code.USAGE, repr(run), ["it names no single run here"], "`telos status` lists the runs")
    members = {name: (carried[0] / name).read_bytes() for name in (LEDGER, PLAN)}
    history = History(members[LEDGER])
    return history, members | {LEDGER: lengthened(members[LEDGER])}


def _member(hashed: str) -> str:
    return "kept/" + hashed.removeprefix("blake3:")


def named_texts(history: History) -> dict[str, int]:
    """The hash of each text that the ledger names, with the number of the first record that names it."""
    found: dict[str, int] = {}
    for seq, _, event in history.records:
        for hashed in _texts_of(event):
            found.setdefault(hashed, seq)
    return found


def _texts_of(event: Event) -> list[str]:
    match event:
        case Opened():
            return [hashed for name, hashed in event.inputs.items() if name != "policy"]
        case Planned():
            return [event.plan]
        case Drafted():
            return _transcripts([*event.lookups, event.call])
        case Reviewed():
            return _transcripts([*event.lookups, event.packet.call])
        case Settled():
            return _transcripts(event.calls)
        case Failed():
            return [*_transcripts(event.calls), event.log]
        case _:
            return []


def _transcripts(calls: Sequence[Call]) -> list[str]:
    return [hashed for call in calls if call.provider != "rules" for hashed in (call.request, call.response)]


def commits_of(history: History) -> list[str]:
    tips = (event.base for _, _, event in history.records if isinstance(event, Judged) and event.base)
    return list(dict.fromkeys((history.opened.base, history.opened.start, *tips)))


def _bundled(objects: Objects, store: Store, history: History, stored: dict[str, bytes]) -> Bundle:
    members = {name: stored[name] for name in (LEDGER, PLAN) if name in stored}
    withheld = []
    texts = set(named_texts(history))
    if history.planned:
        texts.discard(history.planned.plan)
    for hashed in texts:
        data = stored.get(_member(hashed))
        if data is None or redacted(text := data.decode(errors="replace")) != text:
            withheld.append(hashed)
        else:
            members[_member(hashed)] = data
    if missing := [commit for commit in commits_of(history) if not objects.info(commit)]:
        cause = f"the run began from the commit {missing[0]}, which this clone does not have"
        raise Unavailable(Code.HISTORY_UNAVAILABLE, cause, "export it from the clone that made it")
    members[PACK] = packed(objects, commits_of(history), list(_blobs(history, members)))
    answers = stored_answers(objects.git, store)
    members |= {f"answers/{name}": data for name, data in answers.items()}
    return Bundle(Index(1, history.run, history.head, tuple(sorted(withheld))), members)


def _blobs(history: History, members: dict[str, bytes]) -> Iterator[str]:
    for artifact in _artifacts(history, members):
        for entry in (artifact.before, artifact.after):
            if entry and entry.mode != SUBMODULE:
                yield entry.object


def _artifacts(history: History, members: dict[str, bytes]) -> Iterator[Artifact]:
    for _, _, event in history.records:
        if isinstance(event, Planned):
            yield from event.frozen
        elif isinstance(event, Settled):
            yield from event.artifacts
        elif isinstance(event, Failed) and _member(event.log) in members:
            yield from msgspec.json.decode(members[_member(event.log)], type=Log).artifacts
