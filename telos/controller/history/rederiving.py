"""Derives one record of a ledger again, from the records before it, with the code that made it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import assert_never

from msgspec import structs

from telos.controller import runs
from telos.controller.build.candidate import change_of, test_whole
from telos.controller.build.lint import lint_whole
from telos.controller.build.plan_build import PlanBuild
from telos.controller.build.task_build import Output, TaskBuild
from telos.controller.certify.inference import try_work
from telos.gate.codes import Code
from telos.gate.decide import decide, refusal
from telos.gate.errors import Refused, Unavailable
from telos.gate.ledger.events import (
    RULES,
    Asked,
    Briefed,
    Carried,
    Claimed,
    Clarified,
    Closed,
    Decided,
    Disposed,
    Drafted,
    Failed,
    Held,
    Judged,
    Opened,
    Planned,
    Released,
    Reviewed,
    Settled,
)
from telos.gate.ledger.evidence import Evidence, in_order
from telos.gate.ledger.history import History, Record
from telos.gate.market import market_findings
from telos.gate.requests import Answer, People
from telos.gate.review.breakout import breakout
from telos.gate.verdict import Finding, status_of
from telos.merkle_dag.lineage import plan_bytes
from telos.merkle_dag.tree import Artifact, tree_hash
from telos.proposal.evidence_checks import EvidenceCheck
from telos.proposal.run import OpenRun
from telos.verifier.project import Project
from telos.verifier.verify import judge
from telos.workspace.git.objects import item_of
from telos.workspace.storage.keys import Keyring
from telos.workspace.storage.store import Journal

from . import record_checks
from .missing_tools import missing_tools
from .older_rules import is_lasting, proved_by_first_rules

# Failures that leave no work to test again.
_WITHOUT_WORK = (Code.WORKER_GAVE_UP, Code.PATH_ESCAPE, Code.UNDECLARED_CHANGE, Code.SECRET_FOUND)


def without_keys(project: Project, journal: Journal, answers: Sequence[Answer]) -> OpenRun:
    """The run as the journal has it so far."""
    run = OpenRun(project, journal, Keyring(b"", throwaway=True), People(project.policy, answers))
    if run.history.planned and run.plan.is_from_diff:
        objects = project.objects
        old = project.code_of(run.history.opened.base)
        pairs = ((path, objects.find(old, path), objects.find(run.start, path)) for path in run.plan.tasks[0].writes)
        run.finished_work = tuple(Artifact(path, objects.entry(a), objects.entry(b)) for path, a, b in pairs)
    return run


def _name(record: Record) -> str:
    return f"record {record.seq + 1} ({type(record.event).__name__.lower()})"


def differs(record: Record, cause: str) -> Refused:
    remedy = "do not rely on this run; `telos verify` judges its branch afresh"
    return Refused(Code.REPLAY_MISMATCH, f"{_name(record)} differs: {cause}", remedy)


@dataclass
class _Rerun:
    """Keeps what the tests found for one record, to tell afterwards whether a difference is this machine's doing."""

    run: OpenRun
    tree: str = ""
    findings: list[Finding] = field(default_factory=list)

    @property
    def is_older(self) -> bool:
        return self.run.history.opened.rules < RULES

    def counted(self, tree: str, findings: Sequence[Finding], recorded: Collection[str] = ()) -> list[Finding]:
        """The findings that count against the run. The others become notes. `recorded` are the record's own codes."""
        counted = []
        for finding in findings:
            if not self.is_older or finding.code in recorded or is_lasting(self.run, tree, finding):
                counted.append(finding)
            else:
                subject = " ".join(filter(None, (finding.code, finding.path)))
                self.run.notes.append(f"today's rules also find {subject}: {finding.message}")
        self.tree = tree
        self.findings += counted
        return counted

    def of_whole(self, recorded: Collection[str] = ()) -> list[Finding]:
        return self.counted(change_of(self.run).judged, test_whole(self.run), recorded)

    def doubt(self) -> str:
        """Why this machine cannot tell, or "" if it can."""
        if missing := missing_tools(self.run, self.tree, self.findings):
            return f"the tests need {', '.join(missing)}, which they do not get on this machine"
        if status_of(self.findings) == "unknown":
            return self.findings[0].message
        return ""


def rederive(run: OpenRun, record: Record, whole: History, ledger: bytes) -> None:
    """`run` stands just before `record`, and gains notes. `whole` and `ledger` are the run to its end."""
    rerun = _Rerun(run)
    if run.history.planned is None and not isinstance(record.event, Opened | Drafted | Clarified | Planned | Judged):
        raise differs(record, "it comes before any plan")
    cause = _cause(rerun, record, whole, ledger)
    if not cause:
        return
    if doubt := rerun.doubt():
        raise _undecided(f"{_name(record)} could not be derived again: {doubt}")
    raise differs(record, cause)


