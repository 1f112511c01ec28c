"""The settings of an agent."""

import re
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    AliasChoices,
    Field,
)

from parlour.config.base import AgentId, Count, FilePath, Name, Strict
from parlour.config.providers import Api
from parlour.messages import Json

DEFAULT_MODEL = "gpt-6-luna"


def _web_address(address: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]\S*", address.strip(), re.IGNORECASE):
        raise ValueError("give an address such as https://example.org/docs/")
    return address.strip()


WebAddress = Annotated[str, AfterValidator(_web_address)]


class AgentSettings(Strict):
    """What an agent may set, and otherwise inherits from `defaults`."""

    description: str = ""
    provider: Name = "openai"
    model: Name = DEFAULT_MODEL
    fallback_model: Name | None = None
    fallback_provider: Name | None = None
    api: Api | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    extra_body: Json = {}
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
    retrieval: bool | Literal["always"] = False
    documents: FilePath | None = None
    documents_url: WebAddress | None = None
    documents_exclude: tuple[Name, ...] = ()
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
