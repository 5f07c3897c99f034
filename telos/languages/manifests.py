"""Reads the manifests of a project, which are in JSON, INI or TOML."""

import configparser
import json
import posixpath
import tomllib
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import Protocol


class Texts(Protocol):
    """The files of a git tree, or of a sandbox's copy of one."""

    @property
    def paths(self) -> Collection[str]: ...

    def text(self, path: str) -> str: ...


def within(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def under(files: Texts, folder: str) -> list[str]:
    """The paths in a folder, given from that folder."""
    prefix = within(folder, "x")[:-1]
    return [path.removeprefix(prefix) for path in files.paths if path.startswith(prefix)]


def read(files: Texts, folder: str, name: str) -> object:
    """A manifest in JSON, INI or TOML. One that cannot be read is empty."""
    return _parsed(name, files.text(within(folder, name)))


@lru_cache(maxsize=64)
def _parsed(name: str, text: str) -> object:
    with suppress(ValueError, RecursionError, configparser.Error):
        if name.endswith((".json", "Pipfile.lock")):
            return json.loads(text)
        if not name.endswith((".cfg", ".ini")):
            return tomllib.loads(text)
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return {}


def at(value: object, *keys: str) -> object:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def table(value: object, *keys: str) -> dict[str, object]:
    found = at(value, *keys)
    if isinstance(found, dict):
        return found
    return {}


def tables(value: object) -> list[dict[str, object]]:
    """The tables in a list."""
    if isinstance(value, list):
        return [item for item in value if isinstance(item, dict)]
    return []


def strings(value: object) -> list[str]:
    """The strings in a list, or the lines of an INI value."""
    if isinstance(value, str):
        return [line.strip() for line in value.splitlines() if line.strip()]
    if isinstance(value, list | tuple):
        return [item for item in value if isinstance(item, str)]
    return []
