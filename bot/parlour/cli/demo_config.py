"""The demo's config: the operator's own or the starter's, with a local model wherever a key is missing."""

from pathlib import Path
from typing import TypeVar

from parlour.config import AgentSettings, Config, config_path, load_config, starter
from parlour.providers import DEMO_MODEL, Providers

# Together they fit in the local server's context, and keep answers on a CPU quick.
CONVERSATION_TOKENS = 4000
RESPONSE_TOKENS = 1000

S = TypeVar("S", bound=AgentSettings)


def database_path(config: Config) -> Path:
    return config.folder / "storage" / "demo.db"


def demo_config(model: str | None = None) -> Config:
    """With `model`, every agent runs on that local model, whatever keys there are."""
    path = config_path()
    config = load_config(path if path.exists() else starter.folder() / "config.json")
    providers = Providers(config)
    file = config.file

    def adapted(agent: S) -> S:
        if model or providers.key_variable(agent.provider):
            return _on_local_model(agent, model)
        return agent

    defaults = adapted(file.defaults)
    changes: dict[str, object] = {"defaults": defaults.model_copy(update={"log_path": None}), "log_path": None}
    # Otherwise admins could pick a model that cannot run.
    if any(adapted(agent) is not agent for agent in (file.defaults, *file.admin_agents)):
        changes["admins"] = file.admins.model_copy(update={"models": None})
    if file.embeddings and providers.key_variable(file.embeddings.provider):
        changes["embeddings"] = None
    agents = {name: adapted(agent) for name, agent in config.agents.items()}
    return Config(path, file.model_copy(update=changes), agents)


def _on_local_model(agent: S, model: str | None) -> S:
    changes: dict[str, object] = {
        "provider": "local",
        "model": model or DEMO_MODEL,
        "fallback_model": None,
        "fallback_provider": None,
        "api": None,
        "extra_body": {},
        "reasoning_effort": None,
        "conversation_max_tokens": min(agent.conversation_max_tokens, CONVERSATION_TOKENS),
        "response_tokens": min(agent.response_tokens, RESPONSE_TOKENS),
        "code": bool(agent.code),
        "web_search": False,
        "image_generation": False,
    }
    if not model:  # the demo's own model is too small to call tools
        changes |= {
            "tools": (),
            "code": False,
            "retrieval": False,
            "channel_messages": 0,
            "memory": False,
            "links": False,
        }
    return agent.model_copy(update=changes)
