import fcntl
import random
import time

from support import FIRST, ROLES, SPEC, play, trio


def test_a_failed_turn_is_tried_again(tmp_path):
    lead, partner, _, team = trio(retries=4)
    faulty = [{"to": partner, "status": 1}, {"raw": "Sure!"}, {"raw": "[]"}, {"to": partner, "message": 7}]
    outcome = play(tmp_path, {lead: [*faulty, {"to": partner}], partner: [{"to": "done", "message": lead}]}, team)
    assert (outcome["result"], outcome["called"]) == (lead, [lead] * 5 + [partner])
    assert [fault["role"] for fault in outcome["faults"]] == [lead] * 4 and len(outcome["transcript"]) == 2


def test_a_role_that_keeps_failing_is_replaced_by_its_fallback(tmp_path):
    lead, _, spare, team = trio()
    outcome = play(tmp_path, {lead: [{"status": 1}], spare: [{"to": "done"}]}, team)
    assert (outcome["status"], outcome["called"]) == ("done", [lead, lead, spare])


def test_with_no_fallback_left_the_work_fails(tmp_path):
    lead, _, spare, team = trio(retries=0)
    outcome = play(tmp_path, {lead: [{"status": 1}], spare: [{"status": 1}]}, team)
    assert (outcome["status"], outcome["called"]) == ("failed", [lead, spare])
    chain = [FIRST]
    while (name := ROLES[chain[-1]]["fallback"]) and name not in chain:
        chain.append(name)
    calls = [name for name in chain for _ in range(SPEC["budget"]["retries"] + 1)]
    assert play(tmp_path, {name: [{"status": 1}] for name in ROLES})["called"] == calls[: SPEC["budget"]["turns"]]


def test_an_agent_that_repeats_itself_is_replaced(tmp_path):
    lead, partner, spare, team = trio()
    script = {lead: [{"to": partner, "message": "Again"}], partner: [{"to": lead}], spare: [{"to": "done"}]}
    outcome = play(tmp_path, script, team)
    assert (outcome["status"], outcome["called"]) == ("done", [lead, partner, lead, lead, spare])


def test_endless_talk_stops_at_the_budget_of_turns(tmp_path):
    turns = random.randint(5, 9)
    lead, partner, _, team = trio(turns=turns)
    outcome = play(tmp_path, {lead: [{"status": 1}, {"to": partner}], partner: [{"to": lead}]}, team)
    assert (outcome["status"], len(outcome["called"])) == ("over-budget", turns)


def test_an_agent_that_hangs_is_stopped_with_its_children(tmp_path):
    lead, _, spare, team = trio(turn_seconds=2, retries=0)
    outcome = play(tmp_path, {lead: [{"hang": True, "to": "done"}], spare: [{"to": "done"}]}, team)
    assert (outcome["status"], outcome["called"]) == ("done", [lead, spare])
    started = time.monotonic()
    with (outcome["folder"] / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert time.monotonic() - started < 5, "a process of the agent lived on"


def test_the_budget_of_seconds_stops_a_turn_under_way(tmp_path):
    lead, partner, _, team = trio(seconds=1.5)
    outcome = play(tmp_path, {lead: [{"hang": True, "to": partner}]}, team)
    assert (outcome["status"], outcome["called"], outcome["transcript"]) == ("over-budget", [lead], [])
