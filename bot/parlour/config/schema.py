"""The top level of config.json, and its smaller sections."""

from typing import Literal

from pydantic import (
    Field,
    model_validator,
)

from parlour.config.agents import AgentEntry, Defaults
from parlour.config.base import AgentId, Count, FilePath, Name, Strict
from parlour.config.prices import Price
from parlour.config.providers import ProviderSettings

SHIPPED_TOOLS = ("server_info", "channel_info", "recent_messages")


class Embeddings(Strict):
    """The model that ranks passages by meaning."""

    provider: Name = "openai"
    model: Name | Literal[""] = ""

    @model_validator(mode="after")
    def _names_a_model(self) -> "Embeddings":
        if not self.model and self.provider != "local":
            raise ValueError('"model" is required, unless the provider is "local"')
        return self


class McpServer(Strict):
    type: Literal["stdio", "http", "streamable-http"] | None = None
    command: Name | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    cwd: FilePath | None = None
    url: str | None = None
    headers: dict[str, str] = {}
    approval: bool = False

    @model_validator(mode="after")
    def _one_transport(self) -> "McpServer":
        if bool(self.command) == bool(self.url):
            raise ValueError('give either "command" or "url"')
        return self


class Access(Strict):
    public: bool = False
    guilds: tuple[int, ...] = ()


class Limits(Strict):
    messages_per_minute: Count | None = 20
    user_tokens_per_day: Count | None = 1_000_000
    guild_tokens_per_day: Count | None = 10_000_000
    total_tokens_per_day: Count | None = 20_000_000
    total_dollars_per_day: float | None = Field(default=5, ge=0)
    extra_calls_per_day: Count | None = 200
    user_storage_megabytes: Count | None = 200


class Admins(Strict):
    """What servers' admins may put in their agents."""

    models: tuple[Name, ...] | None = None  # None: the default model alone
    tools: tuple[Name, ...] = SHIPPED_TOOLS
    code: bool = True


class Privacy(Strict):
    policy_url: str | None = None
    contact: str | None = None
    retention_days: int | None = Field(default=None, ge=1)


class Monitoring(Strict):
    port: int = Field(ge=1, le=65535)
    host: Name = "127.0.0.1"


class ConfigFile(Strict):
    defaults: Defaults = Field(default_factory=Defaults)
    models: dict[AgentId, AgentEntry] = {}
    providers: dict[Name, ProviderSettings] = {}
    embeddings: Embeddings | None = None
    prices: dict[Name, Price] = {}
    tool_modules: tuple[FilePath, ...] = ()
    mcp_servers: dict[Name, McpServer] = {}
    access: Access = Field(default_factory=Access)
    limits: Limits = Field(default_factory=Limits)
    admins: Admins = Field(default_factory=Admins)
    privacy: Privacy = Field(default_factory=Privacy)
    monitoring: Monitoring | None = None
    log_path: FilePath | None = None
