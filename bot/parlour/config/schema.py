"""The top level of config.json, and its smaller sections. Each description is a line of the reference."""

from typing import Any, Literal, Self

from pydantic import Field, create_model, model_validator

from parlour.config.admin_models import AdminModel, blank_agents
from parlour.config.agents import FOR_ADMINS, Agent, AgentEntry, Defaults
from parlour.config.base import AgentId, Count, FilePath, Name, Strict
from parlour.config.images import Images
from parlour.config.prices import Price
from parlour.config.providers import ProviderSettings
from parlour.config.web import Web

SHIPPED_TOOLS = ("server_info", "channel_info", "recent_messages", "search_server_messages", "set_reminder")


class Embeddings(Strict):
    """The model that ranks passages by meaning."""

    provider: Name = Field(default="openai", description='Its provider. `"local"` runs a small model on this host.')
    model: Name | Literal[""] = Field(default="", description="Required, unless the provider is `local`.")

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if not self.model and self.provider != "local":
            raise ValueError('"model" is required, unless the provider is "local"')
        return self


class McpServer(Strict):
    """An entry of `mcpServers`."""

    command: Name | None = Field(
        default=None, description="Starts a stdio server. Its standard error goes to the bot's."
    )
    args: tuple[str, ...] = Field(default=(), description="The command's arguments.")
    cwd: FilePath | None = Field(default=None, description="Its working folder; by default the config's.")
    env: dict[str, str] = Field(
        default={},
        description="Its environment. It inherits only basics such as `PATH` and `HOME`, and none of the bot's keys.",
    )
    url: str | None = Field(
        default=None,
        description="A Streamable HTTP server, in place of `command`. The older SSE transport is not supported.",
    )
    headers: dict[str, str] = Field(default={}, description="Sent with each request to `url`.")
    type: Literal["stdio", "http", "streamable-http"] | None = Field(
        default=None,
        description="`stdio`, `http` or `streamable-http`. Accepted as other clients write it, and not needed.",
    )
    approval: bool = Field(default=False, description="Every call waits for the asker's Confirm.")

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('give either "command" or "url"')
        return self


class Access(Strict):
    """Who is answered."""

    public: bool = Field(default=False, description="Answer everyone.")
    guilds: tuple[int, ...] = Field(
        default=(), description="Ids of servers to serve, beside those that the application's owner is in."
    )


class Limits(Strict):
    """The operator's budgets. None lifts one."""

    messages_per_minute: Count | None = Field(default=20, description="A member's questions, retries and new threads.")
    user_tokens_per_day: Count | None = Field(default=1_000_000, description="A member's tokens, everywhere.")
    guild_tokens_per_day: Count | None = Field(
        default=10_000_000, description="A server's tokens, with the DMs that it admits."
    )
    total_tokens_per_day: Count | None = Field(default=20_000_000, description="All tokens.")
    total_dollars_per_day: float | None = Field(
        default=5, ge=0, description="Every call, at [its price](limits.md#prices)."
    )
    extra_calls_per_day: Count | None = Field(default=200, description="Hosted tool calls and transcriptions.")
    user_storage_megabytes: Count | None = Field(default=200, description="A member's stored files.")


_OFFERS: dict[str, Any] = {
    name: (bool, Field(rule.offered, description=f'Whether they may switch on "{rule.title}".'))
    for name, rule in FOR_ADMINS.items()
    if rule.offered is not None
}
_Switches = create_model("Switches", __base__=Strict, **_OFFERS)


class Admins(_Switches):  # type: ignore[valid-type, misc]
    """What servers' admins may put in their agents."""

    models: tuple[AdminModel, ...] | None = Field(
        default=None,
        description="The models that they may choose: names, or entries as below. Unset, the default model alone.",
    )
    tools: tuple[Name, ...] = Field(default=SHIPPED_TOOLS, description="The tools and MCP servers that they may use.")


class Privacy(Strict):
    """What /privacy says, and how long conversations are kept."""

    policy_url: str | None = Field(default=None, description="Your privacy policy.")
    contact: str | None = Field(default=None, description="Where to report a problem. Unset, the application's owner.")
    retention_days: int | None = Field(
        default=None, ge=1, description="Deletes members' conversations so many days after their last message."
    )


class Monitoring(Strict):
    """Where /health and /metrics are served."""

    port: int = Field(ge=1, le=65535, description="The port of `/health` and `/metrics`.")
    host: Name = Field(default="127.0.0.1", description="The address to listen on.")


class ConfigFile(Strict):
    """All of config.json."""

    defaults: Defaults = Field(default_factory=Defaults, description="What every agent inherits.")
    models: dict[AgentId, AgentEntry] = Field(default={}, description="The agents, by id.")
    providers: dict[Name, ProviderSettings] = Field(default={}, description="[Providers](providers.md), by name.")
    embeddings: Embeddings | None = Field(
        default=None, description="A model that also ranks [documents](documents.md) by meaning."
    )
    images: Images | None = Field(default=None, description="A model that makes images.")
    web: Web = Field(default_factory=Web, description="How agents search and read the web.")
    prices: dict[Name, Price] = Field(default={}, description="[Prices](limits.md#prices), by model.")
    tool_modules: tuple[FilePath, ...] = Field(default=(), description="Python files with [tools](tools.md).")
    mcp_servers: dict[Name, McpServer] = Field(default={}, description="[MCP servers](tools.md#mcp-servers), by name.")
    access: Access = Field(default_factory=Access, description="[Who is answered](limits.md#who-is-answered).")
    limits: Limits = Field(default_factory=Limits, description="[Budgets](limits.md#budgets).")
    admins: Admins = Field(default_factory=Admins, description="What servers' admins may put in their agents.")
    privacy: Privacy = Field(default_factory=Privacy, description="What [`/privacy`](privacy.md) says, and retention.")
    monitoring: Monitoring | None = Field(
        default=None, description="[Health and metrics](operations.md#health-and-metrics)."
    )
    log_path: FilePath | None = Field(
        default=None, description="A folder in which each member's [user file](python.md#user-files) is kept current."
    )

    @property
    def admin_agents(self) -> list[Agent]:
        """One blank agent for each model that admins may choose."""
        return blank_agents(self.defaults, self.admins.models)

    @property
    def admin_agents_with_own_provider(self) -> list[Agent]:
        """Those whose entry names a provider. Like the operator's agents, they must be able to run."""
        entries = zip(self.admin_agents, self.admins.models or (), strict=False)
        return [agent for agent, entry in entries if entry.provider or entry.fallback_provider]
