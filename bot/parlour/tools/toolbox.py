"""Every tool that a config offers, and which of them an agent gets."""

import asyncio
import logging
from collections.abc import Iterable

from parlour.config import Agent, Config
from parlour.config.loading import suggestion
from parlour.config.schema import SHIPPED_TOOLS
from parlour.errors import SetupError
from parlour.tools import shipped
from parlour.tools.context import Channel
from parlour.tools.definition import Tool
from parlour.tools.mcp_servers import McpConnection, server_of
from parlour.tools.modules import load_tools
from parlour.tools.sandbox import Sandbox

MAX_TOOLS = 120  # providers take 128, and the engine adds a few of its own
SWITCHED_ON_BY = {"run_python": "code", "search_documents": "retrieval"}
SHIPPED: dict[str, Tool] = {name: getattr(shipped, name) for name in SHIPPED_TOOLS}

log = logging.getLogger(__name__)


class Toolbox:
    """Loads the tools, and picks an agent's for each turn. The operator's tool wins over a shipped one of its name."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._tools: dict[str, Tool] = {
            name: each for name, each in SHIPPED.items() if name not in config.file.mcp_servers
        }
        self._servers = {name: McpConnection(name, config) for name in config.file.mcp_servers}
        self._sandbox = Sandbox()
        self._warned: set[str] = set()
        self._load_modules()

    def validate(self, agent: Agent) -> None:
        """Raises SetupError unless each of the agent's tools exists. A server's own tools are known only later."""
        where = f'{self._config.path}: the agent "{agent.id}" lists the tool'
        for name in agent.tools:
            if server := self._server(name):
                server.validate()
            elif name in SWITCHED_ON_BY:
                raise SetupError(f'{where} "{name}". Remove it, and set "{SWITCHED_ON_BY[name]}": true.')
            elif name not in self._tools:
                hint = suggestion(name, [*self._tools, *self._servers])
                raise SetupError(f'{where} "{name}", which is not in "toolModules" or "mcpServers".{hint}')

    async def start(self) -> None:
        """Begins to connect the MCP servers that an agent may use, without waiting for them."""
        self._start_servers(listed_tools(self._config))

    async def for_agent(self, agent: Agent, channel: Channel | None) -> list[Tool]:
        """The tools for one turn, always in the same order, which keeps the provider's prompt cache warm."""
        self._start_servers(agent.tools)
        # Until the operator lists tools for admins, a name must not lead their agents to a tool of the operator's.
        gets_only_shipped = agent.guild_id and "tools" not in self._config.file.admins.model_fields_set
        found: list[Tool] = [self._sandbox.tool] if agent.code is True else []
        for name in agent.tools:
            if gets_only_shipped and name in SHIPPED:
                found.append(SHIPPED[name])
            else:
                found += await self._named(name)
        tools = list({each.name: each for each in found if _works_in(channel, each)}.values())
        if len(tools) > MAX_TOOLS:
            self._warn(f"The agent {agent.id} has {len(tools)} tools, and gets only the first {MAX_TOOLS}")
        return tools[:MAX_TOOLS]

    async def close(self) -> None:
        await asyncio.gather(self._sandbox.close(), *(server.close() for server in self._servers.values()))

    def _load_modules(self) -> None:
        where = f"{self._config.path}: toolModules"
        owners = dict.fromkeys(self._servers, "an MCP server") | dict.fromkeys(SWITCHED_ON_BY, "Parlour")
        paths = list(dict.fromkeys(map(self._config.local, self._config.file.tool_modules)))
        for path in paths:
            try:
                tools = load_tools(path, paths)
            except SetupError as error:
                raise SetupError(f"{where}: {error}") from None
            for each in tools:
                if each is SHIPPED.get(each.name):  # the module only imports it
                    continue
                if each.name in owners and self._tools.get(each.name) is not each:
                    raise SetupError(
                        f'{where}: {path}: "{each.name}" is taken by {owners[each.name]}. Rename the tool.'
                    )
                self._tools[each.name] = each
                owners[each.name] = str(path)

    def _server(self, name: str) -> McpConnection | None:
        key = server_of(name, self._servers)
        return None if key is None else self._servers[key]

    def _start_servers(self, names: Iterable[str]) -> None:
        for server in filter(None, map(self._server, names)):
            server.start()

    async def _named(self, name: str) -> list[Tool]:
        if name in self._tools:
            return [self._tools[name]]
        server = self._server(name)
        if not server:
            self._warn(f'An agent lists the tool "{name}", which no longer exists')
            return []
        offered = await server.tools()
        if name == server.name or not offered:
            return list(offered.values())
        if problem := server.lacking(name):
            self._warn(problem)
            return []
        return [offered[name.removeprefix(f"{server.name}.")]]

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(message)


def listed_tools(config: Config) -> list[str]:
    """The names that the operator's agents list, and those that admins are offered."""
    return [*(name for agent in config.agents.values() for name in agent.tools), *config.file.admins.tools]


def _works_in(channel: Channel | None, tool: Tool) -> bool:
    if channel is None:
        return tool is not SHIPPED.get(tool.name)
    return channel.can_read_messages or tool not in (shipped.recent_messages, shipped.search_server_messages)
