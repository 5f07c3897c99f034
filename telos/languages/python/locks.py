"""Reads the lock files of Poetry, PDM and Pipenv, which uv does not, as constraints with their hashes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from telos.languages.manifests import at, read, strings, table, tables
from telos.workspace.git.objects import Files

from .other_managers import location_of


class _Locked(NamedTuple):
    name: str
    version: str
    hashes: list[str]
    marker: str
    # The exact commit, for a package that comes from git.
    location: str


class Pins(NamedTuple):
    constraints: list[str]
    # These take the place of the branch or tag that the manifest names.
    overrides: list[str]


def pins_of(files: Files, folder: str) -> Pins:
    by_name: dict[str, dict[str, _Locked]] = defaultdict(dict)
    for each in (*_in_toml(files, folder), *_in_pipfile_lock(files, folder)):
        by_name[each.name].setdefault(each.version, each)
    pins = Pins([], [])
    for name, by_version in by_name.items():
        own = list(by_version.values())
        if own[0].location:
            pins.overrides.append(f"{name} @ {own[0].location}")
        elif own[0].version:
            pins.constraints.extend(_constraints(name, own))
    return pins


def _constraints(name: str, own: list[_Locked]) -> Iterator[str]:
    if len(own) == 1:
        yield _pin(own[0], "")
    elif all(each.marker for each in own):
        yield from (_pin(each, f"; {each.marker}") for each in own)
    else:
        # An older lock does not say which of its versions is for which machine, so the manifest decides.
        with suppress(InvalidVersion):
            versions = [Version(each.version) for each in own]
            yield f"{name}>={min(versions)},<={max(versions)}"


def _pin(locked: _Locked, condition: str) -> str:
    return " ".join([f"{locked.name}=={locked.version}{condition}", *(f"--hash={each}" for each in locked.hashes)])


def _in_toml(files: Files, folder: str) -> Iterator[_Locked]:
    for name in ("poetry.lock", "pdm.lock"):
        for package in tables(at(read(files, folder, name), "package")):
            source = table(package, "source")
            origin = package
            if source.get("type") == "git":
                origin = source | {"git": source.get("url"), "revision": source.get("resolved_reference")}
            hashes = [str(file["hash"]) for file in tables(package.get("files")) if "hash" in file]
            marker = next(iter(strings(package.get("markers") or package.get("marker"))), "")
            is_in_the_tree = "path" in package or source.get("type") in ("directory", "file")
            if not is_in_the_tree:
                yield _Locked(
                    str(package.get("name")), str(package.get("version", "")), hashes, marker, _commit(origin)
                )


def _in_pipfile_lock(files: Files, folder: str) -> Iterator[_Locked]:
    lock = read(files, folder, "Pipfile.lock")
    for name, entry in (table(lock, "develop") | table(lock, "default")).items():
        version = str(at(entry, "version") or "").removeprefix("==")
        yield _Locked(name, version, strings(at(entry, "hashes")), "", _commit(table(entry)))


def _commit(entry: dict[str, object]) -> str:
    if "git" in entry:
        return location_of(entry)
    return ""
