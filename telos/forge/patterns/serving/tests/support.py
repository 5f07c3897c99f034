"""Starts the service on the loopback, in front of a scripted upstream that keeps what it gets."""

import json
import os
import random
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryFile

PRODUCT = Path(__file__).resolve().parents[1]
SPEC = json.loads((PRODUCT / "tests/spec.json").read_text(encoding="utf-8"))
TEXT = max((field for field in SPEC["fields"] if field["type"] == "string"), key=lambda field: field["max"])
MARK = "[REDACTED]"


def word():
    return "".join(random.choices("qxzj", k=14))


def card(valid=True):
    digits = [4, *random.choices(range(10), k=14)]
    total = sum(digit if place % 2 else sum(divmod(2 * digit, 10)) for place, digit in enumerate(digits))
    return "".join(map(str, [*digits, (-total + (not valid)) % 10]))


def samples():
    """New things of each kind."""
    number, line = card(), random.randrange(100)
    groups = [number[start : start + 4] for start in range(0, 16, 4)]
    return {
        "email": [f"{word()}@example.org", f"A.b+{word()}@mail.example.com"],
        "phone": [f"+44 20 7946 00{line:02}", f"202-555-01{line:02}", f"(202) 555-01{line:02}"],
        "card": [card(), " ".join(groups), "-".join(groups)],
    }


def private():
    made = samples()
    terms = [term.swapcase() if term.isascii() else term for term in SPEC["redact_terms"]]
    return [thing for kind in SPEC["redact"] for thing in made[kind]] + terms


def value_of(field, size):
    return "q" * size if field["type"] == "string" else size


def valid(text=None):
    body = {field["name"]: value_of(field, field["min"]) for field in SPEC["fields"] if field["required"]}
    return body | {TEXT["name"]: (text or word()).ljust(TEXT["min"])}


class Upstream(BaseHTTPRequestHandler):
    def do_POST(self):
        script = self.server
        script.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        mode, data = script.mode, script.raw or json.dumps({"output": script.output}).encode()
        script.reached.set()
        if mode == "hang":
            script.ended.wait()
        if mode in ("hang", "drop"):
            return
        with suppress(OSError):
            self.send_response(500 if mode == "error" else 200)
            self.send_header("Content-Length", 100_000 if mode == "trickle" else len(data))
            self.end_headers()
            while mode == "trickle" and not script.ended.wait(0.1):
                self.wfile.write(b" ")
            self.wfile.write(data)


class Service(ThreadingHTTPServer):
    """The upstream's script, and a client of the service."""

    request_queue_size = 128
    mode, raw, port, log = "", b"", 0, ""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Upstream)
        self.received, self.output, self.keys = [], word(), [word(), word()]
        self.reached, self.ended = threading.Event(), threading.Event()

    def call(self, body=None, key=0, route=SPEC["route"], method="POST", headers=()):
        """Gives the status, the body and the headers."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        sent = {} if key is None else {"Authorization": f"Bearer {self.keys[key]}"}
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=SPEC["upstream_seconds"] + 5)) as connection:
            connection.request(method, route, data, sent | {"Content-Type": "application/json"} | dict(headers))
            reply = connection.getresponse()
            answer = json.loads(reply.read())
        assert ("error" in answer) == (reply.status != 200)
        return reply.status, answer, reply.headers


@contextmanager
def serving(**settings):
    """A setting of None leaves that variable unset. Afterwards, `log` holds what the service printed."""
    with Service() as service, TemporaryFile("w+") as log:
        threading.Thread(target=service.serve_forever, args=[0.02], daemon=True).start()
        usual = {"API_KEYS": ",".join(service.keys), "RATE_REQUESTS": 10_000}
        usual["UPSTREAM_URL"] = f"http://127.0.0.1:{service.server_port}/model"
        env = {name: str(value) for name, value in (os.environ | usual | settings).items() if value is not None}
        command = [sys.executable, "-u", PRODUCT / "server.py", "--port", "0"]
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=log, text=True)
        patience = threading.Timer(30, process.kill)
        try:
            patience.start()
            port = process.stdout.readline().rpartition(":")[2].strip()
            patience.cancel()
            assert port.isdecimal(), "the service did not print its port"
            service.port = int(port)
            yield service
        finally:
            process.kill()
            service.ended.set()
            service.shutdown()
            printed = process.communicate()[0]
            log.seek(0)
            service.log = printed + log.read()
            print(service.log)
