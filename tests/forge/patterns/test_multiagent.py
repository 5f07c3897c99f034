import json

from products import PatternTests, pytest_generate_tests, run  # noqa: F401

OTHER = """
name = "helpdesk"
budget = { turns = 3, retries = 0 }
roles = [
  { name = "triage", instructions = 'Sort the "ticket" {{ fast }}.', hands_to = ["billing", "repair", "done"], fallback = "clerk" },
  { name = "billing", instructions = "Refund in €.", hands_to = ["triage"] },
  { name = "repair", instructions = "Mend it.", hands_to = ["repair", "done"] },
  { name = "clerk", instructions = "Take a note.", hands_to = ["done"], fallback = "triage" },
]
"""
STUBS = {
    "team.json": "{}",
    "agent.py": 'import json, sys\nprint(json.dumps({"message": json.load(sys.stdin)["task"], "to": "done"}))\n',
    "team.py": 'print(\'{"status": "done", "result": "ok", "transcript": [], "faults": []}\')\n',
}
BREAKS = {
    "test_from_each_role_the_agent_finishes_in_the_turns_left": (
        "agent.py",
        ' and distance[to] < request["turns_left"]',
        "",
    ),
    "test_the_team_finishes_with_its_own_agent": ("team.py", '"agent.py"', '"agents.py"'),
    "test_each_hand_off_of_the_spec_carries_the_work": (
        "team.py",
        'left, "transcript": transcript}',
        'left, "transcript": transcript[-1:]}',
    ),
    "test_a_hand_off_that_is_not_allowed_is_not_followed": ("turn.py", 'not in role["hands_to"]', "is None"),
    "test_a_failed_turn_is_tried_again": ("turn.py", "if status:", "if False:"),
    "test_a_role_that_keeps_failing_is_replaced_by_its_fallback": ("team.py", 'roles[name].get("fallback")', "None"),
    "test_with_no_fallback_left_the_work_fails": ("team.py", "        return None\n", "        return name\n"),
    "test_an_agent_that_repeats_itself_is_replaced": ("turn.py", 'if turn in request["transcript"]:', "if False:"),
    "test_endless_talk_stops_at_the_budget_of_turns": ("team.py", '["turns"], 0, -1', '["turns"], -1, -1'),
    "test_an_agent_that_hangs_is_stopped_with_its_children": ("turn.py", "os.killpg(", "os.kill("),
    "test_the_budget_of_seconds_stops_a_turn_under_way": ("team.py", "deadline - time.monotonic())", "60)"),
}
BAD_SPECS = {
    "budget.turns": ("turns = 10", "turns = 2"),
    "roles[1].hands_to": ('["editor"]', '["printer"]'),
    "roles[0].hands_to": ('["writer", "done"]', '["writer"]'),
    "roles[0].fallback": ('fallback = "writer"', 'fallback = "researcher"'),
}


class TestMultiagent(PatternTests):
    name, other, stubs, breaks, bad_specs = "multiagent", OTHER, STUBS, BREAKS, BAD_SPECS

    def test_two_specs_give_two_working_products(self, products):
        outcomes = [json.loads(run(product, "team.py", "A late parcel").stdout) for product in products]
        assert [[turn["role"] for turn in outcome["transcript"]] for outcome in outcomes] == [
            ["researcher", "writer", "editor"],
            ["triage", "repair"],
        ]
        assert outcomes[1]["transcript"][0]["message"].endswith('A late parcel: Sort the "ticket" {{ fast }}.')
