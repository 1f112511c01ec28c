"""The providers that need no declaring. Nothing here opens a connection."""

import json
from pathlib import Path

import pytest

from parlour.config import load_config
from parlour.errors import SetupError
from parlour.providers.endpoints import resolve


def configured(provider, entry=None, **settings):
    agent = {"chat_description": "A shop.", "provider": provider, **settings}
    providers = {provider: entry} if entry else {}
    Path("config.json").write_text(json.dumps({"models": {"clerk": agent}, "providers": providers}))
    config = load_config()
    return resolve(config, {}, provider), config.default_agent


@pytest.mark.parametrize("name", ["anthropic", "gemini", "openrouter", "groq", "mistral", "deepseek", "xai"])
def test_a_name_and_its_usual_key_are_enough(name, monkeypatch):
    variable = f"{name.upper()}_API_KEY"
    with pytest.raises(SetupError, match=rf"Set {variable} in \.env\.$"):
        configured(name)[0].require()

    monkeypatch.setenv(variable, "secret")
    endpoint, agent = configured(name, {"timeoutSeconds": 5})
    endpoint.require()
    assert endpoint.key == "secret"
    assert endpoint.api(agent) == ("messages" if name == "anthropic" else "chat")
    assert not endpoint.may_reach_openai


def test_an_entry_with_its_own_address_takes_nothing_from_its_name(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "secret")
    endpoint, agent = configured("anthropic", {"baseUrl": "https://proxy.example/v1"})
    endpoint.require()
    assert (endpoint.url, endpoint.key, endpoint.api(agent)) == ("https://proxy.example/v1", "", "chat")

    endpoint, _ = configured("anthropic", {"baseUrl": "https://proxy.example/v1", "keyEnv": "ANTHROPIC_API_KEY"})
    assert endpoint.key == "secret"


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":5000", "http://127.0.0.1:5000/v1"),
        ("box", "http://box:11434/v1"),
        (' "box:1234" ', "http://box:1234/v1"),
        ("::1", "http://[::1]:11434/v1"),
        ("[::1]:5000", "http://[::1]:5000/v1"),
        ("https://box.example/ollama/", "https://box.example/ollama/v1"),
        ("http://box:11434/v1", "http://box:11434/v1"),
    ],
)
def test_ollama_host_is_read_in_every_form_that_ollama_takes(host, url, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host)
    endpoint, _ = configured("ollama")
    endpoint.require()
    assert endpoint.url == url


def test_an_unknown_fallback_provider_is_refused_at_load():
    with pytest.raises(SetupError, match=r'models.clerk.fallbackProvider: "antropic".*Did you mean "anthropic"'):
        configured("groq", fallbackProvider="antropic", fallbackModel="claude")


def test_another_providers_host_is_no_proxy_for_openai(monkeypatch):
    assert configured("openai")[0].may_reach_openai
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.mistral.ai/v1")
    assert not configured("openai")[0].may_reach_openai
