"""Reads a product's spec against its pattern's schema, with the user's files that it names."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed, parse, schema_problems
from telos.proposal.plans import read_limited

from .catalogue import Pattern, files_under

_FILES = 2000


@dataclass(frozen=True)
class Spec:
    """In `values`, a field that named a file or a folder gives its place under `data/`. `files` has those files."""

    path: Path
    values: dict[str, Any]
    files: dict[str, bytes]

    def invalid(self, *problems: str) -> Invalid:
        return Invalid(
            Code.SPEC_INVALID, str(self.path), list(problems), "mend the spec; `--example` prints one that works"
        )


def read_spec(pattern: Pattern, path: Path) -> Spec:
    with pattern.faults("schema.json"):
        schema = parse(pattern.text("schema.json").encode(), toml=False, limit=limits.POLICY_BYTES)
    spec = Spec(path, {}, {})
    try:
        data = read_limited(path, limits.FROZEN_FILE_BYTES)
        values = msgspec.to_builtins(parse(data, toml=path.suffix != ".json", limit=limits.FROZEN_FILE_BYTES))
        if problems := schema_problems(values, schema):
            raise Malformed(*problems)
        json.dumps(values, allow_nan=False)
        spec.values.update(_completed(spec, values, schema, ""))
    except Malformed as error:
        raise spec.invalid(*error.problems) from None
    except ValueError as error:
        raise spec.invalid(str(error)) from None
    return spec


def _completed(spec: Spec, value: Any, schema: dict[str, Any], field: str) -> Any:
    """Fills in the defaults, and takes in the files of each field whose `format` is `path`."""
    if isinstance(value, dict):
        inner = schema.get("properties", {})
        given = {key: own["default"] for key, own in inner.items() if "default" in own} | value
        return {
            key: _completed(spec, item, inner.get(key, {}), f"{field}.{key}".lstrip(".")) for key, item in given.items()
        }
    if isinstance(value, list):
        return [_completed(spec, item, schema.get("items", {}), f"{field}.{n}") for n, item in enumerate(value)]
    if schema.get("format") != "path":
        return value
    source = spec.path.parent / value
    place = f"data/{field}"
    if not source.is_dir():
        place += source.suffix.lower()
    spec.files.update(_taken(source, place, field))
    return place


def _taken(source: Path, place: str, field: str) -> Iterator[tuple[str, bytes]]:
    if not source.exists():
        raise Malformed(f"{field}: {source} does not exist")
    found = {place: source}
    if source.is_dir():
        found = {f"{place}/{name}": path for name, path in files_under(source).items()}
    if not 0 < len(found) <= _FILES:
        raise Malformed(f"{field}: {source} must hold from 1 to {_FILES:,} files")
    for name, path in found.items():
        data = read_limited(path, limits.FROZEN_FILE_BYTES)
        if len(data) > limits.FROZEN_FILE_BYTES:
            raise Malformed(f"{field}: {path} passes the limit of {limits.FROZEN_FILE_BYTES:,} bytes")
        yield name, data
