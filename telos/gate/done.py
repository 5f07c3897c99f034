"""Is this change ready to merge? `contracts/gate.md` lists the steps."""

from collections.abc import Sequence

from telos.merkle_dag.plan import Proof

from .audit import audit
from .authority import people_at
from .codes import Code
from .decide import decide
from .facts import Facts, Tested
from .ledger.evidence import Evidence, Run, in_order
from .policy import Policy
from .requests import People
from .review.breakout import breakout
from .review.packets import council_of
from .testing.steps import judge_tests
from .verdict import Assurance, Finding, Lines, Verdict, status_of


def done(policy: Policy, evidence: Sequence[Evidence], facts: Facts) -> Verdict:
    """The verdict on a change. It reads no disk and no clock, and takes no one's word."""
    runs, people = in_order(evidence), people_at(policy, facts)
    notes: list[str] = []
    # Steps 1 to 7: the evidence is whole and authorized, and explains every changed byte.
    findings = list(audit(people, evidence, facts))
    # Steps 8 to 12: the tests hold, and people have answered what they must.
    if facts.tested is not None:
        findings += judge_tests(people, runs, facts, facts.tested, notes)
    elif not findings and facts.files:
        findings.append(Finding(Code.TESTS_UNAVAILABLE, "the tests were not run", "run `telos verify`"))
    if not runs and not findings:
        notes.append("the branch changes nothing, so there was nothing to judge")
    if not runs:
        return Verdict(merge_status=status_of(findings), findings=tuple(findings), notes=tuple(notes))
    last = runs[-1]
    return Verdict(
        merge_status=status_of(findings),
        run=last.history.run,
        plan_hash=last.plan.hash,
        decision=decide(council_of(policy, last), people).decision,
        tasks=tuple(state for run in runs for state in run.history.task_states(run.plan)),
        assurance=_assurance(policy, runs, people, facts.tested or Tested((), (), {}, {}, {}, {})),
        lines=_lines(facts),
        findings=tuple(dict.fromkeys(findings)),
        notes=tuple(notes),
    )


def _lines(facts: Facts) -> Lines | None:
    if facts.tested is None:
        return None
    return facts.tested.pinning.lines


def _assurance(policy: Policy, runs: Sequence[Run], people: People, tested: Tested) -> Assurance:
    councils = [council_of(policy, run) for run in runs]
    outcomes = [case.outcome for case in (*tested.cases.values(), *tested.checks.values())]
    return Assurance(
        proof=_proof(runs),
        tests_by_author=any(run.plan.is_from_diff for run in runs),
        model_reviewers=_in_all([council.model_reviewers() for council in councils]),
        hmac_checked=all(review.packet.call.seat in run.secrets for run in runs for _, review in run.history.reviews),
        breakout=breakout(councils[-1], people).seat,
        tests_passed=outcomes.count("passed"),
        answered=tuple(sorted(people.answered)),
        tests_failing=sum(len(suite_runs.failing_on_base()) for suite_runs in tested.runs),
    )


def _proof(runs: Sequence[Run]) -> Proof:
    if any(task.proof == "new" for run in runs for task in run.plan.tasks):
        return "new"
    return "preserve"


def _in_all(groups: list[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(seat for seat in groups[0] if all(seat in others for others in groups))
