"""Finds the ports of this machine at which the user's own settings put a proxy, a package index or a model."""

import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

INSTALLER_SETTINGS = (
    "/etc/uv/uv.toml",
    "/etc/pip.conf",
    "/etc/xdg/pip/pip.conf",
    "/etc/npmrc",
    "/usr/etc/npmrc",
    "/usr/local/etc/npmrc",
)

_URL = re.compile(r"(?i)(?<![a-z])(?:https?|socks[45][ah]?)://[^\s,|\"']+")
# These may hold a bare `host:port`.
_ADDRESS_VARIABLE = re.compile(r"(?i)(https?|all)_proxy|ollama_host")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SOCKS_PORT = 1080


def own_ports(variables: Mapping[str, str]) -> set[int]:
    """`variables` must be the user's own. Those of a plan or a change would let it name any port."""
    ports = set()
    for text in (*_values(variables), *_settings()):
        for url in _URL.findall(text):
            with suppress(ValueError):
                parts = urlsplit(url)
                if parts.hostname and _is_this_machine(parts.hostname):
                    ports.add(parts.port or _DEFAULT_PORTS.get(parts.scheme, _SOCKS_PORT))
    return ports


def _values(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        if _ADDRESS_VARIABLE.fullmatch(name) and "://" not in value:
            yield f"http://{value}"
        else:
            yield value


def _settings() -> Iterator[str]:
    for path in INSTALLER_SETTINGS:
        with suppress(OSError):
            yield re.sub(r"(?m)^\s*[#;].*", "", Path(path).read_text(errors="replace"))


@cache
def _is_this_machine(host: str) -> bool:
    """A socket can be bound only to one of this machine's own addresses."""
    with suppress(OSError):
        for family, kind, _, _, address in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM):
            with suppress(OSError), socket.socket(family, kind) as trial:
                trial.bind(address)
                return True
    return False
