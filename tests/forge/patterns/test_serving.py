import json
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

from products import PatternTests, pytest_generate_tests  # noqa: F401

OTHER = """
name = "summaries"
route = "/summarise"
rate_requests = 2
rate_seconds = 3600
upstream_seconds = 1.5
max_body_bytes = 1024
redact = ["phone"]
redact_terms = ['C++ "(beta)"', "Zoë"]
fields = [{ name = "words", type = "integer", min = 10, max = 50 }, { name = "note", type = "string", min = 20, max = 300 }]
"""
STUBS = {
    "settings.json": "{}",
    "redact.py": 'import sys\nsys.stdout.write(sys.stdin.read().replace("ana@example.org", "[REDACTED]"))\n',
    "server.py": 'print("listening on :8080")\n',
}
BREAKS = {
    "test_what_is_private_is_taken_out": ("redact.py", ", re.IGNORECASE", ""),
    "test_nothing_else_is_changed": ("redact.py", " and passes_luhn(digits)", ""),
    "test_a_valid_request_gets_the_upstreams_output": ("guards.py", "size <= high", "size < high"),
    "test_with_no_upstream_a_stand_in_answers": ("upstream.py", "if isinstance(value, str))", "if False)"),
    "test_a_request_needs_a_key": (
        "guards.py",
        'hmac.compare_digest(header.encode(), f"Bearer {key}".encode())',
        'header and f"Bearer {key}".startswith(header)',
    ),
    "test_an_invalid_request_is_refused_and_its_field_named": (
        "guards.py",
        "not low <= size <= high",
        "size < low or size > high",
    ),
    "test_a_body_that_is_too_large_is_refused_unread": ("server.py", "Refusal(413", "Refusal(400"),
    "test_each_key_gets_exactly_its_share_of_a_burst": ("guards.py", "self.recent[key]", "self.recent[0]"),
    "test_the_limit_lifts_when_retry_after_says": ("guards.py", "times[0] <= now - self.seconds", "False"),
    "test_nothing_private_reaches_the_upstream": ("server.py", "redact(value)", "value"),
    "test_nothing_private_comes_back": ("server.py", "redact(generate(", "(generate("),
    "test_neither_keys_nor_bodies_are_logged": ("server.py", '"%s", code', '"%s %s", code, self.headers'),
    "test_a_slow_upstream_times_out_and_holds_up_no_one": ("upstream.py", "timer.start()", "pass"),
    "test_an_upstream_that_fails_gives_502_and_none_of_its_text": (
        "upstream.py",
        " if reply.status == 200 else None",
        "",
    ),
}
BAD_SPECS = {
    "redact[1]": ('"phone"', '"name"'),
    "fields[0].min": ("min = 1,", "min = 3000,"),
    "max_body_bytes": ("max = 2000", "max = 200000"),
}


def post(product, route, body):
    command = [sys.executable, "server.py", "--port", "0"]
    with subprocess.Popen(command, cwd=product, env={"API_KEYS": "k"}, stdout=subprocess.PIPE, text=True) as server:
        try:
            with closing(HTTPConnection("127.0.0.1", int(server.stdout.readline().rpartition(":")[2]))) as connection:
                connection.request("POST", route, json.dumps(body), {"Authorization": "Bearer k"})
                return json.load(connection.getresponse())
        finally:
            server.kill()


class TestServing(PatternTests):
    name, other, stubs, breaks, bad_specs = "serving", OTHER, STUBS, BREAKS, BAD_SPECS

    def test_two_specs_give_two_working_products(self, products):
        text = "Zoë is at zq@example.org"
        assert post(products[0], "/v1/chat", {"prompt": text})["output"].endswith("Zoë is at [REDACTED]")
        assert post(products[1], "/summarise", {"note": text, "words": 10})["output"].endswith(
            "[REDACTED] is at zq@example.org"
        )
