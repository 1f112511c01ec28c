"""The provider `local`, with a real model."""

import asyncio
import json
import socket
import sys
from urllib.parse import urlsplit

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Hub

from parlour.config import ProviderSettings
from parlour.errors import Fault, SetupError
from parlour.messages import Message
from parlour.providers.local import server as local_server
from tests.local_model import RUN_PYTHON, TEST_MODEL, TOOL_QUESTION, TOOL_TEMPLATE, gguf, worked_examples  # noqa: F401
from tests.providers.conftest import IMAGE
from tests.rig.waiting import until

real = pytest.mark.local_model
CAPITAL = Message("user", "What is the capital of France?")


@pytest.fixture
def tiny(gguf, configured):  # noqa: F811
    defaults = {"provider": "local", "model": str(gguf), "temperature": 0, "responseTokens": 40}
    return lambda **settings: configured(defaults=defaults, providers={"local": settings})


def listening(url):
    with socket.socket() as probe:
        return probe.connect_ex((urlsplit(url).hostname, urlsplit(url).port)) == 0


@pytest.mark.parametrize(
    ("extra", "name", "mend"),
    [("not_installed", TEST_MODEL, r"\.\[local\]"), ("json", "models/missing.gguf", "missing.gguf does not exist")],
)
async def test_a_missing_extra_or_file_is_a_mistake_in_set_up(configured, monkeypatch, extra, name, mend):
    monkeypatch.setattr(local_server, "EXTRA", (extra,))
    caller = configured()
    with pytest.raises(SetupError, match=mend):
        caller.providers.validate(caller.agent(provider="local", model=name))


async def test_a_provider_called_local_with_an_address_is_an_ordinary_one(model, configured):
    caller = configured(providers={"local": {"baseUrl": model.url}})
    assert (await caller.reply(provider="local")).message.text == "ok"


@real
async def test_one_server_answers_in_every_api_quietly(tiny, capfd):
    caller = tiny()
    assert await caller.providers.get("local", "/models", caller.agent().model)
    replies = await asyncio.gather(*(caller.reply(CAPITAL, api=api) for api in ("chat", "responses")))
    assert all("Paris" in reply.message.text and reply.usage.output for reply in replies)

    example = [Message("user", "What is the capital of Italy?"), Message("assistant", "Rome.")]
    reply = await caller.reply(*example, CAPITAL, api="completions", username="human", agentname="AI")
    assert reply.message.text.startswith("Paris") and "human:" not in reply.message.text
    assert capfd.readouterr() == ("", "")


@real
async def test_a_repository_is_fetched_and_served(configured):
    reply = await configured().reply(CAPITAL, provider="local", model=TEST_MODEL, temperature=0, response_tokens=20)
    assert "Paris" in reply.message.text


@real
async def test_a_gguf_is_downloaded_from_a_hub_and_still_runs_when_the_hub_is_gone(
    gguf,  # noqa: F811
    configured,
    tmp_path,
    monkeypatch,
):
    size = gguf.stat().st_size

    async def tree(request):
        return web.json_response([{"type": "file", "path": "tiny-Q8_0.gguf", "size": size, "oid": "b" * 40}])

    async def download(request):
        return web.FileResponse(gguf, headers={"X-Repo-Commit": "a" * 40})

    async def answer():
        caller = configured()
        reply = await caller.reply(CAPITAL, provider="local", model="me/tiny:q8_0", temperature=0, response_tokens=20)
        await caller.providers.close()
        return reply.message.text

    app = web.Application()
    app.router.add_get("/api/models/me/tiny/tree/main", tree)
    app.router.add_get("/me/tiny/resolve/{revision}/tiny-Q8_0.gguf", download)
    async with Hub(app) as hub:
        monkeypatch.setenv("HF_ENDPOINT", str(hub.make_url("")))
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        monkeypatch.delenv("HF_HUB_CACHE", raising=False)
        assert "Paris" in await answer()
    assert "Paris" in await answer()


@real
async def test_the_model_calls_a_tool_and_uses_its_result(tiny, tmp_path):
    (tmp_path / "tools.jinja").write_text(TOOL_TEMPLATE)
    caller, history = tiny(chatTemplate="tools.jinja"), [*worked_examples(), Message("user", TOOL_QUESTION)]
    message = (await caller.reply(*history, tools=[RUN_PYTHON])).message
    (call,) = message.calls
    assert (call.name, json.loads(call.arguments)) == ("run_python", {"code": "print(17*23)"})
    reply = await caller.reply(*history, message, Message("tool", "391", call_id=call.id), tools=[RUN_PYTHON])
    assert "391" in reply.message.text


