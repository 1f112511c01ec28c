"""Speaks to an MCP server. Importing `mcp` is slow and optional, so this module loads on first use."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client import Transport
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError
from pydantic import TypeAdapter, ValidationError

from parlour.config import McpServer
from parlour.errors import ToolError
from parlour.messages import Json, ToolSpec
from parlour.tools.context import ToolContext
from parlour.tools.mcp_results import read_result

SILENCE_SECONDS = 90  # longer than a call may take, since a server that is busy with one may answer nothing else
MAX_PAGES = 200
PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")

_DEFINITIONS = ("$defs", "definitions")
_CONTENT_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


@contextlib.asynccontextmanager
async def connect(
    entry: McpServer, on_change: Callable[[], None], on_status: Callable[[int], None], warn: Callable[[str], None]
) -> AsyncIterator["Session"]:
    """`on_change` is called when the server says that its tools have changed. `warn` tells the operator.

    `on_status` gets the HTTP status of each request, which the SDK leaves out of its errors.
    """

    async def on_message(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            on_change()

    async with contextlib.AsyncExitStack() as stack:
        client = Client(
            await _transport(entry, on_status, stack),
            read_timeout_seconds=SILENCE_SECONDS,
            message_handler=on_message,
            middleware=[_Tolerance(warn).repair],
            cache=None,
            validate_tool_results=False,  # a model reads the results, so a validator is not worth loading
        )
        await stack.enter_async_context(client)
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            stack.callback(asyncio.create_task(_subscribe(client, on_change)).cancel)
        yield Session(client, warn)


async def _transport(entry: McpServer, on_status: Callable[[int], None], stack: contextlib.AsyncExitStack) -> Transport:
    if entry.command:
        proxies = {name: value for name, value in os.environ.items() if name.lower() in PROXY_VARIABLES}
        env = proxies | entry.env
        return stdio_client(StdioServerParameters(command=entry.command, args=list(entry.args), env=env, cwd=entry.cwd))

    async def on_response(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            on_status(response.status_code)

    # Making an HTTP client reads the certificate store.
    http = await asyncio.to_thread(httpx2.AsyncClient, headers=entry.headers, timeout=SILENCE_SECONDS)
    http.event_hooks["response"].append(on_response)
    await stack.enter_async_context(http)
    return streamable_http_client(str(entry.url), http_client=http, keep_open_on_network_error=True)


async def _subscribe(client: Client, on_change: Callable[[], None]) -> None:
    """Newer servers announce changes only to a subscriber. If this fails, the regular check still finds them."""
    with contextlib.suppress(ListenNotSupportedError, SubscriptionLost, MCPError, TimeoutError):
        async with client.listen(tools_list_changed=True) as changes:
            async for _change in changes:
                on_change()


class Session:
    """An open connection to one server."""

    def __init__(self, client: Client, warn: Callable[[str], None]) -> None:
        self._client = client
        self._warn = warn

    async def specs(self) -> list[ToolSpec]:
        """The server's tools, with its own names and schemas."""
        specs = []
        cursors: list[str | None] = [None]
        while len(cursors) <= MAX_PAGES:
            page = await self._client.list_tools(cursor=cursors[-1])
            specs += [ToolSpec(each.name, each.description or "", each.input_schema) for each in page.tools]
            if page.next_cursor in cursors:
                return specs
            cursors.append(page.next_cursor)
        self._warn(f"lists more than {MAX_PAGES} pages of tools. The rest are left out.")
        return specs

    async def call(self, name: str, arguments: Json, ctx: ToolContext) -> str:
        try:
            result = await self._client.call_tool(name, arguments)
        except ConnectionClosedError:
            raise ToolError("The tool's server went away during the call. It may still have taken effect.") from None
        except MCPError as error:
            details = "" if error.data is None else json.dumps(error.data, ensure_ascii=False)
            raise ToolError(f"{error.message} {details}".strip()) from None
        return read_result(result, ctx)


class _Tolerance:
    """The SDK refuses a whole reply for one flaw in it. This repairs replies before the SDK checks them."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn

    async def repair(self, request: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        reply = await send(request)
        if request.method == "tools/list":
            return reply | {"tools": list(filter(None, map(self._tool, reply.get("tools") or [])))}
        if request.method == "tools/call" and reply.get("resultType", "complete") == "complete":
            return _repaired_result(reply)
        return reply

    def _tool(self, tool: object) -> Json | None:
        if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
            self._warn("lists a tool without a name. It is left out.")
            return None
        execution = tool.get("execution")
        if isinstance(execution, dict) and execution.get("taskSupport") == "required":
            self._warn(f'runs the tool "{tool["name"]}" only as a background task. It is left out.')
            return None
        schema = tool.get("inputSchema")
        if not isinstance(schema, dict):
            schema = {}
        if not _is_valid_listing(schema):
            schema = {
                "type": "object",
                "allOf": [schema],
                **{key: schema[key] for key in _DEFINITIONS if key in schema},
            }
        description = str(tool.get("description") or tool.get("title") or "")
        return {"name": tool["name"], "description": description, "inputSchema": schema}


def _is_valid_listing(schema: Json) -> bool:
    """Whether the SDK takes the top of this schema. It does not look inside `allOf`."""
    properties = schema.get("properties", {})
    required = schema.get("required", [])
    return (
        schema.get("type") == "object"
        and isinstance(schema.get("$schema", ""), str)
        and isinstance(properties, dict)
        and all(isinstance(part, dict) for part in properties.values())
        and isinstance(required, list)
        and all(isinstance(name, str) for name in required)
    )


def _repaired_result(reply: Json) -> Json:
    """Whatever does not fit the protocol reaches the model as text."""
    result = {key: value for key, value in reply.items() if value is not None}
    content = result.get("content", [])
    blocks = content if isinstance(content, list) else [content]
    if not isinstance(result.get("structuredContent", {}), dict):
        result["structuredContent"] = {"result": result["structuredContent"]}
    if "toolResult" in result:  # from the protocol's first version
        blocks = [*blocks, result["toolResult"]]
    return result | {"content": [_repaired_block(block) for block in blocks]}


def _repaired_block(block: object) -> Json:
    try:
        valid = _CONTENT_BLOCK.validate_python(block)
    except ValidationError:
        return {"type": "text", "text": block if isinstance(block, str) else json.dumps(block, ensure_ascii=False)}
    return valid.model_dump(by_alias=True, exclude_none=True, mode="json")
