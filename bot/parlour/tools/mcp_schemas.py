"""Repairs the schemas of MCP tools.

A provider that refuses one tool's schema refuses the whole request. So each schema is rewritten in the small part of
JSON Schema that providers share. Any other rule moves into the description, and the server still enforces it.
"""

import json
from typing import Any
from urllib.parse import unquote

from parlour.messages import Json

MAX_DEPTH = 24
MAX_PARTS = 2000

_TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")
_TYPE_ALIASES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "dict": "object",
    "list": "array",
}
_TYPE_OF_VALUE = {str: "string", int: "integer", float: "number", bool: "boolean"}
_BOUNDS = ("minimum", "maximum")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems")
_DESCRIBED = (
    "default",
    "examples",
    "format",
    "pattern",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "uniqueItems",
    "patternProperties",
    "not",
)
_ANY_VALUE = {"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "object"}]}


class SchemaTooLargeError(Exception):
    """A schema is past a limit, so its tool cannot be offered."""


def repair(schema: Json) -> Json:
    """The schema of a tool's arguments as one plain object, which is all that providers take at the top."""
    repaired = _Repair(schema).part(schema, depth=0, references=("#",))
    properties = repaired.get("properties", {})
    for choice in repaired.get("anyOf", []):
        for name, part in choice.get("properties", {}).items():
            if name in properties and properties[name] != part:
                part = {"anyOf": [*properties[name].get("anyOf", [properties[name]]), part]}
            properties[name] = part
    kept = {key: repaired[key] for key in ("description", "required", "additionalProperties") if key in repaired}
    return {"type": "object", "properties": properties} | kept


class _Repair:
    """One walk through a schema."""

    def __init__(self, root: Json) -> None:
        self._root = root
        self._parts = 0

    def part(self, schema: object, depth: int, references: tuple[str, ...]) -> Json:
        """`references` are those that led here. Meeting one again would never end."""
        schema, references = self._flattened(schema, depth, references)

        def inner(child: object) -> Json:
            return self.part(child, depth + 1, references)

        types = _types(schema)
        choices = _as_list(schema.get("anyOf")) + _as_list(schema.get("oneOf"))
        result: Json = {}
        if len(types) > 1:
            shared = {key: value for key, value in schema.items() if key not in ("description", *_DESCRIBED)}
            result["anyOf"] = [inner({"type": name} if name == "null" else shared | {"type": name}) for name in types]
            return result | _description(schema)
        if choices:
            result["anyOf"] = [inner(choice) for choice in choices]
        if types:
            result["type"] = types[0]
        if types == ["array"]:
            items = [inner(item) for item in _as_list(schema.get("prefixItems")) + _as_list(schema.get("items"))]
            result["items"] = _one_of(items)
        if types == ["object"]:
            properties = _as_dict(schema.get("properties"))
            result["properties"] = {name: inner(child) or dict(_ANY_VALUE) for name, child in properties.items()}
            if required := _required(schema, properties):
                result["required"] = required
            if isinstance(others := schema.get("additionalProperties"), dict | bool):
                result["additionalProperties"] = others and (inner(others) or True)
        if types == ["string"] and _has_plain_enum(schema):
            result["enum"] = _values(schema)
        result |= {key: schema[key] for key in _BOUNDS if type(schema.get(key)) in (int, float)}
        result |= {key: schema[key] for key in _COUNTS if type(schema.get(key)) is int and schema[key] >= 0}
        return result | _description(schema, with_values="enum" not in result)

    def _flattened(self, schema: object, depth: int, references: tuple[str, ...]) -> tuple[Json, tuple[str, ...]]:
        """The schema with its `$ref` and `allOf` written out, and the references that this followed."""
        self._parts += 1
        if depth > MAX_DEPTH or self._parts > MAX_PARTS:
            raise SchemaTooLargeError(f"its schema has more than {MAX_PARTS} parts or {MAX_DEPTH} levels")
        if isinstance(schema, str):
            return {"type": schema}, references
        own = _as_dict(schema)
        bases = _as_list(own.get("allOf"))
        if isinstance(reference := own.get("$ref"), str):
            target = self._target(reference)
            if reference in references:
                target = {"type": target.get("type"), "description": "Nests with the same structure."}
            bases = [target, *bases]
            references = (*references, reference)
        merged: Json = {}
        followed = references
        for base in bases:
            flat, more = self._flattened(base, depth + 1, references)
            merged = _merge(merged, flat)
            followed += more[len(references) :]
        return _merge(merged, {key: own[key] for key in own if key not in ("$ref", "allOf")}), followed

    def _target(self, reference: str) -> Json:
        """What a reference points to. One that leads nowhere, or out of the schema, allows any value."""
        start, *steps = unquote(reference).split("/")
        found: object = self._root if start == "#" else None
        for step in steps:
            if isinstance(found, list):
                found = {str(index): item for index, item in enumerate(found)}
            found = _as_dict(found).get(step.replace("~1", "/").replace("~0", "~"))
        return _as_dict(found)


def _merge(first: Json, second: Json) -> Json:
    merged = first | second
    if "properties" in first:
        merged["properties"] = _as_dict(first["properties"]) | _as_dict(second.get("properties"))
    if "required" in first:
        merged["required"] = _as_list(first["required"]) + _as_list(second.get("required"))
    return merged


def _types(schema: Json) -> list[str]:
    """The types that it names, or else those that its other keywords imply."""
    named = (str(name).lower() for name in _as_list(schema.get("type")))
    types = [_TYPE_ALIASES.get(name, name) for name in named if name in _TYPES or name in _TYPE_ALIASES]
    if types:
        return list(dict.fromkeys(types))
    if "properties" in schema:
        return ["object"]
    if "items" in schema or "prefixItems" in schema:
        return ["array"]
    kinds = (type(value) for value in _values(schema))
    return list(dict.fromkeys(_TYPE_OF_VALUE[kind] for kind in kinds if kind in _TYPE_OF_VALUE))


def _required(schema: Json, properties: Json) -> list[str]:
    """Older drafts of JSON Schema put `"required": true` on the property itself."""
    listed = _as_list(schema.get("required"))
    return [name for name, child in properties.items() if name in listed or _as_dict(child).get("required") is True]


def _values(schema: Json) -> list[Any]:
    return [schema["const"]] if "const" in schema else _as_list(schema.get("enum"))


def _has_plain_enum(schema: Json) -> bool:
    """Gemini takes only lists of strings that are not empty."""
    values = _values(schema)
    return bool(values) and all(isinstance(value, str) and value for value in values)


def _description(schema: Json, with_values: bool = False) -> Json:
    rules = {key: schema[key] for key in _DESCRIBED if schema.get(key) is not None}
    if with_values and _values(schema):
        rules["one of"] = _values(schema)
    text = str(schema.get("description") or "")
    if rules:
        listed = ", ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in rules.items())
        text = f"{text} ({listed})".strip()
    return {"description": text} if text else {}


def _one_of(choices: list[Json]) -> Json:
    choices = [choice for index, choice in enumerate(choices) if choice and choice not in choices[:index]]
    if not choices:
        return dict(_ANY_VALUE)
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _as_list(value: object) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _as_dict(value: object) -> Json:
    return value if isinstance(value, dict) else {}
