"""An MCP server on stdio that uses no SDK, so that it can break the protocol's rules.

It lists the tools in the JSON file that its argument names, one to a page. Every tool does what its arguments say.
"""

import json
import sys
from pathlib import Path

tools = json.loads(Path(sys.argv[1]).read_text())


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(method, params):
    if method == "initialize":
        info = {"serverInfo": {"name": "loose", "version": "1"}, "capabilities": {"tools": {"listChanged": True}}}
        return {"result": {"protocolVersion": "2025-06-18", **info}}
    if method == "tools/list":
        page = int(params.get("cursor") or 0)
        more = {"nextCursor": str(page + 1)} if page + 1 < len(tools) else {}
        return {"result": {"tools": [tools[page]], **more}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    arguments = params["arguments"]
    if "add_tool" in arguments:
        tools.append(arguments["add_tool"])
        send(method="notifications/tools/list_changed")
    return arguments.get("reply", {"result": {"content": [{"type": "text", "text": json.dumps(arguments)}]}})


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        send(id=request["id"], **answer(request["method"], request.get("params") or {}))
