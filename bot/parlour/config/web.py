"""`web` in config.json."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from yarl import URL

from parlour.config.agents import WebAddress
from parlour.config.base import Name, Strict


def _host(entry: str) -> str:
    entry = entry.strip()
    if re.fullmatch(r"[0-9A-Fa-f]*(?::[0-9A-Fa-f]*){2,}", entry):
        entry = f"[{entry}]"
    if not re.fullmatch(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]+)?", entry):
        raise ValueError('give a host, such as "wiki.internal" or "10.0.0.5:8080", without http:// or a path')
    return URL(f"//{entry}").raw_authority


class Web(Strict):
    """How agents search the web, and which private hosts they may read."""

    search_engine: Literal["searxng", "brave"] = Field(
        default="searxng", description="`searxng` or `brave`, for agents whose provider has no search of its own."
    )
    search_url: WebAddress | None = Field(default=None, description="The search engine's address. Brave needs none.")
    search_key_env: Name | None = Field(
        default=None, description="The environment variable that holds its key. For Brave, `BRAVE_API_KEY` if unset."
    )
    allow_hosts: tuple[Annotated[str, AfterValidator(_host)], ...] = Field(
        default=(), description="Hosts that may be read although they are not public, each as `host` or `host:port`."
    )

    @property
    def has_search_engine(self) -> bool:
        return self.search_engine == "brave" or self.search_url is not None
