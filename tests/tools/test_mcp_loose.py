"""MCP servers that bend the protocol, and results of every kind."""

import asyncio
import base64
import json
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from parlour.tools import ToolContext, mcp_servers
from parlour.tools.context import MAX_FILES
from parlour.tools.mcp_schemas import repair
from tests.tools.conftest import call

ECHO = {"name": "echo", "inputSchema": {"type": "object"}}
SOUND = base64.b64encode(b"sound" * 20).decode()


@pytest.fixture
def serve(set_up, folder, monkeypatch):
    """Starts a server with these tools, and gives a function that lists what an agent gets."""
    monkeypatch.setattr(mcp_servers, "STARTUP_SECONDS", 60)

    def serve(*tools):
        (folder / "tools.json").write_text(json.dumps(tools))
        script = str(Path(__file__).with_name("loose_mcp_server.py"))
        entry = {"command": sys.executable, "args": [script, "tools.json"]}
        toolbox, agent = set_up({"tools": ["loose"]}, mcpServers={"loose": entry})
        return lambda: toolbox.for_agent(agent, None)

    return serve


def text(words):
    return {"type": "text", "text": words}


async def test_loose_tools_are_repaired_or_left_out_and_cost_no_other_tool(serve, caplog):
    huge = {"type": "object", "properties": {f"p{number}": {} for number in range(3000)}}
    listed = serve(
        {"name": "a", "inputSchema": {"properties": {"tags": {"type": "array"}, "any": True}, "required": None}},
        {"name": "b", "description": 7, "annotations": "none", "outputSchema": []},
        {"name": "huge", "inputSchema": huge},
        {"name": "slow", "execution": {"taskSupport": "required"}},
        {"description": "No name"},
    )
    first, second = await listed()
    assert first.spec.parameters["properties"]["tags"]["items"]
    assert second.spec.parameters == {"type": "object", "properties": {}}
    await call(first)
    assert [caplog.text.count(sign) for sign in ('"huge"', '"slow"', "without a name")] == [1, 1, 1]


async def test_an_argument_name_that_providers_refuse_is_changed_only_for_the_model(serve):
    schema = {"type": "object", "properties": {"$filter": {"type": "string"}}, "required": ["$filter"]}
    (tool,) = await serve({"name": "find", "inputSchema": schema})()
    (name,) = tool.spec.parameters["required"]
    assert "$" not in name and name in tool.spec.parameters["properties"]
    assert json.loads(await call(tool, **{name: "new"})) == {"$filter": "new"}


async def test_every_page_is_listed_and_an_announced_change_shows_at_once(serve):
    listed = serve(*({**ECHO, "name": f"tool{number}"} for number in range(30)))
    tools = await listed()
    assert len(tools) == 30
    await call(tools[0], add_tool=ECHO)
    async with asyncio.timeout(mcp_servers.CHECK_SECONDS / 2):
        while len(await listed()) == 30:
            await asyncio.sleep(0.05)


async def test_nothing_in_a_result_is_dropped_or_said_twice(serve):
    (echo,) = await serve(ECHO)()
    link = {"type": "resource_link", "name": "log", "uri": "notes://log", "description": "Today"}
    note = {"type": "resource", "resource": {"uri": "notes://a", "text": "Milk"}}
    cases = [
        ({"content": [text("Found.")], "structuredContent": {"id": 7}}, 'Found.\n{"id": 7}'),
        ({"content": [text('{"id":7}')], "structuredContent": {"id": 7}}, '{"id":7}'),
        ({"structuredContent": [0], "isError": None}, '{"result": [0]}'),
        ({"content": [link, note]}, "log: notes://log (Today)\nnotes://a:\nMilk"),
        ({"content": [{"type": "video", "id": 1}, "bare"]}, '{"type": "video", "id": 1}\nbare'),
        ({"content": [], "structuredContent": {"why": "full"}, "isError": True}, 'Error: {"why": "full"}'),
        ({"content": []}, "The tool finished and returned nothing."),
    ]
    for result, expected in cases:
        assert await call(echo, reply={"result": result}) == expected
    error = {"code": -32603, "message": "Quota used up", "data": {"reset": 60}}
    assert await call(echo, reply={"error": error}) == 'Error: Quota used up {"reset": 60}'


async def test_a_file_that_cannot_be_attached_does_not_cost_the_rest_of_the_result(serve):
    (echo,) = await serve(ECHO)()
    audio = {"type": "audio", "data": SOUND, "mimeType": "audio/mpeg"}
    table = {"type": "resource", "resource": {"uri": "db://rows", "blob": "YSxi", "mimeType": "text/csv"}}
    content = [table, audio | {"data": "A"}, *[audio] * MAX_FILES, text("The end")]
    ctx = ToolContext({})
    said = await call(echo, ctx, reply={"result": {"content": content, "structuredContent": {"copy": SOUND}}})
    assert [file.name for file in ctx.files[:2]] == ["rows.csv", "audio-2.mp3"]
    assert all(part in said for part in ("a,b", "is damaged", f"at most {MAX_FILES} files", "The end"))
    assert SOUND not in said


@pytest.mark.parametrize(
    ("loose", "repaired"),
    [
        ({"type": "int", "title": "N"}, {"type": "integer"}),
        ({"type": ["string", "null"]}, {"anyOf": [{"type": "string"}, {"type": "null"}]}),
        ({"const": "on"}, {"type": "string", "enum": ["on"]}),
        ({"enum": [1, 2]}, {"type": "integer", "description": "(one of: [1, 2])"}),
        ({"type": "string", "format": "uri"}, {"type": "string", "description": '(format: "uri")'}),
        ({"items": [{"type": "number"}]}, {"type": "array", "items": {"type": "number"}}),
        ({"$ref": "#/$defs/Size", "description": "Big"}, {"type": "number", "minimum": 0, "description": "Big"}),
        ({"$ref": "#"}, {"type": "object", "properties": {}, "description": "Nests with the same structure."}),
    ],
)
def test_a_repaired_argument_keeps_its_meaning(loose, repaired):
    schema = {"type": "object", "properties": {"x": loose}, "$defs": {"Size": {"type": "number", "minimum": 0}}}
    assert repair(schema) == {"type": "object", "properties": {"x": repaired}}


def test_choices_at_the_top_become_one_object():
    by_id = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
    by_name = {"properties": {"name": {"type": "string"}}, "required": ["name"]}
    properties = by_id["properties"] | by_name["properties"]
    assert repair({"oneOf": [by_id, by_name]}) == {"type": "object", "properties": properties}


KEYS = "type properties items prefixItems required enum const anyOf oneOf allOf $ref minimum additionalProperties"
keys = st.sampled_from(KEYS.split())
leaves = st.sampled_from(
    ["array", "object", "string", "any", "#", "#/items", "items", 1, True, None, {"type": "array"}]
)
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner), max_leaves=12)


def parts(schema):
    yield schema
    for inner in [
        *schema.get("properties", {}).values(),
        *schema.get("anyOf", []),
        *filter(None, [schema.get("items")]),
    ]:
        yield from parts(inner)


@given(st.dictionaries(keys, values, max_size=4))
def test_any_schema_becomes_a_valid_one_whose_arrays_have_items(loose):
    repaired = repair({"properties": {"x": loose}} | loose)
    Draft202012Validator.check_schema(repaired)
    assert repaired["type"] == "object" and "anyOf" not in repaired
    assert all(part.get("items") for part in parts(repaired) if part.get("type") == "array")