def _undecided(cause: str) -> Unavailable:
    return Unavailable(Code.TESTS_UNAVAILABLE, cause, "install what the tests need, then replay it again")


def _cause(rerun: _Rerun, record: Record, whole: History, ledger: bytes) -> str:
    """Why the record differs, or "" if it does not."""
    run = rerun.run
    event = record.event
    match event:
        case Opened():
            return record_checks.check_opened(run, event, whole)
        case Drafted():
            return record_checks.check_drafted(run, event)
        case Clarified():
            return record_checks.check_clarified(run, event)
        case Planned():
            return record_checks.check_planned(run, event)
        case Carried():
            return record_checks.check_carried(run, event)
        case Briefed():
            return record_checks.check_briefed(run, event, whole)
        case Reviewed():
            return record_checks.check_reviewed(run, event)
        case Held():
            return record_checks.check_held(run, event, record.at)
        case Claimed():
            return record_checks.check_claimed(run, event, record.at)
        case Released() | Asked():
            return record_checks.check_holder(run, event)
        case Closed():
            return record_checks.check_closed(run, event)
        case Disposed() | Decided() | Settled() | Failed() | Judged():
            is_last = whole.closed is not None and record.seq == len(whole.records) - 2
            return _outcome(rerun, event, ledger, is_last=is_last)
        case _:
            assert_never(event)


def _outcome(
    rerun: _Rerun, event: Disposed | Decided | Settled | Failed | Judged, ledger: bytes, *, is_last: bool
) -> str:
    """The same for a record of how a check, a review, an attempt or a command came out."""
    match event:
        case Disposed():
            return _disposed(rerun.run, event)
        case Decided():
            return _decided(rerun.run, event)
        case Settled() if rerun.run.plan.is_from_diff:
            return _certified(rerun, event)
        case Settled() | Failed():
            return _attempt(rerun, event)
        case Judged():
            return _judged(rerun, event, ledger, is_last=is_last)
        case _:
            assert_never(event)


def _decided(run: OpenRun, event: Decided) -> str:
    decision = decide(run.council, run.people).decision
    if decision != event.decision:
        return f"it says {event.decision}, and the packets give {decision}"
    return ""


def _disposed(run: OpenRun, event: Disposed) -> str:
    tracked = run.history.concerns[event.concern]
    evidence = tracked.concern.evidence
    if evidence is None or event.state not in ("verified", "dismissed", "superseded"):
        return ""
    assert run.history.planned
    artifacts = [*run.history.planned.frozen, *run.finished_work]
    if tracked.stage == "breakout":
        artifacts = run.history.artifacts(run.plan)
    found = EvidenceCheck(run, tracked.stage, run.tree_with(artifacts), evidence).reproduced()
    if found is None:
        raise _undecided(f"the claim about {evidence.path} cannot be checked on this machine")
    if evidence.kind == "provenance" and event.state == "verified" and not found:
        # The fault may lie in a packet's HMAC, and checking that takes the seat's secret.
        cause = "a verified claim about a packet's provenance cannot be checked without the seats' secrets"
        raise Unavailable(Code.TESTS_UNAVAILABLE, cause, "`telos verify` judges the run's branch afresh")
    if found != (event.state == "verified"):
        return f"it says {event.state}, and the check says otherwise"
    return ""


def _certified(rerun: _Rerun, event: Settled) -> str:
    run = rerun.run
    if event.artifacts != run.finished_work or tree_hash(run.finished_work) != run.plan.change:
        return "its files are not the change"
    change = change_of(run)
    failed = try_work(change, in_order(change.evidence), run.plan.goal, run.finished_work)[1]
    if failed or not event.failed_before:
        return ""
    # A test proves nothing unless it passes after the change, so a missing tool shows in the whole run.
    counted = rerun.of_whole()
    if rerun.is_older and runs.can_close(counted) and proved_by_first_rules(run, change.judged, event.failed_before):
        run.notes.append(f"today's rules do not take {event.failed_before[0]} as proof of the change")
        return ""
    return "no test fails before the change"


def _attempt(rerun: _Rerun, event: Settled | Failed) -> str:
    plan_build = PlanBuild(rerun.run)
    node = plan_build.nodes.get(event.task)
    if node is None or node.effective != event.effective or not plan_build.settled.keys() >= set(node.parents):
        return "its task is not ready to be built in this plan"
    if isinstance(event, Settled):
        return _settled(rerun, TaskBuild(plan_build, node), event)
    if event.task in plan_build.settled:
        if _objections(rerun.run, test_whole(rerun.run)):
            return ""
        return "nothing is found against the settlement that it withdraws"
    if event.code in _WITHOUT_WORK:
        return ""
    task_build = TaskBuild(plan_build, node)
    if task_build.vacuous() or task_build.submit(
        _output(event.worker, plan_build.log_of(event).artifacts), lambda _: None
    ):
        return ""
    return f"the work on {event.task} passes its tests"


