"""What is sent, and to whom."""

import pytest

from parlour.config.providers import KeyedProvider
from parlour.errors import Fault, SetupError
from parlour.messages import Message
from parlour.usage import Usage
from tests.providers.conftest import IMAGE, LOOKUP, both_apis
from tests.rig.model_server import Reply


async def test_a_compatible_server_gets_the_least_body(model, configured):
    caller = configured(providers={"ollama": {"baseUrl": model.url}})
    await caller.reply(provider="ollama", model="llama3", prompt="Be brief.", user="42")
    assert model.calls[0].body == {
        "model": "llama3",
        "stream": True,
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}],
        "max_tokens": 1500,
        "stream_options": {"include_usage": True},
    }


async def test_openai_gets_responses_with_nothing_stored_no_reasoning_and_a_hashed_user(model, caller, official):
    await caller.reply(prompt="Be brief.", user="李 明")
    body = model.calls[0].body
    assert len(body.pop("safety_identifier")) == 64
    assert body == {
        "model": "gpt-6-luna",
        "stream": True,
        "input": [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hello"}],
        "max_output_tokens": 1500,
        "reasoning": {"effort": "none"},
        "store": False,
    }


async def test_openais_chat_api_gets_its_own_name_for_the_limit(model, caller, official):
    await caller.reply(api="chat")
    assert model.calls[0].body.items() >= {"max_completion_tokens": 1500, "store": False}.items()
    assert "max_tokens" not in model.calls[0].body


@pytest.mark.parametrize("api", ["chat", "responses", "completions"])
async def test_temperature_zero_is_sent(model, caller, api):
    await caller.reply(api=api, temperature=0)
    assert model.calls[0].body["temperature"] == 0


@both_apis
async def test_tools_stay_in_the_body_when_they_may_not_be_called(model, caller, api):
    await caller.reply(api=api, tools=[LOOKUP])
    await caller.reply(api=api, tools=[LOOKUP], may_call=False)
    assert model.calls[1].body == model.calls[0].body | {"tool_choice": "none"}


@pytest.mark.parametrize(
    ("settings", "output"),
    [
        ({"response_tokens": 75}, 75),
        ({"response_tokens": 1}, 16),
        ({"response_tokens": 75, "reasoning_effort": "low"}, 75 + 2048),
        ({"response_tokens": 75, "model": "gpt-6.2-astra"}, 75 + 4096),
    ],
)
async def test_the_reservation_is_the_limit_that_is_sent_with_room_to_reason(model, caller, settings, output):
    assert caller.providers.most(caller.request(api="responses", **settings), 10) == Usage(10, output)
    await caller.reply(api="responses", **settings)
    assert model.calls[0].body["max_output_tokens"] == output


@both_apis
async def test_neighbours_of_one_role_are_merged_with_their_context_and_images(model, caller, api):
    first, second = Message("user", "one", context="a.b:", images=(IMAGE,)), Message("user", "two", context="李 明:")
    await caller.reply(first, Message("assistant", ""), second, api=api)
    assert model.calls[0].turns == [("user", "a.b:\n\none\n\n李 明:\n\ntwo")]
    assert model.calls[0].images == ["data:image/png;base64,iVBORw=="]


async def test_a_scenario_reaches_a_chat_model_as_one_system_message(model, caller):
    await caller.reply(chat_description="At a diner.", prompt="Be brief.", username="guest", agentname="waiter")
    (role, system), question = model.calls[0].turns
    assert (role, question) == ("system", ("user", "Hello"))
    assert system.startswith("At a diner.\n\nBe brief.\n\nYou are waiter.") and "guest" in system


@pytest.mark.parametrize(
    ("settings", "texts", "prompt", "stop"),
    [
        ({}, ["hello"], "customer:hello\nagent:", ["customer:", "agent:"]),
        (
            {"username": "human", "agentname": "AI"},
            ["ham&egg        ", " White or wheat?\n", "wheet"],
            "human:ham&egg        \nAI:White or wheat?\nhuman:wheet\nAI:",
            ["human:", "AI:"],
        ),
        (
            {"username": "兄", "agentname": "妹", "chat_description": "これは兄と親しい妹との会話です。"},
            ["おはよー"],
            "これは兄と親しい妹との会話です。\n兄:おはよー\n妹:",
            ["兄:", "妹:"],
        ),
    ],
)
async def test_completions_get_a_script_and_give_a_stripped_answer(model, caller, settings, texts, prompt, stop):
    model.script = lambda call: Reply([" ", " Hi,", " ", "you", "\n"])
    messages = [Message(("user", "assistant")[index % 2], text) for index, text in enumerate(texts)]
    reply = await caller.reply(*messages, api="completions", **settings)
    assert (model.calls[0].body["prompt"], model.calls[0].body["stop"]) == (prompt, stop)
    assert reply.message.text == "Hi, you"


async def test_text_that_is_not_unicode_is_refused_unsent(model, caller):
    assert (await caller.error(Message("user", "\ud83d"))).fault is Fault.REJECTED
    assert not model.calls


@pytest.fixture
def secrets(model, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: secret-team\nAuthorization: Bearer secret-custom")


@pytest.mark.parametrize(("settings", "key"), [({}, "none"), ({"keyEnv": "OTHER_KEY"}, "its-own")])
async def test_a_provider_is_sent_its_own_key_and_nothing_of_openais(
    model, configured, secrets, monkeypatch, settings, key
):
    monkeypatch.setenv("OTHER_KEY", " its-own\n")
    await configured(providers={"other": {"baseUrl": model.url} | settings}).reply(provider="other")
    assert model.calls[0].headers["Authorization"] == f"Bearer {key}"
    assert "secret" not in str(model.calls[0].headers)


async def test_openai_itself_is_told_the_organisation(model, caller, secrets, official):
    await caller.reply()
    assert "secret-OPENAI_ORG_ID" in model.calls[0].headers.values()


@pytest.mark.parametrize("tail", ["", "/", "/openai/v1/", "/openai/deployments/x/chat/completions?api-version=1"])
async def test_azure_is_reached_under_openai_v1_with_its_own_key(model, caller, monkeypatch, tail):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", model.url.removesuffix("/v1") + tail)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    await caller.reply(provider="azureai", model="my-deployment")
    assert model.calls[0].path == "/openai/v1/chat/completions"
    assert model.calls[0].headers["Authorization"] == "Bearer azure-key"


async def test_a_program_can_hand_over_a_key_and_keep_the_configs_settings(model, configured):
    caller = configured(providers={"openai": {"api": "responses"}}, overrides={"openai": KeyedProvider(key="given")})
    await caller.reply()
    assert (model.calls[0].api, model.calls[0].headers["Authorization"]) == ("responses", "Bearer given")


@pytest.mark.parametrize(
    ("environment", "settings", "fix"),
    [
        ({}, {}, "Set OPENAI_API_KEY in .env"),
        ({"OPENAI_API_KEY": "“sk”"}, {}, "OPENAI_API_KEY holds a character"),
        ({"OPENAI_BASE_URL": "localhost:11434"}, {}, "Set OPENAI_BASE_URL in .env"),
        ({"OPENAI_BASE_URL": "http://localhost:port"}, {}, "Set OPENAI_BASE_URL in .env"),
        ({}, {"provider": "azureai"}, "Set AZURE_OPENAI_ENDPOINT in .env"),
        ({}, {"provider": "nowhere"}, "providers.nowhere.baseUrl"),
        ({}, {"provider": "keyed"}, "Set OTHER_KEY in .env"),
        ({"OPENAI_API_KEY": "k"}, {"code": "hosted"}, "models.tester.code"),
        ({}, {"provider": "open", "api": "responses", "code": "hosted"}, "models.tester.code"),
        ({}, {"provider": "open", "api": "completions", "retrieval": True}, "cannot call tools"),
    ],
)
async def test_a_mistake_in_set_up_names_its_fix(configured, monkeypatch, environment, settings, fix):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    address = {"baseUrl": "http://localhost/v1"}
    caller = configured(providers={"nowhere": {}, "open": address, "keyed": address | {"keyEnv": "OTHER_KEY"}})
    with pytest.raises(SetupError, match=fix):
        caller.providers.validate(caller.agent(**settings))


async def test_the_official_hosts_have_hosted_tools_by_default(configured, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    caller = configured(providers={"azureai": {"baseUrl": "https://openai.openai.azure.com"}})
    assert caller.providers.key_variable("azureai") == "AZURE_OPENAI_API_KEY"
    for provider, variable in [("openai", "OPENAI_API_KEY"), ("azureai", "AZURE_OPENAI_API_KEY")]:
        monkeypatch.setenv(variable, "key")
        caller.providers.validate(caller.agent(provider=provider, web_search=True))
        assert caller.providers.key_variable(provider) is None
    hosts = [caller.providers.host(provider) for provider in ("openai", "azureai", "local")]
    assert hosts == ["api.openai.com", "openai.openai.azure.com", "localhost"]


async def test_a_missing_key_fails_the_call_without_a_request(model, caller, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    error = await caller.error()
    assert (error.fault, model.calls) == (Fault.SETUP, [])
    assert "OPENAI_API_KEY" in str(error)


def test_the_pages_that_a_hosted_search_may_read_are_reserved(caller):
    assert caller.providers.most(caller.request(api="responses", web_search=True), 10).input == 50_010
