"""Reads the tool calls that a model wrote as text. A form that cannot be read gives no call, and stays hidden."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import orjson

from parlour.messages import Json, ToolSpec

MAX_CHARACTERS = 100_000
MAX_OBJECTS = 64
NAME = r"[\w.-]{1,100}"
# A name, and then its arguments as JSON: Llama, Mistral, gpt-oss, Kimi and two forms of DeepSeek's.
NAME_BEFORE_JSON = re.compile(
    rf"(?:<function=|\[TOOL_CALLS\]|to=|call_begin\|>\s*|call▁begin.>(?:function<.tool▁sep.>)?)({NAME})[^{{]{{0,100}}(?=\{{)"
)
# A name, and then each argument in a tag: Qwen Coder, MiniMax and DeepSeek, and GLM.
NAME_BEFORE_TAGS = re.compile(
    rf'<function=({NAME})>(?!\s*\{{)|invoke name="({NAME})"|<tool_call>({NAME})\s*(?=<arg_key>|</tool_call>)'
)
ARGUMENT_START = re.compile(
    rf'<parameter=({NAME})>|parameter name="({NAME})"[^>]{{0,50}}>|<arg_key>({NAME})</arg_key>\s*<arg_value>'
)
ARGUMENT_END = re.compile(r"</[^<>]{0,10}(?:parameter|arg_value)>")
BARE_CALL = re.compile(
    rf'[\s\[{{]+(?:"type":\s*"function",\s*(?:"function":\s*\{{\s*)?)?"name":\s*"({NAME})",\s*"(?:argu|para)'
)

Call = tuple[str, Json]


def read_calls(block: str, tools: Sequence[ToolSpec]) -> list[Call]:
    """The name and the arguments of each call in the block."""
    if len(block) > MAX_CHARACTERS:
        return []
    return list(_tagged_calls(block, tools)) or list(_named_calls(block)) or list(_json_calls(block))


def is_bare_call(text: str, tool_names: Collection[str]) -> bool:
    """Whether the text is the JSON of a call to a tool of one of these names, whole or cut off."""
    found = BARE_CALL.match(text)
    return bool(found and found[1] in tool_names)


def _json_calls(text: str) -> Iterator[Call]:
    start = text.find("{")
    for _attempt in range(MAX_OBJECTS):
        if start < 0 or not (found := _object_at(text, start)):
            return
        call, end = found
        if isinstance(call.get("function"), dict):
            call = call["function"]
        name = call.get("name") or call.get("tool_name")
        arguments = call.get("arguments") or call.get("parameters") or {}
        if isinstance(arguments, str) and (inner := _object_at(arguments, 0)):
            arguments = inner[0]
        if isinstance(name, str) and isinstance(arguments, dict):
            yield name, arguments
        start = text.find("{", end)


def _named_calls(text: str) -> Iterator[Call]:
    position = 0
    while (name := NAME_BEFORE_JSON.search(text, position)) and "{" not in text[position : name.start()]:
        if not (found := _object_at(text, name.end())):
            return
        arguments, position = found
        yield name[1].removeprefix("functions."), arguments


def _tagged_calls(text: str, tools: Sequence[ToolSpec]) -> Iterator[Call]:
    for name, body in _sections(NAME_BEFORE_TAGS, text):
        properties: Json = next((tool.parameters.get("properties", {}) for tool in tools if tool.name == name), {})
        arguments = {}
        for key, rest in _sections(ARGUMENT_START, body):
            value = ARGUMENT_END.split(rest)[0].strip("\n")
            arguments[key] = _typed(value, properties.get(key))
        yield name, arguments


def _sections(heading: re.Pattern[str], text: str) -> Iterator[tuple[str, str]]:
    """The name in each heading, with the text up to the next heading."""
    headings = list(heading.finditer(text))
    ends = [found.start() for found in headings[1:]] + [len(text)]
    for found, end in zip(headings, ends, strict=False):
        yield next(filter(None, found.groups())), text[found.end() : end]


def _typed(value: str, schema: object) -> object:
    """A tag holds only text. The tool's schema tells the number 5 from the text "5"."""
    if isinstance(schema, dict) and schema.get("type") != "string":
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def _object_at(text: str, start: int) -> tuple[Json, int] | None:
    """The JSON object that starts there, and where it ends."""
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    return (value, end) if isinstance(value, dict) else None
