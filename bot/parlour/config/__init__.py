"""config.json and the environment."""

from parlour.config.agents import Agent, AgentSettings
from parlour.config.base import Strict
from parlour.config.loading import Config, config_path, env_files, load_config, load_environment, parse, read_text
from parlour.config.prices import Price
from parlour.config.providers import Api, ProviderSettings
from parlour.config.schema import Limits, McpServer

__all__ = [
    "Agent",
    "AgentSettings",
    "Api",
    "Config",
    "Limits",
    "McpServer",
    "Price",
    "ProviderSettings",
    "Strict",
    "config_path",
    "env_files",
    "load_config",
    "load_environment",
    "parse",
    "read_text",
]
