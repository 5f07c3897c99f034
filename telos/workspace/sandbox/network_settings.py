"""The user's proxies, mirrors and certificates, which a program needs in order to use this machine's network."""

import configparser
import os
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .toolchain import is_system

_TRUST = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")
_ROUTES = re.compile(
    r"(?i)(https?|all|no)_proxy|(pip|uv)_(extra_)?index_url|uv_(default_index|index|python_install_mirror)"
    r"|npm_config_registry|goproxy|gonosumdb|goflags"
)
# Each outranks those before it.
_PIP_SETTINGS = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf")
_UV_SETTINGS = ("~/.config/uv/uv.toml", "/etc/uv/uv.toml")


def network_variables(rewritten: Callable[[str], str] = str) -> dict[str, str]:
    """Any that still holds a password once it is `rewritten` is left out."""
    found = {name: value for name, value in os.environ.items() if name in _TRUST and is_system(Path(value))}
    routes = {name: rewritten(value) for name, value in _routes().items()}
    return found | {name: value for name, value in routes.items() if "@" not in value}


def own_indexes() -> list[tuple[str, str]]:
    """The name and the URL of each Python package index that the user's settings name."""
    words = [value for name, value in _routes().items() if "index" in name.lower()]
    named = re.findall(r"(?:([\w-]+)=)?(http\S+)", " ".join(words))
    return [*((str(index.get("name", "")), index["url"]) for index in _uv_indexes()), *named]


def _routes() -> dict[str, str]:
    settings = _pip_indexes() | _uv_as_pip() | dict(os.environ)
    return {name: value for name, value in settings.items() if _ROUTES.fullmatch(name)}


def _uv_indexes() -> list[dict[str, Any]]:
    found = []
    for path in _UV_SETTINGS:
        with suppress(OSError, ValueError, TypeError):
            settings = tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
            found += [index for index in settings.get("index", []) if "url" in index]
            found += [{"url": url} for url in settings.get("extra-index-url", [])]
            if "index-url" in settings:
                found.append({"url": settings["index-url"], "default": True})
    return found


def _uv_as_pip() -> dict[str, str]:
    """uv's own variables would outrank the project's settings, which its user's settings do not."""
    asked = [index for index in _uv_indexes() if not index.get("explicit")]
    found = {
        "PIP_INDEX_URL": next((index["url"] for index in asked if index.get("default")), ""),
        "PIP_EXTRA_INDEX_URL": " ".join(index["url"] for index in asked if not index.get("default")),
    }
    return {name: value for name, value in found.items() if value}


def _pip_indexes() -> dict[str, str]:
    """The indexes on the network that pip's settings files name, as the variables that would name them."""
    settings = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        settings.read(map(os.path.expanduser, _PIP_SETTINGS), encoding="utf-8-sig")
    found = {}
    for section in filter(settings.has_section, ("global", "install")):
        for key, value in settings.items(section):
            urls = [url for url in value.split() if url.startswith("http")]
            if urls:
                found["PIP_" + key.upper().replace("-", "_")] = " ".join(urls)
    return found
