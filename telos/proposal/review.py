"""The cold review of the run's plan, up to a recorded decision."""

from collections.abc import Callable
from dataclasses import replace

from telos.council import teams
from telos.gate.codes import Code
from telos.gate.decide import Ruling, decide
from telos.gate.errors import Refused
from telos.gate.ledger.events import Decided
from telos.merkle_dag import limits

from . import drafting, held_out
from .amended_tests import explained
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
            run.notes.append("the review did not accept the further tests that were offered")
            run.adopt(run.journal.plan(planned.fallback))
            ruling = review(run)
        is_revisable = ruling.decision == "revise" and run.history.opened.kind == "idea" and revisions_left
        if not is_revisable or not drafting.revise(run, ruling.findings):
            break
    return ruling


def review(run: OpenRun) -> Ruling:
    """Asks only the seats that have yet to answer, so that it can be called again after a pause or a crash."""
    plan = run.plan
    policy = run.project.policy
    work = run.finished_work
    if problems := list(held_out.held_out_problems(run.project, run.start, plan)):
        raise Refused(Code.PLAN_INVALID, "; ".join(problems), held_out.REMEDY)
    review_round = ReviewRound(run, "review", work)
    assert run.history.planned
    tree = run.tree_with([*run.history.planned.frozen, *work])

    def ruled() -> Ruling:
        dispose(run, "review", plan.hash, tree)
        return decide(run.council, run.people)

    carry(run)
    ruling = ruled()
    broken_rules = None
    # Rules cost nothing, so they go first, and a plan that breaks them costs no call.
    for seat in policy.reviewers:
        if policy.is_model(seat):
            continue
        if seat in ruling.reviews or not run.council.has_answered(seat):
            broken_rules = rule_findings(run.project.objects, run.start, plan)
            review_round.hear_rules(seat, broken_rules)
            ruling = ruled()
    if _needs_models(run, ruling):
        ruling = _ask_models(review_round, ruling, ruled)
    if ruling.decision and ruling.decision != run.history.decision:
        run.append(Decided(plan.hash, ruling.decision))
    if ruling.decision == "revise" and not plan.is_from_diff:
        broken_rules = broken_rules or rule_findings(run.project.objects, run.start, plan)
        ruling = replace(ruling, findings=[*broken_rules, *ruling.findings])
    return replace(ruling, findings=[explained(run, finding) for finding in ruling.findings])


def _needs_models(run: OpenRun, ruling: Ruling) -> bool:
    """Whether a model's review is still due, or the advisers should be asked before the plan is authorized."""
    is_newly_authorized = ruling.decision == "authorized" and run.history.decision != "authorized"
    return is_newly_authorized or any(map(run.project.policy.is_model, ruling.reviews))


def _ask_models(review_round: ReviewRound, ruling: Ruling, ruled: Callable[[], Ruling]) -> Ruling:
    """Asks the models that the ruling waits for, and the advisers. `ruled` gives the ruling on their answers."""
    run = review_round.run
    wanted = [seat for seat in ruling.reviews if run.project.policy.is_model(seat)]
    for seat in wanted:
        run.asker.require(seat)
    advisers = [seat for seat in _unheard_advisers(run) if seat not in wanted]
    absent = review_round.hear([*wanted, *advisers], ruling.reviews)
    ruling = ruled()
    if ruling.decision in (None, "authorized"):
        pause_at_cap(absent)
    run.notes += [f"{error.message} (it is advisory)" for seat, error in absent.items() if seat not in wanted]
    if ruling.decision is None and (missed := [error for seat, error in absent.items() if seat in wanted]):
        raise missed[0]
    return ruling


def _unheard_advisers(run: OpenRun) -> list[str]:
    policy = run.project.policy
    council = run.council
    return [
        seat for seat in teams.advisers(policy, run.plan) if policy.is_model(seat) and not council.has_answered(seat)
    ]
