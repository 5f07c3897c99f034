"""Sets up a Linux sandbox's network from outside it. Each gets a network card, and one with network access a relay."""

import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from . import netlink
from .relay import DNS_PORT, Relay

RESOLVER = "/etc/resolv.conf"
# What is relayed where the kernel cannot redirect every port: SSH, HTTP, HTTPS and git.
_USUAL_PORTS = (22, 80, 443, 9418)
_IP_FREEBIND = 15

_Kind = tuple[int, int, int]
_ROUTE = (netlink.AF_NETLINK, socket.SOCK_RAW, netlink.ROUTE)
_NETFILTER = (netlink.AF_NETLINK, socket.SOCK_RAW, netlink.NETFILTER)
_UDP = (socket.AF_INET, socket.SOCK_DGRAM, 0)
_TCP = (socket.AF_INET, socket.SOCK_STREAM, 0)
_TCP6 = (socket.AF_INET6, socket.SOCK_STREAM, 0)


class _Sockets:
    """Sockets in the network namespace of the process `pid`. Its user namespace is ours, so we may configure it."""

    def __init__(self, pid: int, kinds: Sequence[_Kind]) -> None:
        program = str(Path(__file__).with_name("make_sockets.py"))
        words = [",".join(f"{number:d}" for number in kind) for kind in kinds]
        self._unused: dict[_Kind, list[socket.socket]] = {kind: [] for kind in kinds}
        self._all = ExitStack()
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                command = [sys.executable, "-I", "-S", program, str(pid), *words]
                maker = subprocess.Popen(command, stdin=theirs.fileno(), stderr=subprocess.PIPE, text=True)
            for kind in kinds:
                for descriptor in socket.recv_fds(ours, 1, 1)[1]:
                    self._unused[kind].append(self._all.enter_context(socket.socket(*kind, fileno=descriptor)))
        complaint = maker.communicate()[1]
        if maker.returncode:
            self.close()
            raise OSError(complaint.strip().rpartition("\n")[2])

    def take(self, kind: _Kind) -> socket.socket:
        if not self._unused[kind]:
            raise OSError("the kernel lacks a kind of socket")
        return self._unused[kind].pop()

    def bound(self, kind: _Kind, address: str, port: int) -> socket.socket:
        made = self.take(kind)
        # The sandbox may not have brought its loopback up yet.
        made.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
        if kind == _TCP6:
            made.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        made.bind((address, port))
        return made

    def close(self) -> None:
        self._all.close()


def give_card(pid: int) -> None:
    """Adds a network card that leads nowhere. Few tests need one, so it is no error if the kernel cannot make it."""
    with suppress(OSError), closing(_Sockets(pid, [_ROUTE])) as sockets:
        route = sockets.take(_ROUTE)
        netlink.add_card(route)
        netlink.route_udp_to_card(route)


@contextmanager
def relayed(pid: int, host_ports: frozenset[int]) -> Iterator[None]:
    """Gives the namespace the outside network, and of this machine only `host_ports`."""
    kinds = [_ROUTE, _NETFILTER, _UDP, _TCP, _TCP, *[_TCP] * len(_USUAL_PORTS), *[_TCP, _TCP6] * len(host_ports)]
    with closing(_Sockets(pid, kinds)) as sockets:
        route = sockets.take(_ROUTE)
        netlink.add_card(route)
        netlink.route_all_to_self(route)
        listeners = _listeners(sockets, host_ports)
        with closing(Relay(listeners, sockets.bound(_UDP, "127.0.0.1", DNS_PORT), host_ports, _name_servers())):
            yield


def _listeners(sockets: _Sockets, host_ports: frozenset[int]) -> list[socket.socket]:
    ports = host_ports | {DNS_PORT}
    listeners = [sockets.bound(_TCP, "0.0.0.0", port) for port in ports]
    with suppress(OSError):
        listeners += [sockets.bound(_TCP6, "::1", port) for port in host_ports]
    for_all_ports = sockets.bound(_TCP, "127.0.0.1", 0)
    try:
        netlink.redirect_tcp(sockets.take(_NETFILTER), for_all_ports.getsockname()[1])
    except OSError:
        return listeners + [sockets.bound(_TCP, "0.0.0.0", port) for port in set(_USUAL_PORTS) - ports]
    return [*listeners, for_all_ports]


def resolver_settings() -> str:
    """The machine's own, with the sandbox's loopback as the name server. With no relay, a look-up fails at once."""
    kept = [" ".join(words) for words in _resolver_lines() if words[0] in ("search", "domain", "options")]
    return "\n".join(["nameserver 127.0.0.1", *kept, ""])


def _name_servers() -> list[str]:
    named = [words[1] for words in _resolver_lines() if words[0] == "nameserver"]
    return named or ["127.0.0.1"]


def _resolver_lines() -> list[list[str]]:
    try:
        lines = Path(RESOLVER).read_text(errors="replace").splitlines()
    except OSError:
        return []
    return [words for words in map(str.split, lines) if len(words) > 1]
