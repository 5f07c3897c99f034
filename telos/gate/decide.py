"""May this exact plan be built? The steps are numbered as in `contracts/lifecycle.md`."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from telos.merkle_dag.compiler import unanchored
from telos.merkle_dag.hashing import canonical, content_hash
from telos.merkle_dag.paths import matcher
from telos.merkle_dag.tree import Entry

from .authority import grant_findings, in_quorum, missing_providers
from .codes import Code
from .ledger.events import Planned
from .requests import People, Request
from .review import workshop
from .review.concerns import demands
from .review.judgment import Packet
from .review.packets import Council
from .review.questions import open_question
from .verdict import Decision, Finding

BUILT_IN_SUITE = "built-in suite"
ALTERED_TEST = "a revision alters a frozen test after work began"


@dataclass(frozen=True)
class Ruling:
    """With no `decision`, the seats in `reviews` have yet to answer, each after the record with that number."""

    decision: Decision | None
    findings: list[Finding]
    reviews: dict[str, int]


def decide(council: Council, people: People) -> Ruling:
    plan = council.plan
    people = in_quorum(people, [council])
    # 1. The user answered the planner, and the planning seats converged or a person ended their stalemate.
    if question := open_question(council.history, plan):
        return Ruling("human-review-required", [question], {})
    stalemate = list(_stalemate(council, people))
    if stalemate and stalemate[0].awaits_person:
        return Ruling("human-review-required", stalemate, {})
    if stalemate:
        return Ruling("blocked", stalemate, {})
    # 2. No required seat has refused this plan, in this run or an earlier one.
    rejections, edits = _refusals(council)
    # 3. No blocker or hold is open, and every proof that was asked for is an anchored obligation.
    demanded = demands(council, people, "review", plan.hash)
    edits += [Finding(Code.PLAN_INVALID, cause, "mend the plan") for cause in unanchored(plan.tasks, plan.obligations)]
    # 4. The plan keeps off the paths that the run was told to leave alone, and within its seats' grants.
    trespasses = [*_trespasses(council), *grant_findings(council)]
    # 5. An owner approved any setup of its own, and a person any test that it weakens.
    asked = [*_setups(council, people), *_weakened(council, people)]
    # 6. Every required seat gave a valid and cold review of all of it, and enough providers approved.
    reviews, out_of_reach = _reviews_due(council)

    rejected_by_people = [finding for finding in (*asked, *demanded.holds) if not finding.awaits_person]
    blocking = [*rejections, *out_of_reach, *demanded.blockers, *trespasses, *rejected_by_people]
    waiting = [finding for finding in (*demanded.holds, *asked) if finding.awaits_person]
    return _ruling(council, blocking, waiting, [*edits, *demanded.proofs], reviews | demanded.reviews)


def _ruling(
    council: Council, blocking: list[Finding], waiting: list[Finding], revising: list[Finding], reviews: dict[str, int]
) -> Ruling:
    findings = [*blocking, *waiting, *revising]
    if blocking:
        return Ruling("blocked", findings, {})
    if revising:
        return Ruling("revise", findings, {})
    if waiting:
        return Ruling("human-review-required", findings, reviews)
    if reviews:
        return Ruling(None, [_unanswered(council, seat) for seat in reviews], reviews)
    return Ruling("authorized", [], {})


def _refusals(council: Council) -> tuple[list[Finding], list[Finding]]:
    """The required seats' rejections, and their requests for edits."""
    rejections, edits = [], []
    for _, packet in council.said("review"):
        if packet.call.seat not in council.policy.council.required or packet.judgment.approves:
            continue
        if packet.judgment.decision == "reject":
            rejections.append(refusal(packet))
        else:
            edits.append(refusal(packet))
    return rejections, edits


def _trespasses(council: Council) -> Iterator[Finding]:
    is_off_limits = matcher(council.history.opened.protected)
    for path in filter(is_off_limits, council.plan.paths):
        yield Finding(Code.NOT_AUTHORIZED, "this run was told to leave it alone", "take it out of the plan", path=path)


