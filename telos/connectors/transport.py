"""The HTTP client under every SDK: it bounds a reply's size and time, and turns what goes wrong into `NoAnswer`."""

import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx2
import msgspec

from telos.merkle_dag import limits

from . import faults
from .protocol import Line, NoAnswer
from .vendors import key_variable, url_setting

C = TypeVar("C", bound=httpx2.Client)

_CONNECT_SECONDS = 15
# A probe goes out each idle minute, and five lost ones end the call. macOS calls the first option TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 60, "TCP_KEEPCNT": 5}


def http_client(kind: type[C]) -> C:
    # A redirect would carry the key's header to wherever it points.
    return kind(follow_redirects=False, event_hooks={"request": [_prepare], "response": [_bound]})


def _prepare(request: httpx2.Request) -> None:
    timeout = request.extensions["timeout"]
    request.extensions["timeout"] = {**timeout, "connect": min(timeout["read"], _CONNECT_SECONDS)}
    request.extensions["deadline"] = time.monotonic() + timeout["read"]
    # The size is counted before any decompression.
    request.headers["accept-encoding"] = "identity"
    request.extensions["trace"] = _keep_alive


def _keep_alive(step: str, details: dict[str, Any]) -> None:
    """A NAT gateway drops a connection that is silent while a model thinks, and tells neither end.

    The options are set as each connection opens, since a transport of our own would ignore the proxy variables.
    """
    if not step.endswith(".connect_tcp.complete"):
        return
    connection = details["return_value"].get_extra_info("socket")
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        # Each system has only some of these options.
        with suppress(AttributeError, OSError):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


async def keep_alive_async(request: httpx2.Request) -> None:
    """The same, as a request hook of an asynchronous client."""

    async def trace(step: str, details: dict[str, Any]) -> None:
        _keep_alive(step, details)

    request.extensions["trace"] = trace


def _bound(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.SyncByteStream)
    response.stream = _Bounded(response.stream, response.request.extensions["deadline"])


class _Bounded(httpx2.SyncByteStream):
    """The client's own timeout starts anew with each byte, so a server that trickles would never meet it."""

    def __init__(self, stream: httpx2.SyncByteStream, deadline: float) -> None:
        self._stream = stream
        self._deadline = deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            size += len(chunk)
            if size > limits.REPLY_BYTES:
                raise faults.too_large()
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the deadline passed")
            yield chunk

    def close(self) -> None:
        self._stream.close()


@contextmanager
def explained(line: Line) -> Iterator[None]:
    """Catches broadly: the SDKs do not check a reply's shape, so a stray page can surface as any exception."""
    try:
        yield
    except ImportError as error:
        raise NoAnswer(f"the provider's SDK cannot be loaded: {error}", "reinstall telos-gate", None) from None
    except Exception as error:
        raise _explain(error, line) from None


def _explain(error: Exception, line: Line) -> NoAnswer:
    link: BaseException | None = error
    while link is not None:
        if isinstance(link, NoAnswer):
            return link
        if isinstance(response := getattr(link, "response", None), httpx2.Response) and not response.is_success:
            return _status_fault(response, line)
        if isinstance(link, httpx2.InvalidURL):
            return NoAnswer("the base URL is not valid", f"set {url_setting(line)}", None)
        if isinstance(link, httpx2.TimeoutException) and not isinstance(link, httpx2.ConnectTimeout):
            return faults.timed_out(line.seat)
        if isinstance(link, httpx2.RequestError):
            remedy = f"check the network, that the server is up, and {url_setting(line)}"
            return faults.backing_off(NoAnswer(f"the connection failed: {link}", remedy, faults.SHORT_WAIT))
        link = link.__cause__
    # Only the type is told: a validation error quotes clipped input, in which a key would not be recognised.
    cause = f"the server's reply is not one of the {line.seat.provider} protocol ({type(error).__name__})"
    return NoAnswer(cause, f"check {url_setting(line)}, and any proxy on the way", faults.SHORT_WAIT)


def _status_fault(response: httpx2.Response, line: Line) -> NoAnswer:
    status = response.status_code
    table = f"[seats.{line.name}]"
    cause = f"HTTP {status}: {_message(response)}"
    if status in (408, 409, 429) or status >= 500:
        wait = min(max(_retry_after(response), faults.SHORT_WAIT), faults.LONGEST_WAIT)
        return faults.backing_off(faults.unusable(cause, wait))
    # Gemini answers a bad key with 400.
    if status in (401, 403) or "API_KEY_INVALID" in response.text:
        variable = key_variable(line.seat) or f"`api_key_env` in {table}, and the variable that it names,"
        remedy = f"set {variable} to a key that may use {line.seat.model}"
    elif status == 402:
        remedy = "add credit to the provider's account"
    elif status in (400, 413, 422):
        remedy = f"set `model`, `max_tokens` and `prompt_chars` in {table} to what the server takes"
    else:
        remedy = f"set `model` in {table} to one that the server has, and check {url_setting(line)}"
    return NoAnswer(cause, remedy, None)


def _message(response: httpx2.Response) -> str:
    try:
        error = msgspec.json.decode(response.content)["error"]
        if isinstance(error, dict):
            return str(error["message"])
        return str(error)
    except (msgspec.DecodeError, ValueError, LookupError, TypeError, RecursionError):
        return response.reason_phrase


def _retry_after(response: httpx2.Response) -> float:
    header = response.headers.get("retry-after", "")
    # Gemini gives its delay in the body.
    if found := re.fullmatch(r"(\d+\.?\d*)", header) or re.search(r'"retryDelay":\s*"(\d+\.?\d*)s"', response.text):
        return float(found[1])
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0
