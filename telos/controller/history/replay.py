"""`replay`: opens a bundle, decides whose keys to trust, and has each of its records derived again."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace as with_fields
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.errors import Invalid, Refused, Unavailable
from telos.gate.ledger.events import RULES, Judged
from telos.gate.ledger.evidence import LEDGER, PLAN
from telos.gate.ledger.history import History
from telos.gate.ledger.stored import broken, read_plan
from telos.gate.policy import Policy, ProofSettings, SandboxSettings
from telos.gate.verdict import Verdict
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.hashing import content_hash
from telos.merkle_dag.plan import Suite
from telos.verifier.harness import Harness
from telos.verifier.opening import Where, policy_at, silent
from telos.verifier.outcome import as_verdict
from telos.verifier.project import Progress, Project
from telos.workspace.git import refs
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.storage import signatures
from telos.workspace.storage.bundles import PACK, Bundle, invalid, read_bundle, unpack
from telos.workspace.storage.home import scratch
from telos.workspace.storage.store import Journal, Store

from .export import commits_of, named_texts
from .moved_modules import MigratingHarness
from .rederiving import differs, rederive, without_keys
from .status import current_verdict


@as_verdict
def replay(path: Where, *, host_ports: Sequence[int] = (), where: Where = ".", progress: Progress = silent) -> Verdict:
    """`merge_status` is null if the recorded outcome came out again, and the notes say what that was."""
    bundle = read_bundle(Path(path))
    history = History(bundle.members[LEDGER])
    if (history.run, history.head) != (bundle.index.run, bundle.index.head) or not history.records:
        raise broken(f"record {len(history.records) + 1} is missing, or it is not the ledger that was exported")
    if history.opened.rules > RULES:
        cause = f"the run was judged by version {history.opened.rules} of the rules, and this telos has {RULES}"
        raise Unavailable(Code.RULES_UNAVAILABLE, cause, "upgrade telos")
    kept = _texts(bundle, history)
    with ExitStack() as stack:
        folder = stack.enter_context(scratch())
        git, own_policy = _surroundings(Path(where), folder, is_sha256=len(history.opened.base) == 64)
        first, *later = commits_of(history)
        (folder / "grafts").write_text("".join([f"{first}\n", *(f"{commit} {first}\n" for commit in later)]))
        git = with_fields(git.writing_to(folder / "objects"), grafts=folder / "grafts")
        objects = stack.enter_context(closing(Objects(git)))
        try:
            unpack(objects, bundle.members[PACK], commits_of(history))
        except Malformed as error:
            raise invalid(Path(path), str(error)) from None

        @cache
        def project_at(tip: str) -> Project:
            tree = objects.without_evidence(objects.tree_of(tip))
            policy = policy_at(objects, tree, "the run's base", checks_days=False)
            if policy is None:
                raise invalid(Path(path), "its base has no telos.toml")
            (folder / tip).mkdir()
            # The sandbox settings are this repository's, because a bundle must not choose what its tests can see.
            sandbox = SandboxSettings()
            if own_policy:
                sandbox = own_policy.sandbox
            kind = Harness
            if history.opened.rules == 1:
                kind = MigratingHarness
            harness = kind(objects, folder / tip, sandbox, tree, host_ports=host_ports)
            stack.callback(harness.stop)
            # No finding rests on the time allowed for alterations, so a replay spends none.
            policy = replace(policy, suites=tuple(map(_portable, policy.suites)), proof=ProofSettings(0))
            return Project(objects, harness, Store(folder / "store"), "the run's base", tip, policy, progress)

        notes = list(_trust(history, own_policy, project_at(_tip_at(history, len(history.records))).policy))
        journal = Journal.create(folder / "run", b"", kept)
        notes += dict.fromkeys(_rederive_all(bundle, history, journal, project_at))
    return _reproduced(history, journal, notes)


def _tip_at(history: History, seq: int) -> str:
    """The base's tip for the command that wrote that record. Each command notes it as it ends."""
    tip = history.opened.base
    for record in history.records:
        if isinstance(record.event, Judged):
            tip = record.event.base or history.opened.base
            if record.seq >= seq:
                break
    return tip


