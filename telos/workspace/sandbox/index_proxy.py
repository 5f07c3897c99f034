"""Lets a `setup` read a private package index without ever holding its password.

The setup is given an address on this machine in the place of the index's. telos passes on the requests that only
read, and adds the password to those for the index or a package.
"""

import base64
import re
import shutil
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import psutil

from telos.merkle_dag import limits

from .needs import PrivateIndex

_PACKAGE_FILE = re.compile(r".*/[\w.-]+-\d[^/]*\.(whl|tar\.gz|tar\.bz2|zip)(\.metadata)?")
_ASKED_WITH = ("Accept", "Range", "User-Agent")
_ANSWERED_WITH = ("Content-Type", "Content-Range", "Accept-Ranges")
_REDIRECTS = 5
_SECONDS = 120


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


class Proxies:
    """One for each host, so that the paths stay as they are."""

    def __init__(self, addresses: dict[str, str]) -> None:
        self.addresses = addresses

    def rewritten(self, text: str) -> str:
        """The text with each address of a private index replaced, and with it any password in that address."""
        for origin, address in self.addresses.items():
            scheme, host = origin.split("://")
            text = re.sub(rf"""(?<!git\+){scheme}://([^\s/@"']*@)?{re.escape(host)}(?![\w.:-])""", address, text)
        return text


@contextmanager
def proxies_for(indexes: Sequence[PrivateIndex]) -> Iterator[Proxies]:
    proxies = Proxies({})
    with ExitStack() as stack:
        for origin in dict.fromkeys(origin_of(index.url) for index in indexes):
            own = [index for index in indexes if origin_of(index.url) == origin]
            server = stack.enter_context(_Server(origin, own, proxies))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            proxies.addresses[origin] = f"http://127.0.0.1:{server.server_port}"
        yield proxies


class _Server(ThreadingHTTPServer):
    def __init__(self, origin: str, indexes: list[PrivateIndex], proxies: Proxies) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin, self.indexes, self.proxies = origin, indexes, proxies

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Other users of this machine can reach the port too, so only telos and what it started are served."""
        own = psutil.Process()
        for process in (own, *own.children(recursive=True)):
            with suppress(psutil.Error):
                if any(each.laddr == client_address for each in process.net_connections("tcp4")):
                    return True
        return False

    def index_for(self, target: str) -> PrivateIndex | None:
        """The password may open more of the host than its index, so it is given for no other path."""
        path = unquote(urlsplit(target).path)
        if re.search(r"\.\.|[\\;%]", path):
            return None
        holding = (index for index in self.indexes if path.startswith(urlsplit(index.url).path.rstrip("/") + "/"))
        nearest = max(holding, key=lambda index: len(index.url), default=None)
        if nearest is None and _PACKAGE_FILE.fullmatch(path):
            return self.indexes[0]
        return nearest


class _Unredirected(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        """A redirect is given back to the caller, since the password must not follow one to another host."""


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        if not self.path.startswith("/"):
            self.send_error(HTTPStatus.FORBIDDEN)
            return
        try:
            self._relay(self.server.origin + self.path, self.server.index_for(self.path))
        except (OSError, HTTPException, ValueError):
            self.send_error(HTTPStatus.BAD_GATEWAY)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """The installer reports what fails."""

    def _relay(self, url: str, index: PrivateIndex | None) -> None:
        headers = {name: self.headers[name] for name in _ASKED_WITH if name in self.headers}
        if index:
            headers["Authorization"] = "Basic " + base64.b64encode(f"{index.user}:{index.password}".encode()).decode()
        for _ in range(_REDIRECTS):
            request = urllib.request.Request(url, headers=headers, method=self.command)
            try:
                with urllib.request.build_opener(_Unredirected).open(request, timeout=_SECONDS) as response:
                    return self._pass_on(response)
            except urllib.error.HTTPError as error:
                # An error's body may quote the request, so none is passed on.
                if "Location" not in error.headers:
                    return self._begin(error.code, {"Content-Length": "0"})
                url = urljoin(url, error.headers["Location"])
                if origin_of(url) != self.server.origin:
                    return self._begin(error.code, {"Content-Length": "0", "Location": self._cleaned(url)})
        return self.send_error(HTTPStatus.LOOP_DETECTED)

    def _pass_on(self, response: HTTPResponse) -> None:
        headers = {name: response.headers[name] for name in _ANSWERED_WITH if name in response.headers}
        if _PACKAGE_FILE.fullmatch(unquote(urlsplit(self.path).path)):
            if "Content-Length" in response.headers:
                headers["Content-Length"] = response.headers["Content-Length"]
            self._begin(response.status, headers)
            shutil.copyfileobj(response, self.wfile)
            return
        page = response.read(limits.REPORT_BYTES).decode(errors="surrogateescape")
        body = self._cleaned(page).encode(errors="surrogateescape")
        self._begin(response.status, headers | {"Content-Length": str(len(body))})
        self.wfile.write(body)

    def _cleaned(self, text: str) -> str:
        """Some indexes put the password into their links."""
        return re.sub(r"""(?<=://)[^\s/@"']*@""", "", self.server.proxies.rewritten(text))

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
