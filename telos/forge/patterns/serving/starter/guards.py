"""What a request must pass: a key, the rate limit and validation."""

import hmac
import json
import math
import threading
import time
from collections import defaultdict, deque

TYPES = {"string": (str,), "integer": (int,), "number": (int, float)}


class Refusal(Exception):
    def __init__(self, status, error, headers=(), **details):
        super().__init__(error)
        self.status, self.body, self.headers = status, {"error": error, **details}, headers


def caller(header, keys):
    for key in keys:
        if hmac.compare_digest(header.encode(), f"Bearer {key}".encode()):
            return key
    raise Refusal(401, "send a known key, as `Authorization: Bearer KEY`", [("WWW-Authenticate", "Bearer")])


class RateLimit:
    """A sliding window for each key."""

    def __init__(self, requests, seconds):
        self.requests, self.seconds = requests, seconds
        self.lock, self.recent = threading.Lock(), defaultdict(deque)

    def admit(self, key):
        with self.lock:
            now, times = time.monotonic(), self.recent[key]
            while times and times[0] <= now - self.seconds:
                times.popleft()
            if len(times) >= self.requests:
                wait = math.ceil(times[0] + self.seconds - now)
                raise Refusal(429, f"too many requests: wait {wait} seconds", [("Retry-After", wait)])
            times.append(now)


def validated(data, fields):
    try:
        request = json.loads(data)
    except (ValueError, RecursionError):
        request = None
    if not isinstance(request, dict):
        raise Refusal(400, "the body must be a JSON object")
    if unknown := sorted(request.keys() - {field["name"] for field in fields}):
        raise Refusal(400, "there is no such field", field=unknown[0])
    for field in fields:
        name, low, high = field["name"], field["min"], field["max"]
        if name not in request and not field["required"]:
            continue
        value = request.get(name)
        if type(value) not in TYPES[field["type"]]:
            raise Refusal(400, f"it needs a value of the type {field['type']}", field=name)
        what, size = ("its length", len(value)) if isinstance(value, str) else ("it", value)
        if not low <= size <= high:
            raise Refusal(400, f"{what} must be from {low} to {high}", field=name)
    return request
