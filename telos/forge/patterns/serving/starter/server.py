"""Serves the model behind its guards. Reads API_KEYS, UPSTREAM_URL, RATE_REQUESTS and RATE_SECONDS."""

import argparse
import json
import os
import socket
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from guards import RateLimit, Refusal, caller, validated
from redact import SETTINGS, redact
from upstream import generate

KEYS = os.environ.get("API_KEYS", "").replace(",", " ").split()
LIMIT = RateLimit(*(int(os.environ.get(name.upper(), SETTINGS[name])) for name in ("rate_requests", "rate_seconds")))


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def do_GET(self):
        if self.path == "/health":
            self.reply(200, {"status": "ok"})
        else:
            self.send_error(404)

    def do_POST(self):
        try:
            self.reply(200, {"output": self.output()})
        except Refusal as refusal:
            self.reply(refusal.status, refusal.body, refusal.headers)

    def output(self):
        if self.path != SETTINGS["route"]:
            raise Refusal(404, f"post to {SETTINGS['route']}")
        LIMIT.admit(caller(self.headers.get("Authorization", ""), KEYS))
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            raise Refusal(400, "send a Content-Length")
        if float(length) > SETTINGS["max_body_bytes"]:
            raise Refusal(413, f"the body must be at most {SETTINGS['max_body_bytes']} bytes")
        request = validated(self.rfile.read(int(length)), SETTINGS["fields"])
        request = {name: redact(value) if isinstance(value, str) else value for name, value in request.items()}
        return redact(generate(os.environ.get("UPSTREAM_URL"), request, SETTINGS["upstream_seconds"]))

    def reply(self, status, body, headers=()):
        data = json.dumps(body).encode() + b"\n"
        self.send_response(status)
        for header in (("Content-Type", "application/json"), ("Content-Length", len(data)), *headers):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def send_error(self, code, message=None, explain=None):
        self.reply(code, {"error": self.responses[code][0]})

    def finish(self):
        # Closing on an unread body resets the connection, and the client would lose its refusal.
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(2)
            self.rfile.read(2 * SETTINGS["max_body_bytes"])
        super().finish()

    def log_request(self, code="-", size="-"):
        """Leaves the path out, since a client can put anything there."""
        self.log_message("%s", code)


class Server(ThreadingHTTPServer):
    request_queue_size = 128


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080)
    port = parser.parse_args().port
    if not KEYS:
        sys.exit("no client could call this service: set API_KEYS to its keys, separated by commas")
    with Server(("127.0.0.1", port), Handler) as server, suppress(KeyboardInterrupt):
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