def _output(worker: str, artifacts: Sequence[Artifact]) -> Output:
    return Output(worker, {artifact.path: item_of(artifact.after) for artifact in artifacts})


def _settled(rerun: _Rerun, task_build: TaskBuild, event: Settled) -> str:
    output = _output(event.worker, event.artifacts)
    noted = list[Settled | Failed]()
    findings = task_build.vacuous() or task_build.submit(output, noted.append)
    if counted := rerun.counted(task_build.project.objects.edited(task_build.tree, dict(output.changes)), findings):
        return f"{event.task}: {counted[0].message}"
    (again,) = noted
    if isinstance(again, Failed):
        # Only later rules fail the work, so its files are in the log of that failure.
        again = structs.replace(event, artifacts=task_build.plan_build.log_of(again).artifacts)
    if again.artifacts != event.artifacts:
        return "its files do not have the hashes that it gives"
    if (
        rerun.is_older
        and again.failed_before
        and set(event.failed_before) & {*task_build.task.tests, *task_build.task.held_out}
    ):
        # Where the run before the work broke down, the first rules named the task's selectors and not its tests.
        return ""
    if runs.without_secrets(again).failed_before != runs.without_secrets(event).failed_before:
        return "other tests fail before the work than it says"
    return ""


def _objections(run: OpenRun, of_tests: list[Finding]) -> list[Finding]:
    """What stands against finished work: the tests, or else the breakout and the linters."""
    if not runs.can_close(of_tests):
        return of_tests
    result = breakout(run.council, run.people)
    return [*result.findings, *map(refusal, result.against), *lint_whole(run)]


def _only_asked_more(rerun: _Rerun, recorded: set[Code], findings: Sequence[Finding]) -> bool:
    no_longer_found = recorded - {finding.code for finding in findings}
    return rerun.is_older and no_longer_found == {Code.APPROVAL_REQUIRED} and status_of(findings) != "unknown"


def _judged(rerun: _Rerun, event: Judged, ledger: bytes, *, is_last: bool) -> str:
    run = rerun.run
    recorded = {finding.code for finding in event.findings}
    if is_last:
        change = change_of(run)
        evidence = [*change.evidence, Evidence(run.history.run, ledger, plan_bytes(run.plan))]
        findings = rerun.counted(change.judged, judge(change, evidence, list(run.people.answers)).findings, recorded)
    elif event.status == "unknown":
        # What was unavailable then cannot be made so again. It passed nothing, and the records before it hold.
        return ""
    else:
        findings = _stopped_by(rerun, event, recorded)
    status = None
    if findings or is_last:
        status = status_of(findings)
    if status == event.status and recorded <= {finding.code for finding in findings}:
        return ""
    if is_last and _only_asked_more(rerun, recorded, findings):
        run.notes.append("it waited for a person whom today's rules do not ask")
        return ""
    causes = "".join(f"; {finding.message}" for finding in findings[:3])
    return f"it says {event.status or 'authorized'}, and it comes out {status or 'authorized'}{causes}"


def _stopped_by(rerun: _Rerun, event: Judged, recorded: set[Code]) -> list[Finding]:
    run = rerun.run
    if run.history.planned is None:
        return []
    if run.plan.is_from_diff and _ends_run(of_tests := rerun.of_whole(recorded), recorded):
        return of_tests
    ruling = decide(run.council, run.people)
    if ruling.decision != "authorized" or event.status is None:
        return ruling.findings
    plan_build = PlanBuild(run)
    if len(plan_build.settled) < len(plan_build.nodes):
        return _task_failures(plan_build, event)
    of_tests = rerun.of_whole(recorded)
    if _ends_run(of_tests, recorded):
        return of_tests
    return _objections(run, of_tests) or _market(run)


def _ends_run(findings: Sequence[Finding], recorded: set[Code]) -> bool:
    """Under the first rules a screen's request ended a run too."""
    return not runs.can_close(findings) or any(f.code in recorded and not f.awaits_person for f in findings)


def _market(run: OpenRun) -> list[Finding]:
    change = change_of(run)
    so_far = runs.so_far(run)
    facts = replace(change.facts(change.evidence), designs=change.designs([so_far]))
    return list(market_findings(so_far, facts))


def _task_failures(plan_build: PlanBuild, event: Judged) -> list[Finding]:
    findings = []
    for name in dict.fromkeys(finding.task for finding in event.findings):
        node = plan_build.nodes.get(name or "")
        if node is None or name in plan_build.settled or not plan_build.settled.keys() >= set(node.parents):
            continue
        if vacuous := TaskBuild(plan_build, node).vacuous():
            findings += vacuous
        elif failures := plan_build.failures(node):
            findings += plan_build.log_of(failures[-1]).findings
    return findings
