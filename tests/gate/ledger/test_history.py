"""The state that a ledger gives."""

import pytest
from msgspec.structs import replace
from simulator import SEED, SLUG, Simulator, codes, entry, plan_of

from telos.gate.errors import Refused
from telos.gate.ledger.events import Asked, Carried, Claimed, Decided, Failed, Judged, Released
from telos.gate.ledger.history import History
from telos.gate.review.judgment import Concern
from telos.merkle_dag.chain import signed_line
from telos.merkle_dag.plan import Task

HOLD = Concern("slug", "danger", kind="hold")
CHILD = Task("child", "builds on slug", ("slug.py",), ("tests/test_child.py",))
APART = Task("apart", "stands alone", ("apart.py",), ("tests/test_apart.py",))


def family():
    return Simulator(plan=plan_of(SLUG, CHILD, APART)).reviewed().authorized().built()


def states(run):
    return [task.state for task in run.history.task_states(run.plan)]


def test_reading_a_ledger_whole_gives_what_appending_to_it_gave():
    run = Simulator().review("claude", "approve", HOLD).hold(HOLD).expire(HOLD).append(Judged("blocked")).honest()
    assert vars(History(run.ledger)) == vars(run.history)
    assert (run.history.judged[1].status, len(run.history.run), len(run.history.calls)) == ("blocked", 12, 4)


def test_a_fork_ends_the_run():
    ours, theirs = Simulator(), Simulator()
    start = len(theirs.ledger)
    with pytest.raises(Refused, match="does not follow"):
        History(ours.review("claude").ledger + theirs.review("agy").ledger[start:])


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda run: run.closed().authorized(), "outside the run"),
        (lambda run: run.append(run.history.opened), "outside the run"),
        (lambda run: History(signed_line(SEED, 0, "", 1, Judged(None)) + b"\n"), "outside the run"),
        (lambda run: run.append({"type": "blessed"}), "no known event"),
        (lambda run: run.dispose(HOLD, "dismissed"), "no seat raised"),
        (lambda run: run.review("claude", "approve", HOLD).dispose(HOLD, "expired-unresolved"), "before its time"),
        (lambda run: run.review("claude", "approve", HOLD).hold(HOLD).dispose(HOLD, "expired-unresolved"), "its time"),
    ],
)
def test_a_record_that_could_not_have_happened_breaks_the_ledger(step, cause):
    with pytest.raises(Refused, match=cause):
        step(Simulator())


def test_a_decision_is_for_the_current_plan_alone():
    run = Simulator().authorized()
    assert run.history.decision == "authorized"
    assert run.adopt(run.plan).history.decision is None
    assert run.append(Decided("blake3:other", "authorized")).history.decision is None


def test_work_settled_before_the_authorization_never_counts():
    verdict = Simulator().built().reviewed().authorized().passed().closed().done()
    assert (codes(verdict), verdict.findings[0].task) == (["NOT_AUTHORIZED"], "slug")


def test_a_changed_task_loses_its_own_and_its_descendants_settlements_and_no_others():
    run = family().adopt(plan_of(replace(SLUG, requirements="changed"), CHILD, APART))
    assert states(run) == ["pending", "pending", "settled"]


def test_a_failure_withdraws_a_settlement_and_the_children_must_follow_the_new_one():
    run = family()
    run.append(Failed("slug", run.plan.nodes[0].effective, "worker", "REGRESSION", "log"))
    assert states(run) == ["failed", "pending", "settled"]
    assert states(run.settle("slug")) == ["settled", "pending", "settled"]
    assert states(run.settle("child")) == ["settled"] * 3


def test_a_settlement_under_another_tasks_name_does_not_count():
    run = Simulator().authorized().settle("slug", task="other")
    assert (states(run), run.history.settlements(run.plan)) == (["pending"], {})


def test_the_net_change_is_the_frozen_files_and_each_paths_last_writer():
    run = family()
    net = {artifact.path: (artifact.before, artifact.after) for artifact in run.history.artifacts(run.plan)}
    assert (net["slug.py"], sorted(net)) == ((None, entry("by child")), run.plan.paths)


@pytest.mark.parametrize(
    ("state", "after"),
    [("verified", "verified"), ("dismissed", "open"), ("superseded", "open"), ("expired-unresolved", "open")],
)
def test_raising_a_concern_again_reopens_only_one_that_had_ended(state, after):
    run = Simulator().review("claude", "approve", HOLD).hold(HOLD, seconds=0).dispose(HOLD, state)
    assert run.review("codex", "approve", HOLD).history.concerns[HOLD.id].state == after


def test_a_concern_is_dated_by_its_last_change_and_a_carried_one_never_replaces_it():
    run = Simulator().review("claude", "approve", HOLD).dispose(HOLD, "verified")
    tracked = run.history.concerns[HOLD.id]
    assert tracked.since == len(run.history.records) - 1
    run.dispose(HOLD, "verified").append(Carried((replace(tracked, state="dismissed"),)))
    assert run.history.concerns[HOLD.id] == tracked
    assert Simulator().append(Carried((tracked,))).history.concerns[HOLD.id].since == 2


def test_a_lease_ends_with_a_release_a_settlement_or_a_new_plan():
    for ending in (lambda run: run.append(Released("slug", "ann")), Simulator.built, lambda run: run.adopt(run.plan)):
        run = Simulator().append(Claimed("slug", "ann"))
        assert run.history.leases["slug"].holder == "ann"
        assert ending(run).history.leases == {}


def test_questions_are_kept():
    question = Asked("slug", "ann", "which hyphen?")
    assert Simulator().append(question).history.questions == [question]


def test_a_hold_runs_out_at_its_very_time():
    run = Simulator().review("claude", "approve", HOLD).hold(HOLD, seconds=2).dispose(HOLD, "expired-unresolved")
    assert run.history.concerns[HOLD.id].until == run.history.records[-1].at


def test_before_there_is_a_plan_nothing_is_decided_or_started():
    run = Simulator()
    run.history = History(run.ledger.splitlines(keepends=True)[0])
    run.authorized().append(Failed("slug", "e", "worker", "TEST_FAILED", "log"))
    assert (run.history.decision, run.history.started, run.history.artifacts(run.plan)) == (None, {}, [])
