"""An agent that logs each request, and does what the script says for that role's next call. The last act repeats."""

import fcntl
import json
import os
import sys
import time

folder, request = sys.argv[1], json.load(sys.stdin)
with open(f"{folder}/calls", "a+") as log, open(f"{folder}/script") as script:
    log.seek(0)
    number = sum(json.loads(line)["role"] == request["role"] for line in log)
    log.write(json.dumps(request) + "\n")
    acts = json.load(script)[request["role"]]
act = acts[min(number, len(acts) - 1)]
if act.get("hang"):
    # The lock is free again only when this process and its child have both gone.
    fcntl.flock(os.open(f"{folder}/lock", os.O_CREAT | os.O_RDWR), fcntl.LOCK_SH)
    os.close(2)
    is_child = os.fork() == 0
    time.sleep(10)
    if is_child:
        sys.exit()
print(act.get("raw", json.dumps({"message": act.get("message", os.urandom(8).hex()), "to": act.get("to")})))
sys.exit(act.get("status", 0))
