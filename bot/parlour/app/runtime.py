"""The parts that every interface runs on, built from one config."""

import asyncio
from collections.abc import Mapping

from parlour.config import Agent, Config
from parlour.config.providers import KeyedProvider
from parlour.engine import Engine
from parlour.providers import Providers
from parlour.retrieval import Library
from parlour.storage import Database
from parlour.storage.user_files.mirror import UserFiles
from parlour.tools import Tool, Toolbox, ToolContext
from parlour.usage import Meter, unmetered


class Runtime:
    """Its network clients belong to the event loop that first uses them. The database is the caller's to close."""

    def __init__(self, config: Config, database: Database, keys: Mapping[str, KeyedProvider] | None = None) -> None:
        self.config, self.database = config, database
        self.providers = Providers(config, keys)
        self.toolbox = Toolbox(config)
        self.engine = Engine(self.providers)
        self.library = Library(config, database, self.providers)
        self.user_files = UserFiles(config, database)
        self.large_download = asyncio.Lock()
        """Several at once would crowd everyone's answers off the event loop."""

    def validate(self, agent: Agent) -> None:
        """Raises SetupError if the agent could never run."""
        self.providers.validate(agent)
        self.toolbox.validate(agent)

    async def tools(self, agent: Agent, ctx: ToolContext, meter: Meter = unmetered, *libraries: str) -> list[Tool]:
        """What the agent may call. It can search `libraries` as well as its own documents."""
        tools = await self.toolbox.for_agent(agent, ctx.channel)
        searched = [agent.library] * bool(agent.retrieval) + list(libraries)
        return [*tools, self.library.tool(searched, meter)] if searched else tools

    async def close(self) -> None:
        await self.user_files.flush()
        await self.toolbox.close()
        await self.providers.close()
