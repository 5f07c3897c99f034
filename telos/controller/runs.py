"""Opens a run, and records how it ends."""

import json
import os
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.errors import Refused
from telos.gate.ledger.events import RULES, Closed, Event, Judged, Opened, RunKind, Settled
from telos.gate.ledger.evidence import ANSWERS, LEDGER, PLAN, RUNS, Evidence, Run, in_order
from telos.gate.policy import FILE
from telos.gate.requests import Answer, People
from telos.gate.verdict import Finding, Lines, Verdict, status_of
from telos.merkle_dag import limits
from telos.merkle_dag.chain import shortened
from telos.merkle_dag.hashing import content_hash
from telos.merkle_dag.lineage import plan_bytes
from telos.merkle_dag.plan import Plan
from telos.proposal.run import OpenRun, planned
from telos.verifier.change import Change
from telos.verifier.opening import own_answers
from telos.verifier.project import Project
from telos.workspace.git.branches import evidence_items
from telos.workspace.git.objects import Item
from telos.workspace.storage.keys import Keyring, redacted
from telos.workspace.storage.store import Journal, Raised

_RECORDED_FINDINGS = 20


def start(
    change: Change,
    keys: Keyring,
    head: str,
    subject: Plan | str,
    inputs: Mapping[str, bytes],
    protected: Sequence[str] = (),
) -> Journal:
    """`subject` is the plan, or the idea that one is to be drafted from."""
    kind: RunKind
    if isinstance(subject, str):
        plan = None
        goal = subject
        kind = "idea"
    elif subject.is_from_diff:
        plan = subject
        goal = subject.goal
        kind = "certify"
    else:
        plan = subject
        goal = subject.goal
        kind = "plan"
    title = redacted(goal).strip().partition("\n")[0][:200]
    project = change.project
    earlier = in_order(change.evidence)
    hashes = {name: content_hash(data) for name, data in inputs.items()}
    hashes["policy"] = content_hash(project.objects.files(project.harness.trusted).data(FILE) or b"")
    nonce = os.urandom(16).hex()
    opened = Opened(kind, title, nonce, change.merge_base, head, hashes, last_run(earlier), tuple(protected), RULES)
    kept = {content_hash(data): data for data in inputs.values()}
    events: list[Event] = []
    if plan:
        kept[plan.hash] = plan_bytes(plan)
        events.append(planned(project.objects, project.code_of(head), plan))
    return project.store.open_run(keys.seed, opened, *events, kept=kept)


def last_run(earlier: Sequence[Run]) -> str:
    """The id of the run that a new one follows, or "" if there is none."""
    if not earlier:
        return ""
    return earlier[-1].history.run


def settings(journal: Journal) -> dict[str, str | None]:
    """The run's base, its worker and any branch that it follows up. They stay in this clone, out of the ledger."""
    path = journal.folder / "settings"
    if not path.exists():
        return {}
    return dict(json.loads(path.read_bytes()))


def clone_answers(project: Project) -> list[Answer]:
    """The answers that people gave in this clone, and that the base does not have yet, and any reviews."""
    return [*(answer for answer, _ in own_answers(project).values()), *project.reviews]


def attach(project: Project, journal: Journal, keys: Keyring) -> OpenRun:
    if not project.policy.trusts(*journal.history.signers):
        cause = f"the run {journal.history.run} is signed by a key that the base does not trust"
        raise Refused(Code.UNKNOWN_SIGNER, cause, "start a new run")
    return OpenRun(project, journal, keys, People(project.policy, clone_answers(project)))


def so_far(run: OpenRun) -> Run:
    return Run(run.history, run.plan, run.council.secrets, run.finished_work or run.history.artifacts(run.plan))


def as_evidence(run: OpenRun, *last: Event) -> Evidence:
    """The run as it would be committed after these events. Nothing is written."""
    ledger = run.journal.ledger + run.journal.lines(run.keys.seed, *last)
    return Evidence(run.history.run, ledger, plan_bytes(run.plan), dict(run.council.secrets))


def can_close(findings: Sequence[Finding]) -> bool:
    """Evidence is committed while people have yet to answer, so that they can do so from their own clones."""
    return all(finding.is_answerable for finding in findings)


def close(run: OpenRun, verdict: Verdict) -> None:
    run.append(_judged(run, verdict), Closed(run.plan.hash))


def evidence_files(run: OpenRun, verdict: Verdict | None) -> dict[str, Item]:
    folder = f"{RUNS}/{run.history.run}"
    evidence = as_evidence(run)
    files = {f"{folder}/{LEDGER}": shortened(evidence.ledger or b""), f"{folder}/{PLAN}": evidence.plan or b""}
    return evidence_items(run.project.objects, files | answer_files(run.project, verdict))


def answer_files(project: Project, verdict: Verdict | None) -> dict[str, bytes]:
    """This clone's answers that the verdict rests on."""
    if verdict is None or verdict.assurance is None:
        return {}
    answered = verdict.assurance.answered
    return {
        f"{ANSWERS}/{name}": data for name, (answer, data) in own_answers(project).items() if answer.request in answered
    }


def uncommitted_answers(project: Project, tree: str, verdict: Verdict) -> dict[str, Item]:
    """The answer files that the verdict rests on and that `tree` lacks."""
    files = answer_files(project, verdict)
    if not files:
        return {}
    items = evidence_items(project.objects, files)
    return {path: item for path, item in items.items() if not project.objects.find(tree, path)}


def stopped(run: OpenRun, findings: Sequence[Finding]) -> Verdict:
    """Records that the run ends here for now. With no findings it is a plan that was authorized and not built."""
    history = run.history
    verdict = Verdict(
        merge_status=None,
        run=history.run,
        decision=history.decision,
        lines=run.lines,
        findings=tuple(dict.fromkeys(findings)),
        notes=tuple(dict.fromkeys(run.notes)),
    )
    if findings:
        verdict = replace(verdict, merge_status=status_of(findings))
    if history.planned:
        verdict = replace(verdict, plan_hash=history.planned.plan, tasks=history.task_states(run.plan))
    if not history.closed:
        run.append(_judged(run, verdict))
    raise_requests(run.project, verdict)
    return verdict


def raise_requests(project: Project, verdict: Verdict) -> None:
    for finding in verdict.findings:
        if finding.request:
            project.store.raise_request(Raised(finding, verdict.run or "", verdict.branch or ""))


def without_secrets(settled: Settled) -> Settled:
    """The settlement as it may be committed."""
    return replace(settled, failed_before=tuple(map(_safe_id, settled.failed_before)))


def _safe_id(test: str) -> str:
    """A test's id can quote its parameters. If one is a secret they are left off, and the id still selects the test."""
    if redacted(test) == test:
        return test
    return redacted(test.partition("[")[0])


def _judged(run: OpenRun, verdict: Verdict) -> Judged:
    recorded = []
    for finding in verdict.findings[:_RECORDED_FINDINGS]:
        test = finding.test and _safe_id(finding.test)
        message = redacted(finding.message)[:500]
        recorded.append(replace(finding, message=message, test=test, output=None, other_tests=()))
    return Judged(verdict.merge_status, tuple(recorded), run.project.base, _recorded_lines(verdict.lines))


def _recorded_lines(lines: Lines | None) -> Lines | None:
    if lines is None:
        return None
    kept = lines.unpinned[: limits.RECORDED_STATEMENTS]
    return replace(lines, unpinned=tuple(replace(entry, witness=redacted(entry.witness)) for entry in kept))
