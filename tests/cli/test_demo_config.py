import json
from pathlib import Path

from parlour.cli.demo_config import database_path, demo_config
from parlour.providers import DEMO_MODEL


def test_with_no_config_and_no_key_the_starter_agents_run_locally_without_tools():
    agents = demo_config().agents.values()
    assert len(agents) == 4
    assert {(a.provider, a.model, a.tools, a.code) for a in agents} == {("local", DEMO_MODEL, (), False)}


def test_with_a_key_the_configured_provider_serves_with_its_tools(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    agent = demo_config().default_agent
    assert (agent.provider, agent.code) == ("openai", True)


def test_a_named_model_serves_despite_a_key_and_keeps_the_tools(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    agent = demo_config("big.gguf").default_agent
    assert (agent.provider, agent.model, agent.code) == ("local", "big.gguf", True)


def test_nothing_points_at_the_real_bots_data(monkeypatch, tmp_path):
    monkeypatch.setenv("DATABASE_URL", "sqlite:///real.db")
    logs = {"logPath": "logs"}
    Path("config.json").write_text(json.dumps(logs | {"defaults": logs, "models": {"a": {"chat_description": "Hi"}}}))

    config = demo_config()

    assert list(config.agents) == ["a"] and config.log_path is None
    assert database_path(config) == tmp_path / "storage" / "demo.db"