@real
async def test_a_model_whose_template_has_no_tools_answers_and_the_operator_is_told(tiny):
    caller = tiny()
    assert "Paris" in (await caller.reply(CAPITAL, tools=[RUN_PYTHON])).message.text
    assert "cannot use tools" in caller.warnings[0]


@real
async def test_an_overflow_and_an_image_are_told_apart_and_the_next_question_works(tiny):
    caller, pictured = tiny(contextTokens=256), Message("user", "Look", images=(IMAGE,))
    assert (await caller.error(Message("user", "word " * 400))).fault is Fault.OVERFLOW
    assert "cannot see images" in str(await caller.error(pictured))
    assert (await caller.reply(pictured, CAPITAL)).message.text


@real
async def test_a_server_that_died_is_started_again(tiny):
    caller = tiny()
    await caller.providers.warm(caller.agent())
    (server,) = caller.providers._pool._servers.values()
    await server.stop()
    assert "Paris" in (await caller.reply(CAPITAL)).message.text
    (server,) = caller.providers._pool._servers.values()
    await caller.providers.close()
    assert not listening(server.url)


@real
async def test_the_server_is_on_loopback_and_demands_its_key(gguf, tmp_path):  # noqa: F811
    server, statuses = local_server.LocalServer(), []
    await server.start(tmp_path, ProviderSettings(), str(gguf))
    async with aiohttp.ClientSession() as session:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {server.key}"}):
            body = {"prompt": "Hi", "max_tokens": 1}
            async with session.post(f"{server.url}/completions", json=body, headers=headers) as response:
                statuses.append(response.status)
    await server.stop()
    assert (urlsplit(server.url).hostname, statuses) == ("127.0.0.1", [401, 401, 200])


PARENT = """
import asyncio, pathlib, sys
from parlour.config import ProviderSettings
from parlour.providers.local.server import LocalServer

async def main():
    server = LocalServer()
    await server.start(pathlib.Path(), ProviderSettings(), sys.argv[1])
    print(server.url, flush=True)
    await asyncio.sleep(60)

asyncio.run(main())
"""


@real
async def test_the_server_ends_when_its_parent_is_killed(gguf):  # noqa: F811
    parent = await asyncio.create_subprocess_exec(sys.executable, "-c", PARENT, gguf, stdout=asyncio.subprocess.PIPE)
    url = (await parent.stdout.readline()).decode().strip()
    assert listening(url)
    parent.kill()
    await parent.wait()
    await until(lambda: not listening(url))


@real
async def test_a_file_that_is_no_model_gives_one_message(configured, tmp_path, capfd):
    (tmp_path / "broken.gguf").write_text("not a model")
    caller = configured()
    with pytest.raises(SetupError, match="whole GGUF file"):
        await caller.providers.warm(caller.agent(provider="local", model="broken.gguf"))
    assert capfd.readouterr() == ("", "")


SHARDS = ["big/m-Q6_K-00001-of-00002.gguf", "big/m-Q6_K-00002-of-00002.gguf"]
FILES = ["README.md", "mmproj-Q4_K_M.gguf", "m-BF16.gguf", "m-F16.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf", *SHARDS]


@real
@pytest.mark.parametrize(
    ("wanted", "chosen"),
    [("", ["m-Q4_K_M.gguf"]), ("f16", ["m-F16.gguf"]), ("m-Q8_0.gguf", ["m-Q8_0.gguf"]), ("Q6_K", SHARDS)],
)
def test_a_file_is_chosen_from_a_repository_with_all_its_shards(wanted, chosen):
    from parlour.providers.local.weights import choose

    assert choose(FILES, wanted) == chosen


@real
@pytest.mark.parametrize(("files", "words"), [(FILES, "It has .*m-Q8_0"), (["model.safetensors"], "no GGUF file")])
def test_a_repository_without_the_file_says_what_it_has(files, words):
    from parlour.providers.local.weights import choose

    with pytest.raises(SetupError, match=words):
        choose(files, "Q2_K")
