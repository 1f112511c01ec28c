"""What can be found out about a provider for free."""

from datetime import date, timedelta

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from parlour.errors import ParlourError, ProviderError, SetupError
from parlour.providers.checking import Checker


def listed(name, days):
    return {"id": name, "shutdown_date": str(date.today() + timedelta(days=days))}


async def warnings(caller, **settings):
    agent = caller.agent(**settings)
    return " ".join(await Checker(caller.providers).warnings(agent, agent.provider, agent.model))


@pytest.fixture
async def serving(configured):
    """Declares a provider whose server gives what each route's function returns: a status and a body."""
    servers = []

    async def start(name, routes, **entry):
        async def answer(request):
            status, body = routes.get(request.path, lambda _: (404, {}))(request)
            return web.json_response(body, status=status)

        application = web.Application()
        application.router.add_route("*", "/{path:.*}", answer)
        servers.append(server := TestServer(application))
        await server.start_server()
        return configured(providers={name: {"baseUrl": str(server.make_url("/v1")), **entry}})

    yield start
    for server in servers:
        await server.close()


def listing(*models):
    return lambda _: (200, {"data": list(models)})


async def test_a_near_shutdown_is_a_warning_and_nothing_is_billed(model, caller, official):
    model.models = [listed("lasting", 1000), listed("ending", 13)]
    assert not await warnings(caller, model="lasting")
    assert model.models[1]["shutdown_date"] in await warnings(caller, model="ending")
    assert not model.calls


@pytest.mark.parametrize(("name", "words"), [("gpt-6-lunar", "no model"), ("gpt-4", "retired"), ("ended", "retired")])
async def test_a_model_that_openai_lacks_is_a_fault(model, caller, official, name, words):
    model.models = [listed("ended", -1)]
    with pytest.raises(ParlourError, match=words):
        await warnings(caller, model=name)


async def test_a_list_that_proves_nothing_gives_only_a_warning(model, caller):
    model.models = [{"id": "llama3:latest"}]
    assert not await warnings(caller, model="llama3")
    assert 'Did you mean "llama3"' in await warnings(caller, model="lama3")
    assert "Did you mean" not in await warnings(caller, model="mistral")
    model.errors["models"] = (404, {})
    assert "no list of models" in await warnings(caller)


async def test_openrouters_key_is_tried_although_its_list_is_public(serving, monkeypatch):
    def key(request):
        if request.headers["Authorization"] == "Bearer sk-or-good":
            return 200, {"data": {"label": "bot"}}
        return 401, {"error": {"message": "User not found.", "code": 401}}

    routes = {"/v1/key": key, "/v1/models": listing({"id": "a/b", "supported_parameters": ["temperature"]})}
    monkeypatch.setenv("ROUTER_KEY", "sk-or-good")
    caller = await serving("openrouter", routes, keyEnv="ROUTER_KEY")
    assert not await warnings(caller, provider="openrouter", model="a/b:nitro")
    assert "cannot use tools" in await warnings(caller, provider="openrouter", model="a/b", code=True)

    monkeypatch.setenv("ROUTER_KEY", "sk-or-bad")
    with pytest.raises(ProviderError, match="API key"):
        await warnings(await serving("openrouter", routes, keyEnv="ROUTER_KEY"), provider="openrouter", model="a/b")


async def test_anthropic_gets_its_own_headers_and_its_aliases_count(serving, monkeypatch):
    def models(request):
        if request.headers.get("x-api-key") != "sk-ant-good" or "anthropic-version" not in request.headers:
            return 401, {"type": "error", "error": {"type": "authentication_error", "message": "Invalid bearer token"}}
        every = [{"id": f"claude-{number}"} for number in range(30)] + [{"id": "claude-haiku-4-5-20251001"}]
        return 200, {"data": every[: int(request.query.get("limit", 20))]}

    monkeypatch.setenv("CLAUDE_KEY", "sk-ant-good")
    caller = await serving("anthropic", {"/v1/models": models}, api="messages", keyEnv="CLAUDE_KEY")
    assert not await warnings(caller, provider="anthropic", model="claude-haiku-4-5")


async def ollama(serving, name="ollama", **shown):
    routes = {"/v1/models": listing({"id": "small:latest", "owned_by": "library"}), "/api/show": lambda _: (200, shown)}
    return await serving(name, routes)


@pytest.mark.parametrize("name", ["ollama", "my-box"])
async def test_an_ollama_model_without_tools_is_reported_for_the_agents_that_have_some(serving, name):
    caller = await ollama(serving, name, capabilities=["completion"])
    assert not await warnings(caller, provider=name, model="small")
    assert "cannot use tools" in await warnings(caller, provider=name, model="small", tools=["server_info"])


async def test_an_ollama_model_that_only_embeds_is_a_fault(serving):
    with pytest.raises(SetupError, match="cannot write answers"):
        await warnings(await ollama(serving, capabilities=["embedding"]), provider="ollama", model="small")


async def test_a_context_that_is_too_small_is_reported(serving):
    caller = await ollama(serving, model_info={"llama.context_length": 32768}, parameters="num_ctx    2048")
    assert "2,048 tokens" in await warnings(caller, provider="ollama", model="small")
    with pytest.raises(SetupError, match="the prompt alone"):
        await warnings(caller, provider="ollama", model="small", prompt="word " * 2000)


async def test_a_model_that_ollama_has_not_pulled_is_a_fault(serving):
    caller = await serving("ollama", {"/v1/models": lambda _: (200, {"data": None})})
    with pytest.raises(SetupError, match="ollama pull qwen3"):
        await warnings(caller, provider="ollama", model="qwen3")


async def test_an_ollama_that_is_not_running_is_named_with_the_fix(configured):
    with pytest.raises(ProviderError, match="ollama serve"):
        await warnings(configured(), provider="ollama", model="small")
