import base64
import os
import socket

import aiohttp
import pytest

from parlour.discord.proxy import connector
from tests.rig.proxy import Proxy


@pytest.fixture
async def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    async with Proxy() as proxy:
        yield proxy


async def use_every_route(club):
    answer = await club.ask(club.ann, "Read this", club.general, attachments=[club.file("notes.txt", b"plums")])
    assert answer.text and "plums" in club.sent[-1]
    assert (await club.slash(club.ann, "help", club.general)).message


async def test_discord_and_the_provider_are_reached_through_the_proxy(proxy, stage, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://ann:s%40fe@{proxy.address}")
    await use_every_route(await stage.open())
    for sign in (b"/users/@me", b"Upgrade: websocket", b"/notes.txt", b"/callback", stage.model_url.encode()):
        assert sign in proxy.seen
    assert base64.b64encode(b"ann:s@fe") in proxy.seen


async def test_hosts_in_no_proxy_are_reached_directly(proxy, stage, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", "a.example, 127.0.0.1")
    await use_every_route(await stage.open())
    assert not proxy.seen


@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"])
async def test_a_secure_gateway_is_reached_through_a_tunnel(proxy, monkeypatch, variable):
    monkeypatch.setenv(variable, f"ann:safe@{proxy.address}")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{refusing.getsockname()[1]}"
        async with aiohttp.ClientSession(connector=connector()) as session:
            with pytest.raises(aiohttp.ClientError):
                await session.ws_connect(f"wss://{target}/")
    assert proxy.seen.startswith(f"CONNECT {target} ".encode())
    assert base64.b64encode(b"ann:safe") in proxy.seen
