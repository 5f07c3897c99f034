"""The cold review of the run's plan, up to a recorded decision."""

from dataclasses import replace

from telos.council import teams
from telos.gate.codes import Code
from telos.gate.decide import Ruling, decide
from telos.gate.errors import Refused
from telos.gate.ledger.events import Decided
from telos.merkle_dag import limits

from . import drafting, held_out
from .disposal import dispose
from .memory import carry
from .plans import rule_findings
from .review_round import ReviewRound, pause_at_cap
from .run import OpenRun


def authorize(run: OpenRun) -> Ruling:
    """Reviews the plan. One that a seat drafted goes back to it for the edits required, a bounded number of times."""
    for revisions_left in range(limits.REVISIONS, -1, -1):
        ruling = review(run)
        planned = run.history.planned
        if planned and planned.fallback and ruling.decision in ("revise", "blocked"):
            run.notes.append("the review did not accept the tests that the breakout offered")
            run.adopt(run.journal.plan(planned.fallback))
            ruling = review(run)
        is_revisable = ruling.decision == "revise" and run.history.opened.kind == "idea" and revisions_left
        if not is_revisable or not drafting.revise(run, ruling.findings):
            break
    return ruling


def review(run: OpenRun) -> Ruling:
    """Asks only the seats that have yet to answer, so that it can be called again after a pause or a crash."""
    plan, policy, work = run.plan, run.project.policy, run.finished_work
    if problems := list(held_out.held_out_problems(run.project, run.start, plan)):
        raise Refused(Code.PLAN_INVALID, "; ".join(problems), held_out.REMEDY)
    review_round = ReviewRound(run, "review", work)
    assert run.history.planned
    tree = run.tree_with([*run.history.planned.frozen, *work])

    def ruled() -> Ruling:
        dispose(run, "review", plan.hash, tree)
        return decide(run.council, run.people)

    carry(run)
    ruling, broken_rules = ruled(), None
    # Rules cost nothing, so they go first, and a plan that breaks them costs no call.
    for seat in (seat for seat in policy.reviewers if not policy.is_model(seat)):
        if seat in ruling.reviews or not run.council.has_answered(seat):
            broken_rules = rule_findings(run.project.objects, run.start, plan)
            review_round.hear_rules(seat, broken_rules)
            ruling = ruled()
    wanted = [seat for seat in ruling.reviews if policy.is_model(seat)]
    if wanted or ruling.decision == "authorized" != run.history.decision:
        for seat in wanted:
            run.asker.require(seat)
        council = run.council
        advisers = [
            s
            for s in teams.advisers(policy, plan)
            if policy.is_model(s) and s not in wanted and not council.has_answered(s)
        ]
        absent = review_round.hear([*wanted, *advisers], ruling.reviews)
        ruling = ruled()
        if ruling.decision in (None, "authorized"):
            pause_at_cap(absent)
        run.notes += [f"{error.message} (it is advisory)" for seat, error in absent.items() if seat not in wanted]
        if ruling.decision is None and (missed := [error for seat, error in absent.items() if seat in wanted]):
            raise missed[0]
    if ruling.decision and ruling.decision != run.history.decision:
        run.append(Decided(plan.hash, ruling.decision))
    if ruling.decision == "revise" and not plan.is_from_diff:
        ruling = replace(
            ruling, findings=[*(broken_rules or rule_findings(run.project.objects, run.start, plan)), *ruling.findings]
        )
    return ruling
