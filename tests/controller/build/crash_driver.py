"""Runs a build again and again, each in a copy of one project, and stops it at another point each time.

A point is a file written, a file renamed or a process started. Prints one JSON line for each point.
"""

import errno
import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import jsonschema  # noqa: F401 - imported once, before the forks

import telos
from telos.controller.history.status import status

source, plan, worker, how, first, step = sys.argv[1:]
build = telos.build


def stop_at(point):
    counter = itertools.count()

    def hook(event, args):
        is_write = event == "os.rename" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR))
        if (is_write or (how == "kill" and event == "subprocess.Popen")) and next(counter) == point:
            Path(work, "stopped").mkdir()
            if how == "kill":
                os.killpg(0, signal.SIGKILL)
            raise OSError(errno.ENOSPC, "No space left on device")

    sys.addaudithook(hook)


work = Path(source).with_name("work")
for point in itertools.count(int(first), int(step)):
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(source, work / "repo")
    for log in Path(source).parent.glob("*.calls"):
        log.unlink()
    if (child := os.fork()) == 0:
        os.setsid()
        stop_at(point)
        build(plan=plan, worker=worker, where=work / "repo")
        os._exit(0)
    os.waitpid(child, 0)
    if not (work / "stopped").exists():
        break
    runs = status(work / "repo").runs
    start = {"run": runs[0].run} if runs else {"plan": plan}
    for ledger in work.glob("repo/.git/telos/runs/*/ledger.jsonl") if runs and runs[0].state != "closed" else ():
        with open(ledger, "ab") as file:
            file.write(b'{"record":{"torn')
    verdict = build(**start, worker=worker, where=work / "repo")
    lines = (work / f"repo/.git/telos/runs/{verdict.run}/ledger.jsonl").read_text().splitlines() if verdict.run else []
    events = [json.loads(line)["record"]["event"] for line in lines]
    result = {
        "point": point,
        "status": verdict.merge_status,
        "findings": [finding.message for finding in verdict.findings],
        "settled": [event["task"] for event in events if event["type"] == "settled"],
        "answers kept": len(list(work.glob("repo/.git/telos/runs/*/replies/[0-9a-f]*"))),
    }
    print(json.dumps(result), flush=True)
