"""Reads what people and models hand in, and checks it against the JSON Schema of its type."""

import json
import tomllib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from . import limits

if TYPE_CHECKING:
    from jsonschema import ValidationError

T = TypeVar("T")


class Malformed(ValueError):
    """A document that cannot be read. The caller knows its name and what to do about it."""

    def __init__(self, *problems: str) -> None:
        super().__init__("; ".join(problems))
        self.problems = list(problems)


def parse(data: bytes, *, toml: bool, limit: int) -> Any:
    """The plain data in a TOML or JSON document."""
    if len(data) > limit:
        raise Malformed(f"it is larger than the limit of {limit:,} bytes")
    try:
        text = data.decode("utf-8-sig")
        if toml:
            value = tomllib.loads(text)
        else:
            value = json.loads(text, object_pairs_hook=_unique_keys)
    except RecursionError:
        raise Malformed(f"it nests deeper than {limits.NESTING} levels") from None
    except UnicodeDecodeError as error:
        raise Malformed(f"it is not UTF-8 (byte {error.start}); save it as UTF-8") from None
    except ValueError as error:
        notation = "JSON"
        if toml:
            notation = "TOML"
        raise Malformed(f"it is not valid {notation}: {error}") from None
    _check_depth(value)
    return value


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"duplicate key {key!r}")
        found[key] = value
    return found


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING):
        children: list[object] = []
        for node in level:
            if isinstance(node, dict):
                children.extend(node.values())
            elif isinstance(node, list):
                children.extend(node)
        level = children
        if not level:
            return
    raise Malformed(f"it nests deeper than {limits.NESTING} levels")


def schema_of(shape: type) -> dict[str, Any]:
    return msgspec.json.schema(shape)


def schema_problems(value: Any, schema: dict[str, Any]) -> list[str]:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # The empty registry keeps a `$ref` from being fetched.
    errors = Draft202012Validator(schema, registry=Registry()).iter_errors(value)
    return [problem for error in errors for problem in _describe(error)]


def checked(value: Any, shape: type[T]) -> T:
    """`value` as a `shape`, or `Malformed` with every way in which it does not fit."""
    if problems := schema_problems(value, schema_of(shape)):
        raise Malformed(*problems)
    try:
        result = msgspec.convert(value, shape)
        msgspec.json.encode(result)  # JSON can spell half a surrogate pair, which nothing could store
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Malformed(str(error)) from None
    return result


def _describe(error: "ValidationError") -> Iterator[str]:
    from difflib import get_close_matches

    where = error.json_path.removeprefix("$").removeprefix(".") or "the top level"
    if inner := [e for e in error.context or () if e.validator_value != "null"]:
        for cause in inner:
            yield from _describe(cause)
    elif error.validator == "additionalProperties" and isinstance(error.schema, dict):
        known = list(error.schema.get("properties", ()))
        keys: Any = error.instance
        for key in (key for key in keys if key not in known):
            nearest = get_close_matches(key, known, 1, cutoff=0)
            problem = f"unknown key {key!r} in {where}"
            if nearest:
                problem += f" (the nearest known key is {nearest[0]!r})"
            yield problem
    else:
        message = error.message
        if len(message) >= 240:
            message = f"{message[:100]} … {message[-120:]}"
        yield f"{where}: {message}"
