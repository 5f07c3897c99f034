"""The call to the model."""

import json
import socket
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit, urlunsplit

from guards import Refusal

REPLY_BYTES = 10_000_000


def _fetch(connection, path, request):
    connection.request("POST", path, json.dumps(request).encode(), {"Content-Type": "application/json"})
    reply = connection.getresponse()
    return json.loads(reply.read(REPLY_BYTES))["output"] if reply.status == 200 else None


def _cut(line):
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


def generate(url, request, seconds):
    if not url:
        return "[stand-in, no model] " + " ".join(value for value in request.values() if isinstance(value, str))
    parts, deadline, output = urlsplit(url), time.monotonic() + seconds, None
    connection = (HTTPSConnection if parts.scheme == "https" else HTTPConnection)(parts.netloc, timeout=seconds)
    with closing(connection), suppress(OSError, HTTPException, ValueError, KeyError, TypeError, RecursionError):
        connection.connect()
        # A socket's timeout starts again with each byte, so a reply that trickles has to be cut.
        timer = threading.Timer(deadline - time.monotonic(), _cut, [connection.sock])
        timer.start()
        try:
            output = _fetch(connection, urlunsplit(("", "", parts.path, parts.query, "")), request)
        finally:
            timer.cancel()
    if isinstance(output, str):
        return output
    if time.monotonic() >= deadline:
        raise Refusal(504, f"the model gave no reply in {seconds} seconds")
    raise Refusal(502, "the model failed")
