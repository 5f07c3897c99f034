"""Carries a sandbox's TCP connections and name look-ups out through this process, which decides where they may go."""

import selectors
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address

from telos.merkle_dag import limits

from .netlink import is_elsewhere

DNS_PORT = 53
_SO_ORIGINAL_DST = 80
_CONNECT_SECONDS = 30
_DNS_SECONDS = 2
_CHUNK = 64 * limits.KIB


class Relay:
    """`listeners` and `resolver` are bound inside the sandbox. It serves them until it is closed."""

    def __init__(
        self, listeners: list[socket.socket], resolver: socket.socket, host_ports: frozenset[int], servers: list[str]
    ) -> None:
        self._resolver = resolver
        self._host_ports = host_ports
        self._name_servers = servers
        self._room = threading.Semaphore(limits.RELAYED_CONNECTIONS)
        self._outgoing: set[socket.socket] = set()
        self._closed = False
        self._alarm, self._bell = socket.socketpair()
        for listener in listeners:
            listener.listen(socket.SOMAXCONN)
            listener.setblocking(False)
        self._thread = threading.Thread(target=self._serve, args=([*listeners, resolver],), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._bell.close()
        self._room.release()
        self._thread.join()
        self._alarm.close()
        _cut(*self._outgoing.copy())

    def _serve(self, sources: list[socket.socket]) -> None:
        with selectors.DefaultSelector() as selector:
            for source in (*sources, self._alarm):
                selector.register(source, selectors.EVENT_READ, source)
            while self._room.acquire() and not self._closed:
                ready, _ = selector.select()[0]
                try:
                    self._take_up(ready.data)
                except OSError:
                    self._room.release()

    def _take_up(self, source: socket.socket) -> None:
        if source is self._resolver:
            question, asker = source.recvfrom(_CHUNK, socket.MSG_DONTWAIT)
            self._start(lambda: self._look_up(question, asker))
        elif source is not self._alarm:
            client, _ = source.accept()
            self._start(lambda: self._carry(client))

    def _start(self, job: Callable[[], None]) -> None:
        def run() -> None:
            with suppress(OSError):
                job()
            self._room.release()

        threading.Thread(target=run, daemon=True).start()

    def _look_up(self, question: bytes, asker: tuple[str, int]) -> None:
        for server in self._name_servers:
            with suppress(OSError):
                family, kind, _, _, address = socket.getaddrinfo(server, DNS_PORT, type=socket.SOCK_DGRAM)[0]
                with socket.socket(family, kind) as outgoing:
                    outgoing.settimeout(_DNS_SECONDS)
                    outgoing.connect(address)
                    outgoing.send(question)
                    self._resolver.sendto(outgoing.recv(_CHUNK), asker)
                return

    def _carry(self, client: socket.socket) -> None:
        with client, self._connection_for(client) as outgoing:
            outgoing.settimeout(None)
            self._outgoing.add(outgoing)
            if self._closed:
                _cut(outgoing)
            answers = threading.Thread(target=_pump, args=(outgoing, client), daemon=True)
            answers.start()
            _pump(client, outgoing)
            answers.join()
            self._outgoing.remove(outgoing)

    def _connection_for(self, client: socket.socket) -> socket.socket:
        address, port = _destination(client)
        for host in self._allowed(address, port):
            with suppress(OSError):
                return socket.create_connection((host, port), _CONNECT_SECONDS)
        # With no time to linger, closing resets the connection, so the client sees an error and not an empty answer.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise ConnectionRefusedError

    def _allowed(self, address: str, port: int) -> list[str]:
        """The addresses to try for a connection to that one."""
        if not ip_address(address).is_loopback:
            if port in self._host_ports or is_elsewhere(address):
                return [address]
        elif port in self._host_ports:
            # The client was accepted at its first address for `localhost`, so it will not try the other itself.
            return list(dict.fromkeys([address, "127.0.0.1", "::1"]))
        elif port == DNS_PORT:
            return self._name_servers
        return []


def _destination(client: socket.socket) -> tuple[str, int]:
    """Where the client meant to connect, before any redirection."""
    try:
        original = client.getsockopt(socket.IPPROTO_IP, _SO_ORIGINAL_DST, 16)
    except OSError:
        address, port = client.getsockname()[:2]
        return address, port
    return socket.inet_ntoa(original[4:8]), int.from_bytes(original[2:4])


def _pump(source: socket.socket, sink: socket.socket) -> None:
    try:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(_CHUNK):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        _cut(source, sink)


def _cut(*connections: socket.socket) -> None:
    for connection in connections:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
