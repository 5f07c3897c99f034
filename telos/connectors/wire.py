"""Turns a type's JSON Schema into the subset that every provider's strict structured output takes."""

import json
from typing import Any

Schema = dict[str, Any]

# No provider enforces all of these, so they are told to the model in words. The caller checks the full schema.
_TOLD = (
    "pattern", "format", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "minimum", "maximum",
    "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "default",
)  # fmt: skip
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def wire_schema(schema: Schema) -> Schema:
    """Refs inlined, objects closed and every field required. `ValueError` if the type has no such form."""
    return _strict(schema, schema.get("$defs", {}), ())


def _strict(node: Schema, definitions: Schema, within: tuple[str, ...]) -> Schema:
    if "$ref" in node:
        name = node["$ref"].removeprefix("#/$defs/")
        if name in within:
            raise ValueError(f"{name} contains itself, so it cannot be sent to a model")
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return _strict(definitions[name] | beside, definitions, (*within, name))
    wire = _structure(node, definitions, within)
    told = ", ".join(f"{key}: {json.dumps(node[key])}" for key in _TOLD if key in node)
    if description := " ".join(filter(None, (node.get("description"), told and f"({told})"))):
        wire["description"] = description
    return wire


def _structure(node: Schema, definitions: Schema, within: tuple[str, ...]) -> Schema:
    kind = node.get("type")
    if "anyOf" in node:
        return {"anyOf": [_strict(choice, definitions, within) for choice in node["anyOf"]]}
    if "enum" in node or "const" in node:
        return _choices(node.get("enum") or [node["const"]])
    if kind == "object" and "properties" in node:
        fields = {name: _strict(field, definitions, within) for name, field in node["properties"].items()}
        return {"type": kind, "properties": fields, "required": list(fields), "additionalProperties": False}
    if kind == "array" and node.get("items") and "prefixItems" not in node:
        return {"type": kind, "items": _strict(node["items"], definitions, within)}
    if kind in _TYPES.values():
        return {"type": kind}
    # Closing a map would leave an object that is always empty.
    raise ValueError(f"a map, a fixed tuple or an untyped value cannot be sent to a model; use a list: {node}")


def _choices(values: list[Any]) -> Schema:
    """msgspec gives an enum no type, and providers require one."""
    groups: dict[str, list[Any]] = {}
    for value in values:
        groups.setdefault(_TYPES[type(value)], []).append(value)
    choices: list[Schema] = []
    for kind, group in groups.items():
        if kind == "null":
            choices.append({"type": kind})
        else:
            choices.append({"type": kind, "enum": group})
    if len(choices) == 1:
        return choices[0]
    return {"anyOf": choices}
