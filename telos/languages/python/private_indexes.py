"""Finds the private indexes that the user or the base names, with the user's passwords for them.

A change has no say here, so it cannot have a password sent to a host of its own.
"""

import netrc
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from telos.languages.manifests import at, read, strings, table, tables, under, within
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.needs import PrivateIndex
from telos.workspace.sandbox.network_settings import own_indexes

from .rules import is_requirements

_IN_REQUIREMENTS = re.compile(r"(?m)^\s*(?:-i|--(?:extra-)?index(?:-url)?)[ =]+(\S+)")
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")
# The variables in which uv and Poetry look for an index's user and password, by its name.
_BY_NAME = ("UV_INDEX_{}_", "POETRY_HTTP_BASIC_{}_")


def private_indexes(base: Files, folder: str) -> list[PrivateIndex]:
    found = []
    for name, url in (*own_indexes(), *_named_by(base, folder)):
        with suppress(ValueError):
            if url.startswith(("http://", "https://")) and (login := _login(name, url)):
                found.append(PrivateIndex(url, *login))
    return found


def _named_by(files: Files, folder: str) -> Iterator[tuple[str, str]]:
    """Each index's name and URL."""
    for place in dict.fromkeys((folder, "")):
        tools = table(read(files, place, "pyproject.toml"), "tool")
        uv = table(tools, "uv") | table(read(files, place, "uv.toml"))
        lists = (uv.get("index"), at(tools, "poetry", "source"), at(tools, "pdm", "source"))
        for index in (each for own in (*lists, at(read(files, place, "Pipfile"), "source")) for each in tables(own)):
            yield str(index.get("name", "")), str(index.get("url", ""))
        yield from (("", url) for key in ("index-url", "extra-index-url") for url in strings(uv.get(key)))
    for path in filter(is_requirements, under(files, folder)):
        yield from (("", url) for url in _IN_REQUIREMENTS.findall(files.text(within(folder, path))))


def _login(name: str, url: str) -> tuple[str, str] | None:
    for prefix in (pattern.format(re.sub(r"\W", "_", name).upper()) for pattern in _BY_NAME):
        if password := os.environ.get(prefix + "PASSWORD"):
            return os.environ.get(prefix + "USERNAME", ""), password
    written = _written_in(url)
    if written and written[1]:
        return written
    # A user with no password may be a token, or have its password in `.netrc`.
    return _in_netrc(urlsplit(url).hostname or "") or written


def _written_in(url: str) -> tuple[str, str] | None:
    written = re.match(r"\w+://([^/]*)@", url)
    if written is None:
        return None
    user, _, password = _VARIABLE.sub(_value_of, written[1]).partition(":")
    return unquote(user), unquote(password)


def _value_of(use: re.Match[str]) -> str:
    """A `$` with no braces and no such variable is part of the password."""
    if use[1]:
        return os.environ.get(use[1], "")
    return os.environ.get(use[2], use[0])


def _in_netrc(host: str) -> tuple[str, str] | None:
    """A `default` entry names no host, so it is not used."""
    with suppress(OSError, netrc.NetrcParseError):
        if entry := netrc.netrc(os.environ.get("NETRC") or os.path.expanduser("~/.netrc")).hosts.get(host):
            return entry[0], entry[2]
    return None
