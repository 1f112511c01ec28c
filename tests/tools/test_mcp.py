import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from parlour.errors import SetupError
from parlour.messages import File
from parlour.tools import ToolContext, mcp_servers
from parlour.tools.definition import VALID_NAME
from tests.rig.proxy import Proxy
from tests.tools.conftest import call

SERVER = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
STDIO = {"command": SERVER[0], "args": SERVER[1:]}


@pytest.fixture(autouse=True)
def patient_with_slow_machines(monkeypatch):
    monkeypatch.setattr(mcp_servers, "STARTUP_SECONDS", 60)


async def test_a_stdio_servers_tools_are_offered_and_called(set_up, folder, monkeypatch):
    monkeypatch.setenv("NOTES_KEY", "granted")
    monkeypatch.setenv("DISCORD_TOKEN", "withheld")
    entry = STDIO | {"env": {"KEY": "${NOTES_KEY}", "MODE": "${UNSET:-plain}"}, "approval": True}
    toolbox, agent = set_up({"tools": ["notes"]}, mcpServers={"notes": entry})
    about, add, _die, draw, _grow = await toolbox.for_agent(agent, None)

    assert (add.name, add.spec.description, add.approval, add.repeatable) == (
        "notes__add",
        "Add two numbers.",
        True,
        False,
    )
    assert await asyncio.gather(call(add, a=1, b=2), call(add, a=3, b=4)) == ["3", "7"]
    assert (await call(add, a="many")).startswith("Error")

    assert VALID_NAME.fullmatch(about.name)
    facts = json.loads(await call(about))
    assert (facts["env"]["KEY"], facts["env"]["MODE"], Path(facts["cwd"])) == ("granted", "plain", folder.resolve())
    assert "DISCORD_TOKEN" not in facts["env"]

    assert "attached" in await call(draw, ctx := ToolContext({}))
    assert ctx.files == [File("image-1.png", "image/png", b"pixels")]

    await toolbox.close()
    with pytest.raises(OSError):
        os.kill(facts["pid"], 0)


async def test_a_server_that_dies_is_started_again(set_up, caplog):
    toolbox, agent = set_up({"tools": ["notes.die", "notes.about.me", "notes.ad"]}, mcpServers={"notes": STDIO})
    await toolbox.start()
    die, about = await toolbox.for_agent(agent, None)
    assert 'no tool "ad". Did you mean "add"?' in caplog.text

    assert "went away during the call" in await call(die)
    idle = json.loads(await call(about))["pid"]
    os.kill(idle, signal.SIGTERM)
    await asyncio.sleep(0.2)
    assert json.loads(await call(about))["pid"] != idle


async def test_an_http_server_is_used_for_as_long_as_it_is_up(set_up, monkeypatch):
    monkeypatch.setenv("NOTES_KEY", "granted")
    monkeypatch.setattr(mcp_servers, "CHECK_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    entry = {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"Authorization": "Bearer ${NOTES_KEY}"}}
    toolbox, agent = set_up({"tools": ["notes.about.me"]}, mcpServers={"notes": entry})

    for _ in range(2):
        assert await toolbox.for_agent(agent, None) == []
        with subprocess.Popen([*SERVER, str(port)]) as process:
            try:
                async with asyncio.timeout(60):
                    while not (tools := await toolbox.for_agent(agent, None)):
                        await asyncio.sleep(0.05)
                assert json.loads(await call(*tools))["headers"]["authorization"] == "Bearer granted"
            finally:
                process.kill()
        assert "server is down" in await call(*tools)


async def test_a_subscribed_change_shows_at_once_and_http_goes_through_the_proxy(set_up, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}/mcp"
    toolbox, agent = set_up({"tools": ["notes.grow", "notes.sum"]}, mcpServers={"notes": {"url": url}})

    async def tools(count):
        async with asyncio.timeout(mcp_servers.CHECK_SECONDS / 2):
            while len(found := await toolbox.for_agent(agent, None)) < count:
                await asyncio.sleep(0.05)
        return found

    async with Proxy() as proxy:
        monkeypatch.setenv("http_proxy", f"http://{proxy.address}")
        monkeypatch.setenv("no_proxy", "")
        with subprocess.Popen([*SERVER, str(port)]) as process:
            try:
                await call(*await tools(1))
                assert await call((await tools(2))[1], a=1, b=2) == "3"
                await toolbox.close()
            finally:
                process.kill()
    assert f"POST {url}".encode() in proxy.seen and b"tools/call" in proxy.seen


async def test_a_server_that_is_missing_or_silent_costs_only_its_own_tools(set_up, monkeypatch, caplog):
    servers = {
        "missing": {"command": "./no-such-program"},
        "silent": {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]},
    }
    toolbox, agent = set_up({"tools": ["missing"], "code": True}, mcpServers=servers)
    assert [each.name for each in await toolbox.for_agent(agent, None)] == ["run_python"]
    assert 'The MCP server missing is down (its "command" was not found' in caplog.text

    monkeypatch.setattr(mcp_servers, "STARTUP_SECONDS", 0.3)
    assert len(await toolbox.for_agent(agent.model_copy(update={"tools": ("silent",)}), None)) == 1
    assert "The MCP server silent has not answered yet" in caplog.text


@pytest.mark.parametrize(("status", "cause"), [(401, 'the key in its "headers"'), (404, '"url" does not answer')])
async def test_an_http_servers_refusal_is_named_without_its_address(set_up, caplog, status, cause):
    async def refuse(_request):
        return web.Response(status=status)

    async with RawTestServer(refuse) as server:
        entry = {"url": str(server.make_url("/mcp?key=hunter2"))}
        toolbox, agent = set_up({"tools": ["notes"]}, mcpServers={"notes": entry})
        assert await toolbox.for_agent(agent, None) == []
        await toolbox.close()
    assert cause in caplog.text and f"HTTP {status}" in caplog.text and "hunter2" not in caplog.text


async def test_an_unset_variable_stops_the_start(set_up):
    with pytest.raises(SetupError, match=r"mcpServers\.notes: the variable UNSET is not set"):
        set_up({"tools": ["notes"]}, mcpServers={"notes": STDIO | {"env": {"KEY": "${UNSET}"}}})


async def test_a_missing_extra_stops_the_start(set_up, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(SetupError, match='needs the extra "mcp"'):
        set_up({"tools": ["notes"]}, mcpServers={"notes": STDIO})
