"""Speaks to an MCP server. Importing `mcp` is slow and optional, so this module loads on first use."""

import asyncio
import base64
import contextlib
import mimetypes
from collections.abc import AsyncIterator
from pathlib import PurePosixPath

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from parlour.config import McpServer
from parlour.errors import ToolError
from parlour.messages import Json, ToolSpec
from parlour.tools.context import ToolContext

SILENCE_SECONDS = 90  # longer than a call may take, since a server that is busy with one may answer nothing else
MAX_PAGES = 20


@contextlib.asynccontextmanager
async def connect(entry: McpServer) -> AsyncIterator["Session"]:
    async with contextlib.AsyncExitStack() as stack:
        if entry.command:
            process = StdioServerParameters(command=entry.command, args=list(entry.args), env=entry.env, cwd=entry.cwd)
            transport = stdio_client(process)
        else:
            # Making an HTTP client reads the certificate store.
            http = await asyncio.to_thread(httpx2.AsyncClient, headers=entry.headers, timeout=SILENCE_SECONDS)
            await stack.enter_async_context(http)
            transport = streamable_http_client(str(entry.url), http_client=http, keep_open_on_network_error=True)
        # Results go to a model, so checking them against a schema is not worth loading a validator.
        client = Client(transport, read_timeout_seconds=SILENCE_SECONDS, cache=None, validate_tool_results=False)
        yield Session(await stack.enter_async_context(client))


class Session:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def specs(self) -> list[ToolSpec]:
        """The server's tools, under its own names for them."""
        specs, cursor = [], None
        for _ in range(MAX_PAGES):
            page = await self._client.list_tools(cursor=cursor)
            for each in page.tools:
                # OpenAI refuses an object schema without `properties`.
                specs.append(ToolSpec(each.name, each.description or "", {"properties": {}} | each.input_schema))
            if not (cursor := page.next_cursor):
                break
        return specs

    async def call(self, name: str, arguments: Json, ctx: ToolContext) -> object:
        try:
            result = await self._client.call_tool(name, arguments)
        except ConnectionClosedError:
            raise ToolError("The tool's server went away during the call. It may still have taken effect.") from None
        except MCPError as error:
            if error.code != types.INVALID_PARAMS:
                raise
            raise ToolError(error.message) from None
        text = "\n".join(_read(block, ctx) for block in result.content)
        if result.is_error:
            raise ToolError(text)
        return text or result.structured_content or ""


def _read(block: types.ContentBlock, ctx: ToolContext) -> str:
    """A block as text for the model. Binary content goes to the member instead."""
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.ResourceLink):
        return f"{block.name}: {block.uri}"
    if not isinstance(block, types.EmbeddedResource):
        name = f"{block.type}-{len(ctx.files) + 1}{mimetypes.guess_extension(block.mime_type) or ''}"
        return _attach(ctx, name, block.data, block.mime_type)
    if isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    return _attach(ctx, PurePosixPath(block.resource.uri).name, block.resource.blob, block.resource.mime_type)


def _attach(ctx: ToolContext, name: str, encoded: str, media_type: str | None) -> str:
    ctx.attach(name, base64.b64decode(encoded), media_type)
    return f"[{name} is attached to your answer.]"
