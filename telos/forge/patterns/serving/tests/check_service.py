import time
from concurrent.futures import ThreadPoolExecutor

from support import MARK, SPEC, TEXT, private, serving, valid, value_of, word


def test_a_valid_request_gets_the_upstreams_output():
    edges = [{field["name"]: value_of(field, field[edge]) for field in SPEC["fields"]} for edge in ("min", "max")]
    bodies = [valid(), *edges]
    with serving() as service:
        for body in bodies:
            service.output = f"{word()} é"
            status, answer, _ = service.call(body)
            assert (status, answer.get("output")) == (200, service.output)
        assert service.received == bodies
        assert service.call(key=None, route="/health", method="GET")[0] == 200
        assert service.call(valid(), route=f"/{word()}")[0] == 404


def test_with_no_upstream_a_stand_in_answers():
    with serving(UPSTREAM_URL=None) as service:
        text = word()
        assert text in service.call(valid(text))[1].get("output", "")


def test_a_request_needs_a_key():
    with serving() as service:
        wrong = ("", "Bearer ", f"Bearer {word()}", f"Bearer {service.keys[0][:-1]}")
        for headers in ({}, *({"Authorization": value} for value in wrong)):
            assert service.call(valid(), key=None, headers=headers)[0] == 401
        assert service.received == []


def invalid_bodies():
    unknown = word()
    yield unknown, valid() | {unknown: 1}
    for field in SPEC["fields"]:
        name, kind, low = field["name"], field["type"], field["min"]
        wrong = [None, True, [], value_of(field, field["max"] + 1)]
        wrong += {"string": [7], "integer": [str(low), low + 0.5], "number": [str(low), float("nan")]}[kind]
        wrong += [value_of(field, low - 1)] if low or kind != "string" else []
        yield from ((name, valid() | {name: value}) for value in wrong)
        if field["required"]:
            yield name, {key: value for key, value in valid().items() if key != name}


def test_an_invalid_request_is_refused_and_its_field_named():
    with serving() as service:
        for name, body in invalid_bodies():
            status, answer, _ = service.call(body)
            assert (status, answer.get("field")) == (400, name), body
        for data in (b"", b"{", b"[]", b"\xff\xfe\xfd", b"[" * 1000):
            assert service.call(data)[0] == 400
        assert service.received == []


def test_a_body_that_is_too_large_is_refused_unread():
    with serving() as service:
        assert service.call(b"", headers={"Content-Length": str(SPEC["max_body_bytes"] + 1)})[0] == 413


def test_each_key_gets_exactly_its_share_of_a_burst():
    share = SPEC["rate_requests"]
    with serving(RATE_REQUESTS=None, RATE_SECONDS=3600) as service, ThreadPoolExecutor(6) as pool:
        statuses = sorted(pool.map(lambda _: service.call(valid())[0], range(share + 6)))
        assert (statuses, len(service.received)) == ([200] * share + [429] * 6, share)
        assert service.call(valid(), key=1)[0] == 200


def wait_asked_by(service):
    replies = (service.call(valid()) for _ in range(20))
    wait = next((headers["Retry-After"] for status, _, headers in replies if status == 429), None)
    assert wait, "nothing was refused with a Retry-After"
    return int(wait)


def test_the_limit_lifts_when_retry_after_says():
    with serving(RATE_REQUESTS=1) as service:
        started = time.monotonic()
        assert 0 <= SPEC["rate_seconds"] - wait_asked_by(service) <= time.monotonic() - started + 1
    with serving(RATE_REQUESTS=1, RATE_SECONDS=1) as service:
        assert wait_asked_by(service) == 1
        time.sleep(1.1)
        assert service.call(valid())[0] == 200


def test_nothing_private_reaches_the_upstream():
    with serving() as service:
        for thing in private():
            body = valid(f"q {thing} q")
            service.call(body)
            assert service.received[-1] == body | {TEXT["name"]: body[TEXT["name"]].replace(thing, MARK)}


def test_nothing_private_comes_back():
    with serving() as service:
        things = private()
        service.output = "; ".join(things)
        assert service.call(valid())[1]["output"] == "; ".join([MARK] * len(things))


def test_neither_keys_nor_bodies_are_logged():
    text = word()
    with serving() as service:
        service.call(valid(text))
        service.call(valid(text) | {word(): 1})
    assert not any(secret in service.log for secret in (text, service.output, *service.keys))


def test_a_slow_upstream_times_out_and_holds_up_no_one():
    with serving() as service, ThreadPoolExecutor(2) as pool:
        started, slow = time.monotonic(), []
        for mode in ("hang", "trickle"):
            service.mode = mode
            service.reached.clear()
            slow.append(pool.submit(lambda: (service.call(valid())[0], time.monotonic() - started)))
            assert service.reached.wait(10)
        service.mode = ""
        assert service.call(valid())[0] == 200 and not slow[1].done()
        for status, seconds in (call.result() for call in slow):
            assert status == 504 and seconds >= SPEC["upstream_seconds"] * 0.9


def test_an_upstream_that_fails_gives_502_and_none_of_its_text():
    with serving() as service:
        secret = service.output
        for mode, raw in (("error", b""), ("drop", b""), ("", secret.encode()), ("", b"[]"), ("", b'{"output": 1}')):
            service.mode, service.raw = mode, raw
            status, answer, _ = service.call(valid())
            assert status == 502 and secret not in str(answer)
