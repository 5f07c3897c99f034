"""A client for the hosts' REST APIs. The token goes to the API's own address and nowhere else."""

import re
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from email.message import Message
from http import HTTPStatus
from http.client import HTTPException
from typing import TypeVar

import msgspec

from telos.merkle_dag import limits

T = TypeVar("T")

_NEXT = re.compile(r'<([^>]+)>;\s*rel="next"')
_ATTEMPTS = 3
_SECONDS = 30


class HostFault(Exception):
    def __init__(self, cause: str, status: int = 0) -> None:
        super().__init__(cause)
        self.status = status


@dataclass(frozen=True)
class Api:
    url: str
    # The headers that hold the token.
    login: dict[str, str]

    def get(self, path: str, kind: type[T]) -> T:
        return _decoded(self._ask("GET", self.url + path)[0], kind)

    def find(self, path: str, kind: type[T]) -> T | None:
        """None where the host says that there is no such thing."""
        try:
            return self.get(path, kind)
        except HostFault as fault:
            if fault.status != HTTPStatus.NOT_FOUND:
                raise
        return None

    def listed(self, path: str, kind: type[T]) -> list[T]:
        found: list[T] = []
        url = f"{self.url}{path}?per_page=100"
        for _ in range(limits.HOST_PAGES):
            data, headers = self._ask("GET", url)
            found += _decoded(data, list[kind])  # type: ignore[valid-type]
            following = _NEXT.search(headers.get("Link", ""))
            if following is None:
                return found
            url = following[1]
            if not url.startswith(f"{self.url}/"):
                raise HostFault(f"the next page of {path} is at another address")
        raise HostFault(f"{path} has more than {limits.HOST_PAGES} pages")

    def send(self, method: str, path: str, body: object) -> None:
        self._ask(method, self.url + path, msgspec.json.encode(body))

    def _ask(self, method: str, url: str, body: bytes | None = None) -> tuple[bytes, Message]:
        headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "telos"}
        request = urllib.request.Request(url, body, headers, method=method)
        for name, value in self.login.items():
            request.add_unredirected_header(name, value)
        subject = f"{method} {url.removeprefix(self.url).partition('?')[0]}"
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                with urllib.request.urlopen(request, timeout=_SECONDS) as response:
                    return response.read(limits.REPORT_BYTES), response.headers
            except urllib.error.HTTPError as error:
                fault = HostFault(f"{subject} was answered with status {error.code}", error.code)
                wait = _wait_after(error, method, attempt)
            except (OSError, HTTPException, ValueError) as error:
                # Only the kind of error is told, since its text may quote a header.
                fault = HostFault(f"{subject} got no answer ({type(getattr(error, 'reason', error)).__name__})")
                wait = _backing_off(method, attempt)
            if wait is None or wait > limits.HOST_WAIT_SECONDS or attempt == _ATTEMPTS:
                break
            time.sleep(wait)
        raise fault


def _wait_after(error: urllib.error.HTTPError, method: str, attempt: int) -> float | None:
    """How long to wait before asking again, or None if that cannot help."""
    if error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return _backing_off(method, attempt)
    if error.code not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return None
    after, reset = error.headers.get("Retry-After", ""), error.headers.get("X-RateLimit-Reset", "")
    if after.isdecimal():
        return int(after)
    if error.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(0, int(reset) - time.time()) + 1
    return None


def _backing_off(method: str, attempt: int) -> float | None:
    """A comment that was posted without an answer may be there already."""
    if method == "POST":
        return None
    return attempt / 2


def _decoded(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise HostFault(f"its answer is not what its API describes: {error}") from None
