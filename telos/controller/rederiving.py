"""Derives one record of a ledger again, from the records before it, with the code that made it."""

from collections.abc import Sequence

from telos.council.asking import understood
from telos.gate import rules
from telos.gate.breakout import breakout
from telos.gate.decide import decide, refusal
from telos.gate.events import Decided, Disposed, Failed, Judged, Planned, Reviewed, Settled
from telos.gate.evidence import Evidence, in_order
from telos.gate.history import History, Record
from telos.gate.judgment import Judgment, Packet
from telos.gate.requests import Answer, People
from telos.gate.verdict import Finding, status_of
from telos.merkle_dag.documents import Malformed
from telos.merkle_dag.errors import Refused
from telos.merkle_dag.lineage import plan_bytes
from telos.merkle_dag.tree import Artifact, tree_hash
from telos.proposal.claims import Claim
from telos.proposal.hearing import Attack
from telos.proposal.plans import rule_findings
from telos.proposal.run import OpenRun, planned
from telos.workspace.keys import Keyring
from telos.workspace.objects import item_of
from telos.workspace.site import Site
from telos.workspace.store import Journal

from . import runs
from .bench import Bench
from .candidate import change_of, test_whole
from .inference import try_work
from .settling import Output, Workpiece
from .verifying import judge

# Failures that leave no work to test again.
_WITHOUT_WORK = ("WORKER_GAVE_UP", "PATH_ESCAPE", "UNDECLARED_CHANGE", "SECRET_FOUND")


def without_keys(site: Site, journal: Journal, answers: Sequence[Answer]) -> OpenRun:
    """The run as the journal has it so far."""
    run = OpenRun(site, journal, Keyring(b"", throwaway=True), People(site.policy, answers))
    if run.history.planned and run.plan.change:
        objects, old = site.objects, site.code_of(run.history.opened.base)
        pairs = ((path, objects.find(old, path), objects.find(run.start, path)) for path in run.plan.tasks[0].writes)
        run.finished_work = tuple(Artifact(path, objects.entry(a), objects.entry(b)) for path, a, b in pairs)
    return run


def differs(record: Record, cause: str) -> Refused:
    message = f"record {record.seq + 1} ({type(record.event).__name__.lower()}) differs: {cause}"
    return Refused("REPLAY_MISMATCH", message, "do not rely on this run; `telos verify` judges its branch afresh")


def rederive(run: OpenRun, record: Record, whole: History, ledger: bytes) -> None:
    """`run` stands just before `record`. `whole` and `ledger` are the run to its end."""
    event = record.event
    match event:
        case Planned():
            cause = _planned(run, event)
        case Reviewed():
            cause = _reviewed(run, event.packet)
        case Disposed():
            cause = _disposed(run, event)
        case Decided():
            decision = decide(run.council, run.people).decision
            cause = "" if decision == event.decision else f"it says {event.decision}, and the packets give {decision}"
        case Settled() | Failed():
            cause = _attempt(run, event)
        case Judged():
            is_last = whole.closed is not None and record.seq == len(whole.records) - 2
            cause = _judged(run, event, ledger if is_last else None)
        case _:
            cause = ""
    if cause:
        raise differs(record, cause)


def _planned(run: OpenRun, event: Planned) -> str:
    objects, plan = run.site.objects, run.journal.plan(event.plan)
    if any(objects.entry(item_of(entry)) != entry for entry in plan.files.values()):
        return "a frozen file does not have its hash"
    return (
        ""
        if planned(objects, run.start, plan, event.fallback) == event
        else "it does not list the plan's files and tests"
    )


def _reviewed(run: OpenRun, packet: Packet) -> str:
    if packet.call.provider == "rules":
        judgment = rules.judgment_of(rule_findings(run.site.objects, run.start, run.plan))
        return "" if judgment.decision == packet.judgment.decision else f"the rules give {judgment.decision}"
    try:
        answer = understood(run.journal.kept(packet.call.response).decode(errors="replace"), Attack)
    except Malformed as error:
        return f"the seat's answer cannot be read: {error}"
    is_same = all(getattr(answer, name) == getattr(packet.judgment, name) for name in Judgment.__struct_fields__)
    return "" if is_same else "its judgment is not what the seat answered"


