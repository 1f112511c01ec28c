"""config.json and the environment."""

from parlour.config.loading import Config, config_path, env_files, load_config, load_environment, parse, read_text
from parlour.config.schema import Agent, AgentSettings, Api, Limits, McpServer, Price, ProviderSettings, Strict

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
