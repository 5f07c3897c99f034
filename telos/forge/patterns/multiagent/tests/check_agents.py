import json
import subprocess
import sys

from support import PRODUCT, ROLES, SPEC, new_task, route


def test_from_each_role_the_agent_finishes_in_the_turns_left():
    for name in ROLES:
        task, transcript = new_task(), []
        for left in range(len(route(name)) - 1, 0, -1):
            request = {"task": task, "role": name, "roles": SPEC["roles"], "turns_left": left, "transcript": transcript}
            command = [sys.executable, PRODUCT / "agent.py"]
            reply = json.loads(subprocess.check_output(command, input=json.dumps(request).encode(), timeout=60))
            assert task in reply["message"] and reply["to"] in ROLES[name]["hands_to"]
            transcript.append({"role": name, **reply})
            name = reply["to"]
        assert name == "done"
