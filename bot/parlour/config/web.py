"""`web` in config.json."""

from typing import Literal

from pydantic import Field

from parlour.config.agents import WebAddress
from parlour.config.base import Name, Strict


class Web(Strict):
    """How agents search the web, and which private hosts they may read."""

    search_engine: Literal["searxng"] = Field(
        default="searxng", description="Searches for agents whose provider has no search of its own."
    )
    search_url: WebAddress | None = Field(default=None, description="The search engine's address.")
    search_key_env: Name | None = Field(default=None, description="The environment variable that holds its key.")
    allow_hosts: tuple[Name, ...] = Field(
        default=(), description="Hosts that may be read although they are not public, each as `host` or `host:port`."
    )
