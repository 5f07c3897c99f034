"""The controller's signing key and the seats' secrets."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.errors import Unavailable
from telos.gate.screens import masked

from .home import keys_folder, locked, write_whole

SIGNING_KEY = "TELOS_SIGNING_KEY"
_KEY_FILE = "controller.key"
_SECRET_NAME = re.compile(r"TELOS_SIGNING_KEY|TELOS_SECRET_.*|.*(API_KEY|_TOKEN|_SECRET|PASSWORD|SECRET_ACCESS_KEY)")


def _stored(path: Path, *, create: bool) -> str | None:
    if create and not path.exists():
        keys_folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        with locked(keys_folder()):
            if not path.exists():
                write_whole(path, os.urandom(32).hex().encode() + b"\n")
    try:
        return path.read_text().strip()
    except (FileNotFoundError, NotADirectoryError):
        return None


def signing_seeds(*, create: bool = False) -> list[bytes]:
    """This machine's keys, newest first."""
    if given := os.environ.get(SIGNING_KEY, "").split():
        return [_seed(text, SIGNING_KEY) for text in given]
    stored = {path: _stored(path, create=create) for path in (keys_folder() / _KEY_FILE, *_earlier_keys().values())}
    return [_seed(text, str(path)) for path, text in stored.items() if text is not None]


def signing_seed(*, create: bool = False) -> bytes | None:
    """This machine's newest key, if it has one."""
    return next(iter(signing_seeds(create=create)), None)


def _seed(text: str, source: str) -> bytes:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise Unavailable(Code.KEY_UNAVAILABLE, f"{source} is not a signing key", "it must be 64 hexadecimal digits")
    return bytes.fromhex(text)


def _earlier_keys() -> dict[int, Path]:
    """The files of the keys that were rotated out, by their numbers, newest first."""
    named = ((re.fullmatch(r"controller-(\d+)\.key", path.name), path) for path in keys_folder().glob("*.key"))
    return dict(sorted(((int(match[1]), path) for match, path in named if match), reverse=True))


def replace_signing_seed(seed: bytes) -> Path:
    """Makes `seed` the newest key, and returns where the one before it is kept."""
    path = keys_folder() / _KEY_FILE
    with locked(keys_folder()):
        kept = keys_folder() / f"controller-{max(_earlier_keys(), default=0) + 1}.key"
        write_whole(kept, path.read_bytes())
        write_whole(path, seed.hex().encode() + b"\n")
    return kept


def secret_from_environment(seat: str) -> bytes | None:
    return os.environ.get("TELOS_SECRET_" + re.sub(r"\W", "_", seat).upper(), "").strip().encode() or None


def seat_secret(seat: str, *, create: bool = False) -> bytes | None:
    if secret := secret_from_environment(seat):
        return secret
    text = _stored(keys_folder() / f"seat-{seat}.secret", create=create)
    if not text:
        return None
    return text.encode()


@dataclass(frozen=True)
class Keyring:
    """What a controller signs with. A `throwaway` one keeps nothing on disk, and no policy trusts it."""

    seed: bytes = field(repr=False)
    throwaway: bool = False

    def secret(self, seat: str) -> bytes:
        if self.throwaway:
            return self.seed
        return seat_secret(seat, create=True) or b""


def redacted(text: str) -> str:
    """`text` without anything that is, or looks like, a secret."""
    return masked(without_own_secrets(text))


def without_own_secrets(text: str) -> str:
    """`text` without the value of any key or secret that this process can see."""
    values = [value.strip() for name, value in os.environ.items() if _SECRET_NAME.fullmatch(name)]
    values += os.environ.get(SIGNING_KEY, "").split()
    with suppress(OSError):
        values += [p.read_text().strip() for p in keys_folder().iterdir() if p.suffix in (".key", ".secret")]
    for value in values:
        if len(value) >= 12:
            text = text.replace(value, "[secret]")
    return text