def _reviews_due(council: Council) -> tuple[dict[str, int], list[Finding]]:
    """The seats that have yet to answer, and a finding if the quorum cannot be met even by all of them."""
    due = [seat for seat in council.policy.council.required if not council.has_answered(seat)]
    lacking, able = missing_providers(council)
    if lacking:
        due = [*able, *due]
    findings = []
    if lacking > len(able):
        cause = f"the quorum lacks the approval of {lacking - len(able)} more provider(s) than are left to ask"
        findings.append(Finding(Code.NOT_AUTHORIZED, cause, "change the plan, or put another provider on the council"))
    return dict.fromkeys(due, 0), findings


def refusal(packet: Packet) -> Finding:
    judgment = packet.judgment
    subject = {"review": "the plan", "breakout": "the work"}[packet.stage]
    verb = "asks for changes to"
    if judgment.decision == "reject":
        verb = "rejects"
    details = [*judgment.required_edits, *(f"{concern.scope}: {concern.claim}" for concern in judgment.concerns)]
    message = f"{packet.call.seat} {verb} {subject}: {judgment.rationale}"
    remedy = f"change {subject}: a refusal stands for its hash"
    return Finding(Code.NOT_AUTHORIZED, message, remedy, output="\n".join(details) or None)


def _unanswered(council: Council, seat: str) -> Finding:
    own = (r for _, r in council.history.reviews if r.packet.call.seat == seat and r.packet.plan == council.plan.hash)
    cause = next(filter(None, map(council.fault, own)), "it has not reviewed all of this plan")
    remedy = "remove this branch's folders in .telos/runs, then run `telos certify`"
    return Finding(Code.NOT_AUTHORIZED, f"no approval by the seat {seat} counts: {cause}", remedy)


def _stalemate(council: Council, people: People) -> Iterator[Finding]:
    turns = [draft for draft in council.history.drafts if draft.workshop]
    if turns and workshop.state(turns) != "converged":
        yield from people.ask(workshop.stalemate_request(turns), "the planning seats could not agree")


def _setups(council: Council, people: People) -> Iterator[Finding]:
    known = {(suite.setup, suite.cwd, *suite.env.items()) for suite in council.policy.suites}
    for suite in council.plan.suites:
        # The controller vouches, in the first record, for a suite that is one of telos's own.
        is_built_in = council.history.opened.inputs.get(BUILT_IN_SUITE) == content_hash(canonical(suite))
        if suite.setup and not is_built_in and (suite.setup, suite.cwd, *suite.env.items()) not in known:
            request = Request("setup", suite.label, "", canonical(suite).decode())
            yield from people.ask(request, f"the plan's suite {suite.label} has a setup, which runs with the network")


def _weakened(council: Council, people: People) -> Iterator[Finding]:
    """Once work has started, a revision may add tests. To alter or drop one needs a person."""
    files = council.plan.files
    proofs = (council.history.planned or Planned("")).proofs
    for earlier in council.history.started.values():
        for artifact in earlier.frozen:
            now = files.get(artifact.path)
            if artifact.after and now != artifact.after:
                yield from _altered(people, artifact.path, artifact.after, now)
        if dropped := sorted(set(earlier.proofs) - set(proofs)):
            yield from people.ask(
                Request("tests", "plan", "\n".join(dropped), ""), "a revision drops tests after work began"
            )


def _altered(people: People, path: str, before: Entry, after: Entry | None) -> Iterator[Finding]:
    """The gate has only the hashes of the two files. The command that raises the request adds their diff."""
    for finding in people.ask(Request("tests", path, _located(before), _located(after)), ALTERED_TEST, path=path):
        yield replace(finding, output=None)


def _located(entry: Entry | None) -> str:
    if entry is None:
        return ""
    return f"{entry.hash} (git show {entry.object})"
