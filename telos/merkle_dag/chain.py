"""The ledger's lines: each signed, each naming the hash of the one before."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import msgspec

from . import limits
from .documents import Malformed, parse
from .hashing import Shape, canonical, digest_bytes, public_key, sign, signature_holds

_OPENING = b'{"record":'
_CLOSING = re.compile(rb',"signature":"([0-9a-f]{128})"\}')
_CLOSING_BYTES = 144
# How the record of a short line ends.
_SHORT_END = re.compile(rb',"seq":([0-9]{1,9})\}\Z')
_SHORT_END_BYTES = 17
# A hash that is a whole JSON string, in full and as a short line may repeat it.
_HASH = re.compile(rb'"blake3:([0-9a-f]{12})[0-9a-f]{52}"')
_REPEATED_HASH = re.compile(rb'"blake3:([0-9a-f]{12})"')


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


class LinePlace(NamedTuple):
    """A line's number, and the hash and the signer of the line before it."""

    seq: int = 0
    previous: str = ""
    signer: str = ""

    @property
    def record_end(self) -> bytes:
        """How a record here ends if it has the same signer."""
        return b',"format":1,"previous":"%s","seq":%d,"signer":"%s"}' % (
            self.previous.encode(),
            self.seq,
            self.signer.encode(),
        )


FIRST = LinePlace()
_DECODER = msgspec.json.Decoder(Link)


def line_hash(line: bytes) -> str:
    return digest_bytes("record", line)


def signed_line(seed: bytes, seq: int, previous: str, at: float, event: object) -> bytes:
    record = canonical(Link(1, seq, previous, at, public_key(seed), msgspec.Raw(canonical(event))))
    return b'%s%s,"signature":"%s"}' % (_OPENING, record, sign(seed, record).encode())


def links(data: bytes, place: LinePlace = FIRST, *, signatures: bool = True) -> Iterator[tuple[Link, str]]:
    """Each line's link and hash, going on from `place`. Raises `BrokenChain` at the first that does not hold."""
    if len(data) > limits.LEDGER_BYTES:
        raise BrokenChain(f"it is larger than the limit of {limits.LEDGER_BYTES:,} bytes")
    if data and not data.endswith(b"\n"):
        raise BrokenChain("its last line is cut off")
    return ((link, after.previous) for _, link, after in _lines(data, place, signatures=signatures))


def _lines(data: bytes, place: LinePlace, *, signatures: bool) -> Iterator[tuple[bytes, Link, LinePlace]]:
    """Each line in full, with its link and the place that follows it."""
    hashes: dict[bytes, bytes] = {}
    start = 0
    while start < len(data):
        end = data.index(b"\n", start)
        stored = data[start:end]
        start = end + 1
        line = _in_full(stored, place, hashes)
        link = _link_of(line, place, signatures=signatures)
        _note_hashes(link, hashes)
        place = LinePlace(place.seq + 1, line_hash(line), link.signer)
        yield line, link, place


def _note_hashes(link: Link, hashes: dict[bytes, bytes]) -> None:
    for found in _HASH.finditer(bytes(link.event)):
        hashes.setdefault(found[1], found[0])


def _link_of(line: bytes, place: LinePlace, *, signatures: bool) -> Link:
    number = place.seq + 1
    closing = _CLOSING.fullmatch(line[-_CLOSING_BYTES:])
    record = line[len(_OPENING) : -_CLOSING_BYTES]
    try:
        link = _DECODER.decode(record)
    except (ValueError, RecursionError) as error:
        raise BrokenChain(f"line {number} is not a record: {_fault(line) or error}") from None
    if not closing or not line.startswith(_OPENING):
        raise BrokenChain(f"line {number} is not a signed record")
    if signatures and not signature_holds(link.signer, record, closing[1].decode()):
        cause = _fault(line) or "it is not what its signer signed"
        raise BadSignature(f"line {number} was altered: {cause}")
    if (link.seq, link.previous) != (place.seq, place.previous):
        raise _misplaced(place)
    return link


def _misplaced(place: LinePlace) -> BrokenChain:
    return BrokenChain(f"line {place.seq + 1} does not follow the one before: a line was dropped, added or moved")


def shortened(data: bytes) -> bytes:
    """The ledger without what its earlier lines already give. `links` puts that back before it checks anything."""
    hashes: dict[bytes, bytes] = {}
    place = FIRST
    lines = []
    for line, link, after in _lines(data, FIRST, signatures=False):
        short = _short(line, place, hashes)
        # A record that only looks shortened, by quoting the start of a hash, would not come back as it is.
        if _in_full(short, place, hashes) != line:
            short = line
        lines.append(short + b"\n")
        _note_hashes(link, hashes)
        place = after
    return b"".join(lines)


def lengthened(data: bytes) -> bytes:
    """The ledger with every line in full, so that each can be read without the others."""
    return b"".join(line + b"\n" for line, _, _ in _lines(data, FIRST, signatures=False))


def _short(line: bytes, place: LinePlace, hashes: Mapping[bytes, bytes]) -> bytes:
    def abbreviated(found: re.Match[bytes]) -> bytes:
        if hashes.get(found[1]) == found[0]:
            return b'"blake3:%s"' % found[1]
        return found[0]

    start, closing = line[:-_CLOSING_BYTES], line[-_CLOSING_BYTES:]
    if not start.endswith(place.record_end):
        return line
    return _HASH.sub(abbreviated, start.removesuffix(place.record_end)) + b',"seq":%d}' % place.seq + closing


def _in_full(line: bytes, place: LinePlace, hashes: Mapping[bytes, bytes]) -> bytes:
    start, closing = line[:-_CLOSING_BYTES], line[-_CLOSING_BYTES:]
    short_end = _SHORT_END.search(start[-_SHORT_END_BYTES:])
    if short_end is None:
        return line
    if short_end[1] != b"%d" % place.seq:
        raise _misplaced(place)
    start = _REPEATED_HASH.sub(lambda found: hashes.get(found[1], found[0]), start.removesuffix(short_end[0]))
    return start + place.record_end + closing


def _fault(line: bytes) -> str:
    try:
        value = parse(line, toml=False, limit=limits.REPLY_BYTES)
    except Malformed as error:
        return str(error)
    if value is None:
        return "it is null"
    return ""
