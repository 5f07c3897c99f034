"""The few requests that telos makes of Linux's network stack. The names and numbers are the kernel's."""

import os
import socket
import struct

AF_NETLINK = 16
ROUTE = 0
NETFILTER = 12
# The address is from a range that is kept for documentation, and the MAC is a locally administered one.
CARD_ADDRESS = "203.0.113.2"
_CARD_MAC = bytes.fromhex("0274656c6f73")
_CARD_INDEX = 100

_REQUEST = 0x1
_ACK = 0x4
_CREATE = 0x400
_NLMSG_ERROR = 2
_RTM_NEWLINK = 16
_RTM_GETLINK = 18
_RTM_NEWADDR = 20
_RTM_NEWROUTE = 24
_RTM_GETROUTE = 26
_RTM_NEWRULE = 32
_IFLA_ADDRESS = 1
_IFLA_IFNAME = 3
_IFLA_LINKINFO = 18
_IFLA_INFO_KIND = 1
_IFA_LOCAL = 2
_IFF_UP = 0x1
_IFF_NOARP = 0x80
_RTA_DST = 1
_RTA_OIF = 4
_FRA_IP_PROTO = 22
_FR_ACT_TO_TBL = 1
_RTN_UNICAST = 1
_RTN_LOCAL = 2
_RTPROT_BOOT = 3
_SCOPE_LINK = 253
_SCOPE_HOST = 254
_MAIN_TABLE = 254
_UDP_TABLE = 100
_BATCH_BEGIN = 16
_BATCH_END = 17
_NFTABLES = 10
_NFT_NEWTABLE = 0xA00
_NFT_NEWCHAIN = 0xA03
_NFT_NEWRULE = 0xA06
_HOOK_OUTPUT = 3
_REGISTER = 1
_NETWORK_HEADER = 1
_EQUAL = 0
_UNEQUAL = 1
_PROTOCOL_OFFSET = 9
_DESTINATION_OFFSET = 16


def add_card(route: socket.socket) -> None:
    """Adds a network card that leads nowhere."""
    try:
        _add_link(route, "dummy")
    except OSError:
        _add_link(route, "veth")
        # One end of a pair runs only once the other is up. Asking for its state makes the kernel notice at once.
        _create(route, _RTM_NEWLINK, _link_header(0) + _attribute(_IFLA_IFNAME, b"veth0\0"))
        _ask(route, _message(_RTM_GETLINK, 0, _link_header(_CARD_INDEX)))
    header = struct.pack("BBBBI", socket.AF_INET, 32, 0, 0, _CARD_INDEX)
    _create(route, _RTM_NEWADDR, header + _attribute(_IFA_LOCAL, socket.inet_aton(CARD_ADDRESS)))


def route_udp_to_card(route: socket.socket) -> None:
    """A program learns its own address by connecting a UDP socket. TCP gets no route, so that it fails at once."""
    _add_default_route(route, _UDP_TABLE, _SCOPE_LINK, _RTN_UNICAST)
    header = _route_header(table=_UDP_TABLE, kind=_FR_ACT_TO_TBL)
    _create(route, _RTM_NEWRULE, header + _attribute(_FRA_IP_PROTO, bytes([socket.IPPROTO_UDP])))


def route_all_to_self(route: socket.socket) -> None:
    """Makes every IPv4 address a local one, so that a listener can stand in for any host."""
    _add_default_route(route, _MAIN_TABLE, _SCOPE_HOST, _RTN_LOCAL)


