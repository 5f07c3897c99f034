"""May this exact plan be built? The steps are numbered as in `contracts/lifecycle.md`."""

from collections.abc import Iterator
from dataclasses import dataclass

from telos.merkle_dag.compiler import unanchored
from telos.merkle_dag.hashing import canonical, content_hash
from telos.merkle_dag.paths import matcher

from .authority import grant_findings, in_quorum, missing_providers
from .codes import Code
from .requests import People, Request
from .review import workshop
from .review.concerns import demands
from .review.judgment import Packet
from .review.packets import Council
from .verdict import Decision, Finding

BUILT_IN_SUITE = "built-in suite"


@dataclass(frozen=True)
class Ruling:
    """With no `decision`, the seats in `reviews` have yet to answer, each after the record with that number."""

    decision: Decision | None
    findings: list[Finding]
    reviews: dict[str, int]


def decide(council: Council, people: People) -> Ruling:
    policy, plan, history = council.policy, council.plan, council.history
    people = in_quorum(people, [council])
    # 1. The planning seats converged, or a person ended their stalemate.
    if stalemate := list(_stalemate(council, people)):
        return Ruling("human-review-required" if stalemate[0].awaits_person else "blocked", stalemate, {})
    # 2. No required seat has refused this plan, in this run or an earlier one.
    refusals = [
        p for _, p in council.said("review") if p.call.seat in policy.council.required and not p.judgment.approves
    ]
    rejections = [refusal(p) for p in refusals if p.judgment.decision == "reject"]
    edits = [refusal(p) for p in refusals if p.judgment.decision != "reject"]
    # 3. No blocker or hold is open, and every proof that was asked for is an anchored obligation.
    demanded = demands(council, people, "review", plan.hash)
    edits += [Finding(Code.PLAN_INVALID, cause, "mend the plan") for cause in unanchored(plan.tasks, plan.obligations)]
    # 4. The plan keeps off the paths that the run was told to leave alone, and within its seats' grants.
    is_off_limits = matcher(history.opened.protected)
    trespasses = [
        Finding(Code.NOT_AUTHORIZED, "this run was told to leave it alone", "take it out of the plan", path=path)
        for path in plan.paths
        if is_off_limits(path)
    ]
    trespasses += grant_findings(council)
    # 5. An owner approved any setup of its own, and a person any test that it weakens.
    asked = [*_setups(council, people), *_weakened(council, people)]
    # 6. Every required seat gave a valid and cold review of all of it, and enough providers approved.
    reviews = {seat: 0 for seat in policy.council.required if not council.has_answered(seat)} | demanded.reviews
    lacking, able = missing_providers(council)
    if lacking > len(able):
        cause = f"the quorum lacks the approval of {lacking - len(able)} more provider(s) than are left to ask"
        rejections.append(
            Finding(Code.NOT_AUTHORIZED, cause, "change the plan, or put another provider on the council")
        )
    reviews = dict.fromkeys(able if lacking else (), 0) | reviews

    blocking = [
        *rejections,
        *demanded.blockers,
        *trespasses,
        *(f for f in (*asked, *demanded.holds) if not f.awaits_person),
    ]
    waiting = [finding for finding in (*demanded.holds, *asked) if finding.awaits_person]
    revising = [*edits, *demanded.proofs]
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


def refusal(packet: Packet) -> Finding:
    judgment = packet.judgment
    subject = "the work" if packet.stage == "breakout" else "the plan"
    verb = f"rejects {subject}" if judgment.decision == "reject" else f"asks for changes to {subject}"
    details = [*judgment.required_edits, *(f"{concern.scope}: {concern.claim}" for concern in judgment.concerns)]
    message = f"{packet.call.seat} {verb}: {judgment.rationale}"
    return Finding(
        Code.NOT_AUTHORIZED,
        message,
        f"change {subject}: a refusal stands for its hash",
        output="\n".join(details) or None,
    )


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
    planned, files = council.history.planned, council.plan.files
    for earlier in council.history.started.values():
        for artifact in earlier.frozen:
            now = files.get(artifact.path)
            if artifact.after and now != artifact.after:
                before, after = (f"{e.hash} (git show {e.object})" if e else "" for e in (artifact.after, now))
                why = "a revision alters a frozen test after work began"
                yield from people.ask(Request("tests", artifact.path, before, after), why, path=artifact.path)
        if dropped := sorted(set(earlier.proofs) - set(planned.proofs if planned else ())):
            yield from people.ask(
                Request("tests", "plan", "\n".join(dropped), ""), "a revision drops tests after work began"
            )
