"""A local server that speaks the providers' four wire protocols to their real SDKs."""

import json
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """One request. `api` is "anthropic", "openai", "chat" or "gemini"; header names are in lower case."""

    api: str
    model: str
    prompt: str
    schema: Json
    headers: dict[str, str]
    body: Json


@dataclass(frozen=True)
class Fault:
    """A reply that departs from the normal one in the ways that are set."""

    output: Json = field(default_factory=dict)
    text: str | None = None  # the model's text, in place of `output` as JSON
    status: int = 200
    message: str = "the stand-in was told to fail"
    headers: dict[str, str] = field(default_factory=dict)
    truncated: bool = False  # only the stop reason shows it: the text stays whole, and would parse
    refusal: bool = False
    stop: str | None = None  # any other stop reason
    continuation: str | None = None  # Gemini's token for the rest of the answer, in base64
    usage: Json | None = None  # in place of the usual counts of Chat Completions
    html: bool = False
    body: str | None = None  # the whole HTTP body
    no_id: bool = False
    id: str | None = None
    delay: float = 0
    trickle: float = 0  # seconds spent sending white space before the body


class StandIn:
    """Serves on 127.0.0.1 within a `with` block. `answer` is called on many threads; what it raises fails the block."""

    def __init__(self, answer: Callable[[Call], Json | Fault]) -> None:
        self.answer = answer
        self.calls: list[Call] = []
        self._errors: list[Exception] = []
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.standin = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            **{f"{name}_API_KEY": f"fake-{name.lower()}-key" for name in ("ANTHROPIC", "OPENAI", "XAI", "GEMINI")},
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "XAI_BASE_URL": f"{self.url}/v1",
            "GOOGLE_GEMINI_BASE_URL": self.url,
        }

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def _reply_to(self, call: Call) -> Fault:
        self.calls.append(call)
        if problem := next(_schema_problems(call.schema), None):
            return Fault(status=400, message=f"invalid schema: {problem}")
        try:
            reply = self.answer(call)
        except Exception as error:
            self._errors.append(error)
            return Fault(status=400, message=f"the stand-in's script raised {error!r}")
        return reply if isinstance(reply, Fault) else Fault(reply)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    standin: StandIn


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        call = _read(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        if call is None:
            self.send_error(404)
            return
        fault = self.server.standin._reply_to(call)
        pause = self.server.standin._closing.wait
        pause(fault.delay)
        with suppress(ConnectionError):
            self.send_response(fault.status)
            for name, value in {
                "content-type": "text/html" if fault.html else "application/json",
                **fault.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            for _ in range(round(fault.trickle * 10)):
                self.wfile.write(b" ")
                pause(0.1)
            self.wfile.write(_body(call, fault).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the access log out of the tests' output."""


def _read(path: str, headers: dict[str, str], body: Json) -> Call | None:
    model = body.get("model", "")
    if path == "/v1/messages":
        api, prompt, schema = "anthropic", body["messages"], body["output_config"]["format"]["schema"]
    elif path == "/v1/responses":
        api, prompt, schema = "openai", body["input"], body["text"]["format"]["schema"]
    elif path == "/v1/chat/completions":
        api, prompt, schema = "chat", body["messages"], body["response_format"]["json_schema"]["schema"]
    elif path.endswith(":generateContent"):
        api, prompt, schema = "gemini", body["contents"], body["generationConfig"]["responseJsonSchema"]
        model = path.removesuffix(":generateContent").rpartition("/")[2]
    else:
        return None
    return Call(api, model, _text(prompt), schema, headers, body)


def _text(node: Any) -> str:
    if isinstance(node, dict):
        return _text(node.get("content") or node.get("parts") or node.get("text", ""))
    return node if isinstance(node, str) else "\n\n".join(map(_text, node))


def _schema_problems(node: Json) -> Iterator[str]:
    known = {"type", "properties", "required", "additionalProperties", "items", "anyOf", "enum", "description", "title"}
    yield from (f"{key!r} is not supported" for key in node if key not in known)
    if "type" not in node and "anyOf" not in node:
        yield "a schema must have a 'type'"
    fields = node.get("properties", {})
    if node.get("type") == "object":
        if node.get("additionalProperties") is not False:
            yield "'additionalProperties' must be false"
        if set(node.get("required", ())) != set(fields):
            yield "'required' must list every property"
    for child in (*fields.values(), *node.get("anyOf", ()), *([node["items"]] if "items" in node else ())):
        yield from _schema_problems(child)


def _body(call: Call, fault: Fault) -> str:
    if fault.html:
        return "<!doctype html><html><body>Sign in to use this network</body></html>"
    if fault.body is not None:
        return fault.body
    if fault.status != 200:
        return json.dumps({"error": {"code": fault.status, "message": fault.message}})
    text = json.dumps(fault.output) if fault.text is None else fault.text
    write, id_field, model_field = _PROTOCOLS[call.api]
    body = write(fault, text, len(call.prompt) // 4 + 1, len(text) // 4 + 1) | {model_field: call.model}
    if not fault.no_id:
        body[id_field] = f"{call.api}_{uuid.uuid4().hex}" if fault.id is None else fault.id
    return json.dumps(body)


def _anthropic(fault: Fault, text: str, read: int, written: int) -> Json:
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": text}],
        "stop_reason": fault.stop or ("refusal" if fault.refusal else "max_tokens" if fault.truncated else "end_turn"),
        "usage": {"input_tokens": 1, "cache_read_input_tokens": read - 1, "output_tokens": written},
    }


def _openai(fault: Fault, text: str, read: int, written: int) -> Json:
    reason = "max_output_tokens" if fault.truncated else fault.stop
    part = {"type": "refusal", "refusal": "No."} if fault.refusal else {"type": "output_text", "text": text}
    return {
        "object": "response",
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": [{"type": "reasoning", "summary": []}, {"type": "message", "role": "assistant", "content": [part]}],
        "usage": {"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
    }


def _chat(fault: Fault, text: str, read: int, written: int) -> Json:
    message = {"role": "assistant", "content": text, "refusal": "No." if fault.refusal else None}
    reason = fault.stop or ("length" if fault.truncated else "stop")
    return {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": fault.usage or {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _gemini(fault: Fault, text: str, read: int, written: int) -> Json:
    if fault.refusal:
        return {"promptFeedback": {"blockReason": "SAFETY"}}
    content = {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": text}]}
    reason = fault.stop or ("MAX_TOKENS" if fault.truncated else "STOP")
    return {
        "candidates": [{"content": content, "finishReason": reason, "continuationToken": fault.continuation}],
        "usageMetadata": {"promptTokenCount": read, "candidatesTokenCount": written - 1, "thoughtsTokenCount": 1},
    }


_PROTOCOLS = {
    "anthropic": (_anthropic, "id", "model"),
    "openai": (_openai, "id", "model"),
    "chat": (_chat, "id", "model"),
    "gemini": (_gemini, "responseId", "modelVersion"),
}
