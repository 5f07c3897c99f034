"""One call to an agent."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from tempfile import TemporaryFile

REPLY_BYTES = 1_000_000


class Fault(Exception):
    """Why a turn does not count."""


def output_of(command, request, seconds):
    # Files, because a child of the agent could hold a pipe open after the agent has ended.
    with TemporaryFile() as given, TemporaryFile() as printed:
        given.write(json.dumps(request).encode())
        given.seek(0)
        try:
            process = subprocess.Popen(command, stdin=given, stdout=printed, start_new_session=True)
        except OSError as error:
            raise Fault(f"it did not start: {error}") from None
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise Fault(f"it gave no reply in {seconds:.1f} seconds") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if status:
            raise Fault(f"it exited with status {status}")
        printed.seek(0)
        return printed.read(REPLY_BYTES)


def take_turn(command, role, request, seconds):
    try:
        reply = json.loads(output_of(command, request, seconds))
    except (ValueError, RecursionError):
        raise Fault(f"its reply is not JSON of at most {REPLY_BYTES:,} bytes") from None
    if not isinstance(reply, dict) or not isinstance(reply.get("message"), str):
        raise Fault("its reply has no message")
    if reply.get("to") not in role["hands_to"]:
        raise Fault(f"it may hand off only to {', '.join(role['hands_to'])}")
    turn = {"role": role["name"], "message": reply["message"], "to": reply["to"]}
    if turn in request["transcript"]:
        raise Fault("it repeats itself")
    return turn
