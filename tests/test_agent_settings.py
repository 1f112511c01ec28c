"""What follows from the one declaration of each agent setting."""

import json

import pytest

from parlour.config import AgentSettings, Config, load_config
from parlour.config.agents import FOR_ADMINS, OPERATOR_ONLY
from parlour.config.schema import ConfigFile
from parlour.discord.cogs.admin import agent_forms, switches
from parlour.errors import InputError, SetupError
from parlour.policy.agent_definition import Definition
from parlour.policy.operator_limits import OperatorLimits

FIELDS_IN_A_FORM = 5
UNUSUAL = {"avatar": "https://example.org/a.png", "model": "other", "tools": ["server_info"], "user_data": {"a": 1}}
ALL_OFFERED = {"models": ["usual", "other"]} | {
    name: True for name, rule in FOR_ADMINS.items() if rule.offered is False
}


def limits_of(tmp_path, **file):
    return OperatorLimits(Config(tmp_path / "config.json", ConfigFile.model_validate(file)))


def agent_of(limits, **values):
    return limits.agent(Definition.of(name="pirate", prompt="Arr.", **values), 1, "library")


def unusual_value(name):
    """An allowed value that is not the default."""
    default = AgentSettings.model_fields[name].default
    if name in UNUSUAL:
        return UNUSUAL[name]
    if isinstance(default, bool):
        return not default
    return "text" if "str" in str(AgentSettings.model_fields[name].annotation) else 1


@pytest.mark.parametrize("name", FOR_ADMINS)
def test_what_an_admin_sets_is_stored_and_reaches_the_agent(tmp_path, name):
    value = unusual_value(name)
    stored = json.dumps(Definition.of(name="pirate", **{name: value}).as_json())
    limits = limits_of(tmp_path, defaults={"model": "usual"}, admins=ALL_OFFERED)
    agent = limits.agent(Definition.model_validate_json(stored), 1, "library")
    assert agent.model_dump(mode="json")["server_data" if name == "user_data" else name] == value


@pytest.mark.parametrize("name", OPERATOR_ONLY)
def test_an_admin_cannot_set_what_is_the_operators(name):
    with pytest.raises(InputError, match="unknown key"):
        Definition.of(name="pirate", **{name: "text"})


def test_every_setting_for_admins_has_a_control_with_room_for_it():
    placed = {name for names in agent_forms.FORMS.values() for name in names}
    placed |= {switch.setting for switch in switches.SWITCHES}
    assert {name for name, rule in FOR_ADMINS.items() if rule.control != "own"} <= placed
    assert max(map(len, agent_forms.FORMS.values())) <= FIELDS_IN_A_FORM


def test_what_costs_money_is_off_until_the_operator_offers_it(tmp_path):
    wishes = {"links": True, "web_search": True, "image_generation": True}
    agent = agent_of(limits_of(tmp_path), **wishes)
    assert (agent.links, agent.web_search, agent.image_generation) == (True, False, False)
    agent = agent_of(limits_of(tmp_path, admins={"links": False, "webSearch": True}), **wishes)
    assert (agent.links, agent.web_search, agent.image_generation) == (False, True, False)


def test_a_servers_agent_inherits_only_what_is_declared_as_inherited(tmp_path):
    defaults = {"summarize": False, "topP": 0.5, "webSearch": True, "userData": {"key": 1}, "displayName": "Boss"}
    limits = limits_of(tmp_path, defaults=defaults, admins={"webSearch": True})
    agent = agent_of(limits)
    assert (agent.summarize, agent.top_p) == (False, 0.5)
    assert (agent.web_search, agent.user_data, agent.display_name) == (False, {}, None)
    assert agent_of(limits, summarize=True).summarize


def test_a_released_definition_is_read_and_written_as_it_was():
    released = json.loads(
        """{"name": "pirate", "description": "Arr", "prompt": "You are a pirate.", "model": "m", "temperature": 0.5,
        "conversationMaxTokens": 900, "responseTokens": 90, "contextCount": 6, "username": "Ann", "agentname": "Jack",
        "chatDescription": "At sea", "tools": ["server_info"], "code": true, "retrieval": true, "userData": {"a": 1}}"""
    )
    assert Definition.model_validate(released).as_json() == released


def test_the_api_the_fallback_and_extra_fields_follow_the_chosen_model(tmp_path):
    defaults = {"model": "usual", "api": "responses", "fallbackModel": "spare", "extraBody": {"seed": 1}}
    claude = {"provider": "anthropic", "model": "claude"}
    llama = {"provider": "ollama", "model": "llama:8b", "api": "completions", "fallbackModel": "llama:1b"}
    limits = limits_of(tmp_path, defaults=defaults, admins={"models": ["usual", "spare", claude, llama]})
    agents = [agent_of(limits, model=label) for label in ("usual", "claude (anthropic)", "llama:8b (ollama)")]
    assert [(each.provider, each.model, each.api, each.fallback_model, each.extra_body) for each in agents] == [
        ("openai", "usual", "responses", "spare", {"seed": 1}),
        ("anthropic", "claude", None, None, {}),
        ("ollama", "llama:8b", "completions", "llama:1b", {}),
    ]


def test_an_agent_keeps_its_model_when_the_operator_changes_the_default_provider(tmp_path):
    models = ["claude", {"provider": "openai", "model": "gpt"}]
    limits = limits_of(tmp_path, defaults={"provider": "anthropic", "model": "claude"}, admins={"models": models})
    assert agent_of(limits, model="gpt").provider == "openai"
    assert not limits.objections(Definition.of(name="pirate", model="claude (anthropic)"))
    assert "model" in limits.objections(Definition.of(name="pirate", model="claude (openrouter)"))


def test_an_offered_model_of_an_unknown_provider_is_refused_by_its_key(tmp_path):
    path = tmp_path / "config.json"
    path.write_text(json.dumps({"admins": {"models": ["a", {"provider": "antropic", "model": "b"}]}}))
    with pytest.raises(SetupError, match=r'admins\.models\.1\.provider.*Did you mean "anthropic"'):
        load_config(path, required=False)