def _rederive_all(
    bundle: Bundle, history: History, journal: Journal, project_at: Callable[[str], Project]
) -> Iterator[str]:
    """Derives each record in turn and adds it to the journal. Gives the notes."""
    if history.opened.rules < RULES:
        yield f"it was judged by version {history.opened.rules} of the rules; `telos verify` judges by version {RULES}"
    answers = [signatures.opened(name, data) for name, data in bundle.under("answers/").items()]
    ledger = bundle.members[LEDGER]
    for record, line in zip(history.records, ledger.splitlines(keepends=True), strict=True):
        project = _as_of(project_at(_tip_at(history, record.seq)), record.at)
        run = without_keys(project, journal, [answer for answer in answers if answer.at <= record.at])
        try:
            rederive(run, record, history, ledger)
        except FileNotFoundError:
            yield f"record {record.seq + 1} was not derived again, since a text that it needs was withheld"
        yield from run.notes
        journal.add_lines(line)


def _as_of(project: Project, at: float) -> Project:
    """The project as it was at that time, so that a key counts up to its last day and no further."""
    return with_fields(project, policy=project.policy.as_of(at), clock=lambda: at)


def _texts(bundle: Bundle, history: History) -> dict[str, bytes]:
    """The plans and transcripts, each checked against the hash by which the ledger names it."""
    kept = {f"blake3:{name}": data for name, data in bundle.under("kept/").items()}
    plans = {planned.plan for _, planned in history.plans}
    if history.planned:
        kept[history.planned.plan] = bundle.members.get(PLAN, b"")
    named = named_texts(history)
    for hashed, seq in named.items():
        if hashed not in kept and hashed in bundle.index.withheld:
            continue
        data = kept.get(hashed, b"")
        if hashed in plans:
            actual = read_plan(data).hash
        else:
            actual = content_hash(data)
        if actual != hashed:
            raise differs(history.records[seq], f"the text {hashed} that it names is missing or altered")
    return {hashed: data for hashed, data in kept.items() if hashed in named}


def _surroundings(where: Path, folder: Path, *, is_sha256: bool) -> tuple[Git, Policy | None]:
    """The repository to work in, and its policy. Outside one that has a policy, an empty one is made."""
    with suppress(Invalid):
        git = Git.discover(where)
        tip = refs.commit_of(git, "HEAD")
        with suppress(Unavailable):
            tip = refs.base_of(git, None)[1]
        with closing(Objects(git)) as objects:
            if tip and (
                policy := policy_at(objects, objects.tree_of(tip), "this repository's base", checks_days=False)
            ):
                return git, policy
    (folder / "project").mkdir()
    return Git.create(folder / "project", is_sha256=is_sha256), None


def _trust(history: History, own: Policy | None, bundled: Policy) -> Iterator[str]:
    """Refuses a run with an unknown signer, and yields a note on why each key is trusted."""
    if own:
        policy = own
        whose = "this repository's policy"
    else:
        policy = bundled
        whose = "its own policy"
    for key in sorted(history.signers):
        name = policy.as_of(history.signed_until[key]).keys("controller").get(key)
        if name is None:
            raise Refused(
                Code.UNKNOWN_SIGNER,
                f"the run is signed by {key}, which {whose} does not list",
                "replay it where it was made",
            )
        if own:
            yield f"signed by {name}, whom this repository's policy lists"
        else:
            yield f"the key of {name} was taken on trust: {key}"
    if own is None and (people := bundled.keys("owner", "reviewer")):
        yield f"the keys of these people were taken on trust: {', '.join(people.values())}"


def _portable(suite: Suite) -> Suite:
    """An interpreter that is not where it was on the run's machine is looked for by its name."""
    program = suite.command[0]
    if os.path.isabs(program) and not os.path.exists(program):
        name = os.path.basename(program)
        if name.startswith("python"):
            name = "python3"
        return replace(suite, command=(name, *suite.command[1:]))
    return suite


def _reproduced(history: History, journal: Journal, notes: list[str]) -> Verdict:
    summary = f"all {len(history.records)} records came out as recorded; the recorded outcome is {_outcome(history)}"
    verdict = Verdict(merge_status=None, run=history.run, decision=history.decision, notes=(*notes, summary))
    if history.planned is None:
        return verdict
    plan = journal.plan(history.planned.plan)
    return replace(verdict, plan_hash=plan.hash, tasks=history.task_states(plan))


def _outcome(history: History) -> str:
    judged = current_verdict(history)
    if judged is None:
        return "unfinished"
    outcome = judged.status or "authorized"
    if codes := sorted({finding.code for finding in judged.findings}):
        return f"{outcome} ({', '.join(codes)})"
    return outcome
