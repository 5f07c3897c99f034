"""A command seat that says what `Project.script` tells it to, and logs what it was asked."""

import json
import os
import sys

folder, seat = sys.argv[1:]
question = json.load(sys.stdin)
with open(f"{folder}/{seat}.calls", "a+") as log:
    log.seek(0)
    earlier = [json.loads(line)["role"] for line in log]
    log.write(json.dumps(question) + "\n")
script = {"from": 0, "answers": {}}
if os.path.exists(f"{folder}/{seat}.script"):
    with open(f"{folder}/{seat}.script") as file:
        script = json.load(file)
default = (
    {} if question["role"] in ("plan", "work") else {"decision": "approve", "rationale": "scripted", "concerns": []}
)
answers = script["answers"].get(question["role"], [default])
output = dict(answers[min(earlier[script["from"] :].count(question["role"]), len(answers) - 1)])
json.dump({"id": output.pop("_id", os.urandom(8).hex()), "model": "scripted", "output": output}, sys.stdout)
