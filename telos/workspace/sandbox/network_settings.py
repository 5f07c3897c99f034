"""The user's proxies, mirrors and certificates, which a program needs in order to use this machine's network."""

import configparser
import os
import re
from contextlib import suppress
from pathlib import Path

from .toolchain import is_system

_TRUST = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")
_ROUTES = re.compile(
    r"(?i)(https?|all|no)_proxy|(pip|uv)_(extra_)?index_url|uv_(default_index|index|python_install_mirror)"
    r"|npm_config_registry|goproxy|gonosumdb|goflags"
)
# Each outranks those before it.
_PIP_SETTINGS = ("/etc/xdg/pip/pip.conf", "/etc/pip.conf", "~/.pip/pip.conf", "~/.config/pip/pip.conf")


def network_variables() -> dict[str, str]:
    """Any that holds a password is left out."""
    return {
        name: value
        for name, value in (_pip_indexes() | dict(os.environ)).items()
        if (name in _TRUST and is_system(Path(value))) or (_ROUTES.fullmatch(name) and "@" not in value)
    }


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