def _disposed(run: OpenRun, event: Disposed) -> str:
    tracked = run.history.concerns[event.concern]
    if tracked.concern.evidence is None or event.state not in ("verified", "dismissed", "superseded"):
        return ""
    assert run.history.planned
    before_work = [*run.history.planned.frozen, *run.finished_work]
    tree = run.tree_with(run.history.artifacts(run.plan) if tracked.stage == "breakout" else before_work)
    found = Claim(run, tracked.stage, tree, tracked.concern.evidence).reproduced()
    return "" if bool(found) == (event.state == "verified") else f"it says {event.state}, and the check says otherwise"


def _attempt(run: OpenRun, event: Settled | Failed) -> str:
    if isinstance(event, Settled) and run.plan.change:
        change = change_of(run)
        failed = try_work(change, in_order(change.evidence), run.plan.goal, run.finished_work)[1]
        if event.artifacts != run.finished_work or tree_hash(run.finished_work) != run.plan.change:
            return "its files are not the change"
        return "" if bool(failed) >= bool(event.failed_before) else "no test fails before the change"
    bench = Bench(run)
    node = bench.nodes.get(event.task)
    if node is None or node.effective != event.effective or not bench.settled.keys() >= set(node.parents):
        return "its task is not ready to be built in this plan"
    if isinstance(event, Failed) and event.task in bench.settled:
        return "" if _objections(run) else "nothing is found against the settlement that it withdraws"
    if isinstance(event, Failed) and event.code in _WITHOUT_WORK:
        return ""
    artifacts = event.artifacts if isinstance(event, Settled) else bench.log_of(event).artifacts
    piece = Workpiece(bench, node)
    output, noted = Output(event.worker, {a.path: item_of(a.after) for a in artifacts}), list[Settled | Failed]()
    findings = piece.vacuous() or piece.submit(output, noted.append)
    if isinstance(event, Failed):
        return "" if findings else f"the work on {event.task} passes its tests"
    if findings:
        return f"{event.task}: {findings[0].message}"
    again = noted[0]
    assert isinstance(again, Settled)
    if again.artifacts != event.artifacts:
        return "its files do not have the hashes that it gives"
    return "" if again.failed_before == event.failed_before else "other tests fail before the work than it says"


def _objections(run: OpenRun) -> list[Finding]:
    """What stands against finished work: the tests, or else the breakout."""
    findings = test_whole(run)
    if not runs.can_close(findings):
        return findings
    result = breakout(run.council, run.people)
    return [*result.findings, *map(refusal, result.against)]


def _judged(run: OpenRun, event: Judged, ledger: bytes | None) -> str:
    if ledger is not None:
        change = change_of(run)
        evidence = [*change.evidence, Evidence(run.history.run, ledger, plan_bytes(run.plan))]
        findings = list(judge(change, evidence, list(run.people.answers)).findings)
    elif event.status == "unknown":
        # What was unavailable then cannot be made so again. It passed nothing, and the records before it hold.
        return ""
    else:
        findings = _stopped_by(run, event)
    status = status_of(findings) if findings or ledger else None
    recorded, derived = ({finding.code for finding in own} for own in (event.findings, findings))
    if status == event.status and recorded <= derived:
        return ""
    return f"it says {event.status or 'authorized'}, and it comes out {status or 'authorized'}" + "".join(
        f"; {finding.message}" for finding in findings[:3]
    )


def _stopped_by(run: OpenRun, event: Judged) -> list[Finding]:
    if run.history.planned is None:
        return []
    if run.plan.change and not runs.can_close(findings := test_whole(run)):
        return findings
    ruling = decide(run.council, run.people)
    if ruling.decision != "authorized" or event.status is None:
        return ruling.findings
    bench = Bench(run)
    if len(bench.settled) == len(bench.nodes):
        return _objections(run)
    findings = []
    for name in dict.fromkeys(finding.task for finding in event.findings if finding.task):
        node = bench.nodes.get(name)
        if node and name not in bench.settled and bench.settled.keys() >= set(node.parents):
            failures = bench.failures(node)
            findings += Workpiece(bench, node).vacuous() or (bench.log_of(failures[-1]).findings if failures else ())
    return findings