def redirect_tcp(netfilter: socket.socket, port: int) -> None:
    """Sends each TCP connection to `port`, except those to the loopback and to the card."""
    table = _attribute(1, b"telos\0")
    chain = b"out\0"
    hook = _attribute(4, _number(1, _HOOK_OUTPUT) + _number(2, 0))
    steps = [
        _header_test(_PROTOCOL_OFFSET, _EQUAL, bytes([socket.IPPROTO_TCP])),
        _header_test(_DESTINATION_OFFSET, _UNEQUAL, bytes([127])),
        _header_test(_DESTINATION_OFFSET, _UNEQUAL, socket.inet_aton(CARD_ADDRESS)),
        _expression("immediate", _number(1, _REGISTER) + _attribute(2, _attribute(1, port.to_bytes(2)))),
        _expression("redir", _number(1, _REGISTER)),
    ]
    family = struct.pack("!BBH", socket.AF_INET, 0, 0)
    batch = struct.pack("!BBH", 0, 0, _NFTABLES)
    messages = [
        _message(_BATCH_BEGIN, 0, batch),
        _message(_NFT_NEWTABLE, _CREATE, family + table),
        _message(_NFT_NEWCHAIN, _CREATE, family + table + _attribute(3, chain) + hook + _attribute(7, b"nat\0")),
        _message(_NFT_NEWRULE, _CREATE | _ACK, family + table + _attribute(2, chain) + _attribute(4, b"".join(steps))),
        _message(_BATCH_END, 0, batch),
    ]
    _ask(netfilter, b"".join(messages))


def is_elsewhere(address: str) -> bool:
    """Whether this machine would send a packet for that IPv4 address to another. Nothing is sent to find out."""
    question = _route_header(prefix=32) + _attribute(_RTA_DST, socket.inet_aton(address))
    with socket.socket(AF_NETLINK, socket.SOCK_RAW, ROUTE) as route:
        answer = _ask(route, _message(_RTM_GETROUTE, 0, question))
    return answer[7] == _RTN_UNICAST


def _add_link(route: socket.socket, kind: str) -> None:
    names = _attribute(_IFLA_IFNAME, b"eth0\0") + _attribute(_IFLA_ADDRESS, _CARD_MAC)
    driver = _attribute(_IFLA_LINKINFO, _attribute(_IFLA_INFO_KIND, kind.encode()))
    _create(route, _RTM_NEWLINK, _link_header(_CARD_INDEX) + names + driver)


def _link_header(index: int) -> bytes:
    flags = _IFF_UP | _IFF_NOARP
    return struct.pack("BxHiII", socket.AF_UNSPEC, 0, index, flags, flags)


def _add_default_route(route: socket.socket, table: int, scope: int, kind: int) -> None:
    header = _route_header(table=table, protocol=_RTPROT_BOOT, scope=scope, kind=kind)
    _create(route, _RTM_NEWROUTE, header + _attribute(_RTA_OIF, struct.pack("I", _CARD_INDEX)))


def _route_header(*, prefix: int = 0, table: int = 0, protocol: int = 0, scope: int = 0, kind: int = 0) -> bytes:
    return struct.pack("8BI", socket.AF_INET, prefix, 0, 0, table, protocol, scope, kind, 0)


def _header_test(offset: int, operator: int, value: bytes) -> bytes:
    """Loads bytes of the IP header, and ends the rule unless they compare so with `value`."""
    load = _number(1, _REGISTER) + _number(2, _NETWORK_HEADER) + _number(3, offset) + _number(4, len(value))
    compare = _number(1, _REGISTER) + _number(2, operator) + _attribute(3, _attribute(1, value))
    return _expression("payload", load) + _expression("cmp", compare)


def _expression(name: str, settings: bytes) -> bytes:
    return _attribute(1, _attribute(1, name.encode() + b"\0") + _attribute(2, settings))


def _number(kind: int, value: int) -> bytes:
    return _attribute(kind, value.to_bytes(4))


def _attribute(kind: int, value: bytes) -> bytes:
    padding = bytes(-len(value) % 4)
    return struct.pack("HH", 4 + len(value), kind) + value + padding


def _message(kind: int, flags: int, body: bytes) -> bytes:
    return struct.pack("IHHII", 16 + len(body), kind, _REQUEST | flags, 0, 0) + body


def _create(route: socket.socket, kind: int, body: bytes) -> None:
    _ask(route, _message(kind, _CREATE | _ACK, body))


def _ask(channel: socket.socket, request: bytes) -> bytes:
    """The body of the first answer. Raises the kernel's error, if that is what it is."""
    channel.settimeout(10)
    channel.send(request)
    answer = channel.recv(65536)
    kind, status = struct.unpack_from("4xH10xi", answer)
    if kind == _NLMSG_ERROR and status:
        raise OSError(-status, os.strerror(-status))
    return answer[16:]
