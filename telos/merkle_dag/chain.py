"""The ledger's lines: each signed, each naming the hash of the one before."""

import re
from collections.abc import Iterator
from typing import Literal

import msgspec

from . import limits
from .documents import Malformed, parse
from .hashing import Shape, canonical, digest_bytes, public_key, sign, signature_holds

_OPENING = b'{"record":'
_CLOSING = re.compile(rb',"signature":"([0-9a-f]{128})"\}')
_CLOSING_BYTES = 144


class BrokenChain(Malformed):
    """A ledger whose lines are not one whole chain."""


class BadSignature(BrokenChain):
    """A line that is not what its signer signed."""


class Link(Shape, frozen=True):
    """The signed part of a line. `at` is the controller's clock, in seconds since 1970."""

    format: Literal[1]
    seq: int
    previous: str
    at: float
    signer: str
    event: msgspec.Raw


_DECODER = msgspec.json.Decoder(Link)


def line_hash(line: bytes) -> str:
    return digest_bytes("record", line)


def signed_line(seed: bytes, seq: int, previous: str, at: float, event: object) -> bytes:
    record = canonical(Link(1, seq, previous, at, public_key(seed), msgspec.Raw(canonical(event))))
    return b'%s%s,"signature":"%s"}' % (_OPENING, record, sign(seed, record).encode())


def links(data: bytes, seq: int = 0, previous: str = "", *, signatures: bool = True) -> Iterator[tuple[Link, str]]:
    """Each line's link and hash, going on from line `seq`. Raises `BrokenChain` at the first that does not hold."""
    if len(data) > limits.LEDGER_BYTES:
        raise BrokenChain(f"it is larger than the limit of {limits.LEDGER_BYTES:,} bytes")
    if data and not data.endswith(b"\n"):
        raise BrokenChain("its last line is cut off")
    start = 0
    while start < len(data):
        end = data.index(b"\n", start)
        line = data[start:end]
        start = end + 1
        closing = _CLOSING.fullmatch(line[-_CLOSING_BYTES:])
        record = line[len(_OPENING) : -_CLOSING_BYTES]
        try:
            link = _DECODER.decode(record)
        except (ValueError, RecursionError) as error:
            raise BrokenChain(f"line {seq + 1} is not a record: {_fault(line) or error}") from None
        if not closing or not line.startswith(_OPENING):
            raise BrokenChain(f"line {seq + 1} is not a signed record")
        if signatures and not signature_holds(link.signer, record, closing[1].decode()):
            cause = _fault(line) or "it is not what its signer signed"
            raise BadSignature(f"line {seq + 1} was altered: {cause}")
        if (link.seq, link.previous) != (seq, previous):
            raise BrokenChain(f"line {seq + 1} does not follow the one before: a line was dropped, added or moved")
        seq = seq + 1
        previous = line_hash(line)
        yield link, previous


def _fault(line: bytes) -> str:
    try:
        value = parse(line, toml=False, limit=limits.REPLY_BYTES)
    except Malformed as error:
        return str(error)
    if value is None:
        return "it is null"
    return ""
