"""Every key of config.json, with its default and its bounds."""

import difflib
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    model_validator,
)
from pydantic.alias_generators import to_camel

from parlour.messages import Json

DEFAULT_MODEL = "gpt-6-luna"
SHIPPED_TOOLS = ("server_info", "channel_info", "recent_messages")


def _nameable(path: Path) -> Path:
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in str(path).strip()):
        raise ValueError("the path holds a control character. In JSON, write each \\ as \\\\ or as /.")
    return path


Api = Literal["responses", "chat", "completions"]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
AgentId = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
FilePath = Annotated[Path, AfterValidator(_nameable)]
Count = Annotated[int, Field(ge=0)]


class Strict(BaseModel):
    """Keys are camelCase in JSON and snake_case in Python. An unknown one is an error that names the nearest."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True, allow_inf_nan=False
    )

    @classmethod
    def json_keys(cls) -> list[str]:
        aliases = [field.validation_alias for field in cls.model_fields.values()]
        return [str(key) for alias in aliases for key in getattr(alias, "choices", [alias])]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        for key in data.keys() - cls.model_fields.keys() - set(cls.json_keys()) if isinstance(data, dict) else ():
            known = {name.lower(): name for name in cls.json_keys()}
            nearest = known[difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)[0]]
            raise ValueError(f'unknown key "{key}". Did you mean "{nearest}"?')
        return data


class AgentSettings(Strict):
    """What an agent may set, and otherwise inherits from `defaults`."""

    description: str = ""
    provider: Name = "openai"
    model: Name = DEFAULT_MODEL
    fallback_model: Name | None = None
    api: Api | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    reasoning_effort: Name | None = None
    conversation_max_tokens: int = Field(default=16_000, ge=1)
    response_tokens: int = Field(default=1_500, ge=1, validation_alias=AliasChoices("responseTokens", "max_tokens"))
    idle_hours: float | None = Field(default=12, gt=0)
    username: str | None = None
    agentname: str | None = None
    chat_description: str = Field(default="", validation_alias=AliasChoices("chat_description", "chatDescription"))
    context_count: Count | None = Field(default=None, validation_alias=AliasChoices("context_count", "contextCount"))
    tools: tuple[Name, ...] = ()
    max_tool_rounds: int = Field(default=10, ge=1, le=100)
    code: bool | Literal["hosted"] = False
    retrieval: bool = False
    documents: FilePath | None = None
    web_search: bool = False
    image_generation: bool = False
    user_data: Json = {}


class Defaults(AgentSettings):
    agent: AgentId | None = None
    log_path: FilePath | None = None


class AgentEntry(AgentSettings):
    id: AgentId | None = None
    agent_file: FilePath | None = Field(default=None, validation_alias=AliasChoices("agent_file", "agentFile"))


class Agent(AgentSettings):
    """An agent that is ready to run, wherever it was defined."""

    id: str
    prompt: str = ""
    library: str = ""
    """The key under which its documents are indexed."""
    guild_id: int | None = None
    """Set when a server's admin made it."""
    server_data: Json = {}
    """The userData that the admin gave it, which handlers find under `server`."""


class ProviderSettings(Strict):
    base_url: Name | None = None
    api: Api | None = None
    key_env: Name | None = None
    timeout_seconds: float = Field(default=60, gt=0)
    transcription_model: Name | None = None
    context_tokens: int = Field(default=8192, ge=256)  # `local` only
    chat_template: FilePath | None = None  # `local` only


class KeyedProvider(ProviderSettings):
    """A provider whose key a program hands over. config.json cannot hold one."""

    key: SecretStr | None = None


class Embeddings(Strict):
    provider: Name = "openai"
    model: Name


class Price(Strict):
    """Dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(default=0, ge=0)
    cached: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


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
