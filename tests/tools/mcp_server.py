"""A small MCP server: on stdio, or over HTTP on the port that its argument names."""

import os
import sys

from mcp.server.mcpserver import Context, Image, MCPServer

server = MCPServer("notes", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="about.me")
def about(ctx: Context) -> dict:
    return {
        "pid": os.getpid(),
        "cwd": os.path.realpath("."),
        "env": dict(os.environ),
        "headers": dict(ctx.headers or {}),
    }


@server.tool()
def draw() -> Image:
    return Image(data=b"pixels", format="png")


@server.tool()
async def grow(ctx: Context) -> None:
    server.add_tool(add, name="sum")
    await ctx.notify_tools_changed()


@server.tool()
def die() -> None:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
