"""All hashing and signing. Each kind of hash and signature has its own prefix, so none can stand for another."""

import hmac
from typing import Literal

import msgspec
from blake3 import blake3

Kind = Literal[
    "answer", "cache", "concern", "effective", "input", "manifest", "objection", "obligation", "plan", "record",
    "request", "rules", "spec", "transcript", "tree",
]  # fmt: skip

_ENCODER = msgspec.json.Encoder(order="sorted")
_SIGNED = b"telos/1/record-signature\n"
_KEY = "ed25519:"


class Shape(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Frozen data. A field at its default is left out of the bytes, so a new field changes no old hash."""


def canonical(value: object) -> bytes:
    """UTF-8 JSON with sorted keys and no white space."""
    return _ENCODER.encode(value)


def content_hash(data: bytes) -> str:
    """Plain BLAKE3, so that `b3sum` gives the same for a file."""
    return "blake3:" + blake3(data).hexdigest()


def digest_bytes(kind: Kind, data: bytes) -> str:
    return content_hash(f"telos/1/{kind}\n".encode() + data)


def digest(kind: Kind, value: object) -> str:
    return digest_bytes(kind, canonical(value))


def short(hashed: str) -> str:
    """The start of a hash, as people see and type it."""
    return hashed.removeprefix("blake3:")[:12]


def packet_hmac(secret: bytes, packet: object) -> str:
    return hmac.new(secret, b"telos/1/packet\n" + canonical(packet), "sha256").hexdigest()


def public_key(seed: bytes) -> str:
    from nacl.bindings import crypto_sign_seed_keypair

    return _KEY + crypto_sign_seed_keypair(seed)[0].hex()


def _signature(seed: bytes, message: bytes) -> bytes:
    from nacl.signing import SigningKey

    return SigningKey(seed).sign(message).signature


def sign(seed: bytes, data: bytes) -> str:
    return _signature(seed, _SIGNED + data).hex()


def sign_envelope(seed: bytes, payload_type: bytes, payload: bytes) -> bytes:
    """A DSSE signature. That format brings its own prefix."""
    return _signature(seed, b"DSSEv1 %d %b %d %b" % (len(payload_type), payload_type, len(payload), payload))


def signature_holds(key: str, data: bytes, signature: str) -> bool:
    from nacl.exceptions import CryptoError
    from nacl.signing import VerifyKey

    try:
        VerifyKey(bytes.fromhex(key.removeprefix(_KEY))).verify(_SIGNED + data, bytes.fromhex(signature))
    except (CryptoError, ValueError):
        return False
    return True
