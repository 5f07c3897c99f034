"""Each backend, through its real SDK, against the stand-in; command seats; and the wire schema."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import psutil
import pytest
from standin import Fault, StandIn

from telos.connectors import faults, router
from telos.connectors.protocol import Line, NoAnswer, Question
from telos.connectors.router import ask, missing_key
from telos.connectors.vendors import most_tokens
from telos.connectors.wire import wire_schema
from telos.gate.policy import Seat
from telos.merkle_dag import limits
from telos.merkle_dag.documents import checked, schema_of
from telos.merkle_dag.hashing import Shape


class Note(Shape):
    pattern: Annotated[str, msgspec.Meta(pattern="^a", max_length=9)]
    default: int = 3
    title: str | None = None
    kind: Literal["x", "y"] = msgspec.field(name="class", default="x")


class Answer(Shape):
    decision: Literal["approve", "reject"]
    notes: tuple[Note, ...] = ()
    first: Note | None = None


class Tree(Shape):
    children: tuple["Tree", ...]


QUESTION = Question("review", "the shared part", "its own part", schema_of(Answer))
OUTPUT = {"decision": "approve", "notes": [{"pattern": "a", "default": 1, "title": "é", "class": "y"}], "first": None}
APIS = {"anthropic": "anthropic", "openai": "openai", "xai": "chat", "gemini": "gemini"}
every_vendor = pytest.mark.parametrize("provider", APIS)


@pytest.fixture(scope="module")
def running():
    with StandIn(lambda call: OUTPUT) as server:
        yield server


@pytest.fixture
def server(running, monkeypatch):
    running.answer = lambda call: OUTPUT
    running.calls.clear()
    for name, value in running.env.items():
        monkeypatch.setenv(name, value)
    return running


def line(provider, folder=Path(), **settings):
    return Line("one", Seat(provider, "model-1", **settings), lambda: folder)


def failure(asked):
    with pytest.raises(NoAnswer) as caught:
        ask(asked, QUESTION)
    return caught.value


def failure_on(server, fault, provider):
    server.calls.clear()
    server.answer = lambda call: fault
    error = failure(line(provider))
    assert len(server.calls) == 1
    return error


@every_vendor
def test_a_reply_has_its_provenance_and_usage(server, provider):
    reply = ask(line(provider, max_tokens=31_999), QUESTION)
    (call,) = server.calls
    assert (call.api, call.model, call.prompt) == (APIS[provider], "model-1", QUESTION.prompt)
    assert call.schema == wire_schema(QUESTION.schema)
    assert "31999" in json.dumps(call.body)
    assert [key for key in server.env.values() if "fake" in key and key in str(call.headers)] == [
        f"fake-{provider}-key"
    ]
    assert json.loads(reply.text) == OUTPUT
    assert reply.model == "model-1"
    assert reply.response_id.startswith(call.api)
    assert (reply.input_tokens, reply.output_tokens) == (len(call.prompt) // 4 + 1, len(reply.text) // 4 + 1)


@every_vendor
def test_ids_and_text_are_passed_on_as_they_came(server, provider):
    server.answer = lambda call: Fault(OUTPUT, no_id=True)
    assert ask(line(provider), QUESTION).response_id == ""
    server.answer = lambda call: Fault(text='```{"decision": "appr', id="7")
    reply = ask(line(provider), QUESTION)
    assert (reply.response_id, reply.text) == ("7", '```{"decision": "appr')


@every_vendor
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Fault(OUTPUT, truncated=True), "cut off"),
        (Fault(OUTPUT, refusal=True), "refused"),
        (Fault(OUTPUT, stop="OTHER"), "OTHER"),
        (Fault(text=" "), "empty"),
        (Fault(html=True), "protocol"),
        (Fault(body="{}"), "reply"),
        (Fault(body="[1]"), "reply"),
        (Fault(body='{"id": '), "protocol"),
        (Fault(body=" " * (limits.REPLY_BYTES + 1)), "larger"),
        (Fault(OUTPUT, headers={"content-length": "99999"}), "connection failed"),
        (Fault(status=429), "HTTP 429"),
        (Fault(status=500), "HTTP 500: the stand-in"),
        (Fault(status=502, html=True), "HTTP 502: Bad Gateway"),
    ],
)
def test_a_passing_fault_is_one_call_and_a_short_wait(server, provider, fault, cause):
    error = failure_on(server, fault, provider)
    assert cause in error.cause
    assert error.wait == 0.25


@every_vendor
def test_retry_after_is_honoured_up_to_a_cap(server, provider):
    for header, wait in {"7": 7, "9000": 30, "nan": 0.25, formatdate(time.time() + 900, usegmt=True): 30}.items():
        assert failure_on(server, Fault(status=429, headers={"retry-after": header}), provider).wait == wait
    assert failure_on(server, Fault(status=429, body='{"error": {"retryDelay": "12s"}}'), provider).wait == 12


@every_vendor
@pytest.mark.parametrize(
    ("status", "remedy"), [(400, "`max_tokens`"), (401, "_API_KEY"), (403, "_API_KEY"), (404, "`model`"), (307, "_URL")]
)
def test_a_lasting_fault_says_what_to_set_and_tells_no_key(server, provider, status, remedy):
    message = f"bad key fake-{provider}-key, or fake-***-key\x1b[0m"
    fault = Fault(status=status, message=message, headers={"location": f"{server.url}/v1/messages"})
    error = failure_on(server, fault, provider)
    assert error.wait is None
    assert remedy in error.remedy
    assert error.cause == f"HTTP {status}: bad key [hidden], or [hidden] [0m"
    assert error.__context__ is None


@pytest.mark.parametrize("fault", [Fault(OUTPUT, delay=20), Fault(OUTPUT, trickle=20)])
def test_a_slow_server_times_out(server, fault):
    server.answer = lambda call: fault
    with ThreadPoolExecutor(4) as pool:
        errors = list(pool.map(failure, [line(provider, timeout=1) for provider in APIS]))
    assert {(error.cause, error.wait) for error in errors} == {("the call timed out (timeout is 1 s)", 0.25)}


@every_vendor
def test_the_pause_doubles_for_a_struggling_server_only(server, provider):
    for fault in (Fault(status=429), Fault(status=529), Fault(OUTPUT, headers={"content-length": "99999"})):
        error = failure_on(server, fault, provider)
        assert 0.75 <= faults.pause_after(error, 1) <= 1 and 1.5 <= faults.pause_after(error, 2) <= 2
    assert faults.pause_after(failure_on(server, Fault(status=503, headers={"retry-after": "7"}), provider), 2) == 7
    assert faults.pause_after(failure_on(server, Fault(OUTPUT, refusal=True), provider), 2) == 0.25


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's socket options")
@pytest.mark.parametrize("provider", [*APIS, "openai-compatible"])
def test_a_waiting_call_keeps_its_connection_alive(server, provider):
    def options_of_the_caller(call):
        port = int(server.url.rpartition(":")[2])
        (caller,) = (c for c in psutil.Process().net_connections() if c.raddr and c.raddr.port == port)
        with socket.socket(fileno=os.dup(caller.fd)) as connection:
            return {
                "on": connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE),
                "idle": connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE),
            }

    server.answer = options_of_the_caller
    url = f"{server.url}/v1" if provider == "openai-compatible" else ""
    assert json.loads(ask(line(provider, base_url=url), QUESTION).text) == {"on": 1, "idle": 60}


@pytest.mark.parametrize(
    ("provider", "counts", "written"),
    [
        ("xai", {"completion_tokens": 9, "total_tokens": 919}, 909),
        ("xai", {"completion_tokens": 9}, 909),
        ("openai-compatible", {"completion_tokens": 9, "total_tokens": 919}, 909),
        ("openai-compatible", {"completion_tokens": 909, "total_tokens": 919}, 909),
    ],
)
def test_reasoning_is_counted_once_wherever_the_server_puts_it(server, provider, counts, written):
    usage = {"prompt_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 900}} | counts
    server.answer = lambda call: Fault(OUTPUT, usage=usage)
    reply = ask(line(provider, base_url=f"{server.url}/v1"), QUESTION)
    assert (reply.input_tokens, reply.output_tokens) == (10, written)


def test_gemini_continues_a_long_answer_and_counts_each_request(server):
    parts = {None: Fault(text='{"decision": "app', stop="CONTINUATION", continuation="bmV4dA==")}
    parts["bmV4dA=="] = Fault(text='rove"}', id="last")
    server.answer = lambda call: parts[call.body.get("continuationToken")]
    asked = line("gemini", max_tokens=60_000)
    reply = ask(asked, QUESTION)
    assert (reply.text, reply.response_id, len(server.calls)) == ('{"decision": "approve"}', "last", 2)
    assert (reply.input_tokens, reply.output_tokens) == (2 * (len(QUESTION.prompt) // 4 + 1), 7)
    assert most_tokens(asked.seat, 100) == (200 + 32_768, 60_000)
    assert most_tokens(line("gemini").seat, 100) == (100, 32_000)


@pytest.mark.parametrize(("token", "requests"), [("bmV4dA==", 3), (None, 1)])
def test_a_gemini_answer_that_never_ends_is_not_started_again(server, token, requests):
    server.answer = lambda call: Fault(OUTPUT, stop="CONTINUATION", continuation=token)
    error = failure(line("gemini", max_tokens=70_000))
    assert (len(server.calls), error.wait) == (requests, None) and "cut off" in error.cause


def test_calls_from_many_threads_get_their_own_replies(server):
    server.answer = lambda call: {"echo": call.prompt}
    questions = [msgspec.structs.replace(QUESTION, own=str(n)) for n in range(32)]
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(ask, [line(provider) for provider in APIS] * 8, questions)
    assert [json.loads(reply.text)["echo"] for reply in replies] == [question.prompt for question in questions]


def test_anthropic_caches_the_shared_part_and_openai_stores_nothing(server):
    ask(line("anthropic"), QUESTION)
    ask(line("openai"), QUESTION)
    assert ["cache_control" in block for block in server.calls[0].body["messages"][0]["content"]] == [True, False]
    assert server.calls[1].body["store"] is False


def test_another_server_gets_nothing_that_is_meant_for_openai(server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer private\nX-Team: private")
    monkeypatch.setenv("LOCAL_KEY", "local-key\n")
    for variable in ("", "LOCAL_KEY"):
        ask(line("openai-compatible", base_url=f"{server.url}/v1", api_key_env=variable), QUESTION)
    assert [call.headers["authorization"] for call in server.calls] == ["Bearer no-key", "Bearer local-key"]
    assert "private" not in str(server.calls)


def test_gemini_ignores_googles_other_settings(server, monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "another-key")
    monkeypatch.setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
    monkeypatch.setenv("GEMINI_API_KEY", "its-own-key")
    ask(line("gemini"), QUESTION)
    assert server.calls[0].headers["x-goog-api-key"] == "its-own-key"


@every_vendor
def test_a_missing_or_mangled_key_sends_nothing(server, provider, monkeypatch):
    variable = f"{provider.upper()}_API_KEY"
    assert missing_key(Seat(provider)) is None
    for value, missing in ((" ", variable), ("two\nlines", None)):
        monkeypatch.setenv(variable, value)
        assert missing_key(Seat(provider)) == missing
        error = failure(line(provider))
        assert error.wait is None
        assert variable in error.remedy
    assert not server.calls


@pytest.mark.parametrize("provider", ["agent", "rules", "openai-compatible", "unheard-of", None])
def test_a_seat_that_cannot_be_asked_is_refused(provider):
    assert missing_key(Seat(provider)) is None
    assert failure(line(provider)).wait is None


def test_an_sdk_is_imported_only_when_it_is_asked():
    script = """if True:
        import sys
        from telos.connectors.router import missing_key
        from telos.gate.policy import Seat
        print(missing_key(Seat("openai")), *{"anthropic", "openai", "google.genai", "httpx2"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, env={}) == "OPENAI_API_KEY\n"


@every_vendor
def test_the_stand_in_rejects_an_open_schema(server, provider, monkeypatch):
    monkeypatch.setattr(router, "wire_schema", lambda schema: {"type": "object", "properties": {}})
    assert "HTTP 400: invalid schema" in failure(line(provider)).cause


def shell(script, folder, **settings):
    return line("command", folder, command=("sh", "-c", script), **settings)


def soon(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def ended(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


LINGER = "sleep 60 & echo $! > new; mv new pid"


def test_a_command_gets_the_question_the_base_and_only_its_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("NAMED", "yes")
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    (tmp_path / "seat.py").write_text(
        "import json, os, sys\n"
        "output = {'asked': json.load(sys.stdin), 'env': sorted(os.environ)}\n"
        "print(json.dumps({'id': 'r1', 'model': 'm', 'output': output, 'usage': {'input_tokens': 5}}))"
    )
    reply = ask(line("command", tmp_path, command=(sys.executable, "seat.py"), env=("NAMED", "UNSET")), QUESTION)
    output = json.loads(reply.text)
    assert (reply.response_id, reply.model, reply.input_tokens, reply.output_tokens) == ("r1", "m", 5, 0)
    assert output["asked"] == {"role": "review", "prompt": QUESTION.prompt, "schema": wire_schema(QUESTION.schema)}
    assert set(output["env"]) - {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"} == {"LANG", "NAMED", "PATH"}


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('echo "bad $TOKEN" >&2; exit 3', "status 3: bad [hidden]"),
        ("echo hello", "not valid JSON"),
        ("""echo '{"id": "1"}'""", "`output`"),
        ("""echo '{"output": {"decision": "reject", "decision": "approve"}}'""", "duplicate key"),
        ("yes", "larger"),
    ],
)
def test_a_faulty_command_is_no_answer(tmp_path, monkeypatch, script, cause):
    monkeypatch.setenv("TOKEN", "private")
    error = failure(shell(script, tmp_path, env=("TOKEN",)))
    assert cause in error.cause
    assert error.wait == 0.25


def test_a_command_that_cannot_start_is_not_asked_again(tmp_path):
    assert failure(line("command", tmp_path, command=("./absent",))).wait is None


def test_a_commands_children_end_when_it_answers(tmp_path):
    assert ask(shell(LINGER + """; echo '{"output": {}}'""", tmp_path), QUESTION).response_id == ""
    assert soon(lambda: ended(tmp_path / "pid"))


def test_a_commands_children_end_when_it_times_out(tmp_path):
    assert "timed out" in failure(shell(f"{LINGER}; wait", tmp_path, timeout=1)).cause
    assert soon(lambda: ended(tmp_path / "pid"))


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_a_command_does_not_outlive_telos(tmp_path, send, number):
    script = f"""if True:
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        from telos.connectors.protocol import Line, Question
        from telos.connectors.router import ask
        from telos.gate.policy import Seat
        line = Line("one", Seat("command", command=("sh", "-c", "sleep 0.1; {LINGER}; wait")), Path)
        with ThreadPoolExecutor() as pool:
            pool.submit(ask, line, Question("review", "", "", {{"type": "string"}})).result()"""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        start_new_session=True,
        # A shell starts background jobs with SIGINT ignored, and children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as telos:
        assert soon((tmp_path / "pid").exists)
        send(telos.pid, number)
        assert telos.wait(10) == -number
    assert soon(lambda: ended(tmp_path / "pid"))


def test_the_wire_schema_keeps_fields_that_are_named_like_keywords():
    wire = wire_schema(schema_of(Answer))
    note = wire["properties"]["notes"]["items"]
    assert note == {
        "type": "object",
        "properties": {
            "pattern": {"type": "string", "description": '(pattern: "^a", maxLength: 9)'},
            "default": {"type": "integer", "description": "(default: 3)"},
            "title": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "(default: null)"},
            "class": {"type": "string", "enum": ["x", "y"], "description": '(default: "x")'},
        },
        "required": ["pattern", "default", "title", "class"],
        "additionalProperties": False,
    }
    assert note in wire["properties"]["first"]["anyOf"]
    assert wire_schema(wire) == wire
    assert checked(OUTPUT, Answer).notes[0].kind == "y"


@pytest.mark.parametrize("shape", [dict[str, str], tuple[int, str], list[Any], Tree])
def test_a_type_with_no_strict_form_is_refused(shape):
    with pytest.raises(ValueError, match="cannot be sent to a model"):
        wire_schema(schema_of(shape))
