from support import FIRST, ROLES, SPEC, new_task, play, route, run_team, trio


def test_the_team_finishes_with_its_own_agent():
    task = new_task()
    outcome = run_team(task)
    assert (outcome["status"], outcome["faults"]) == ("done", []) and task in outcome["result"]
    turns = outcome["transcript"]
    assert [turn["role"] for turn in turns] + ["done"] == [FIRST] + [turn["to"] for turn in turns]


def test_each_hand_off_of_the_spec_carries_the_work(tmp_path):
    turns = SPEC["budget"]["turns"]
    ways = {(*way, *route(to)) for name in ROLES if (way := route(FIRST, name)) for to in ROLES[name]["hands_to"]}
    for way in (way for way in ways if len(way) - 1 <= turns):
        script = {name: [{"to": way[n + 1]} for n in range(len(way)) if way[n] == name] for name in ROLES}
        outcome = play(tmp_path, script)
        assert (outcome["status"], outcome["called"]) == ("done", list(way[:-1]))
        for number, request in enumerate(outcome["requests"]):
            assert (request["task"], request["roles"]) == (outcome["task"], SPEC["roles"])
            assert (request["turns_left"], len(request["transcript"])) == (turns - number, number)
            assert request["transcript"] == outcome["transcript"][:number]


def test_a_hand_off_that_is_not_allowed_is_not_followed(tmp_path):
    lead, partner, spare, team = trio(retries=2)
    script = {lead: [{"to": "done"}, {"to": spare}, {"to": partner}], partner: [{"to": "done"}]}
    outcome = play(tmp_path, script, team)
    assert (outcome["status"], outcome["called"]) == ("done", [lead, lead, lead, partner])
