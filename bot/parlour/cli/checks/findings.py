"""Tries each part of a set-up. One fault hides only the parts that depend on it."""

from collections.abc import AsyncIterator
from contextlib import closing

from parlour.cli import credentials
from parlour.cli.checks import model_findings
from parlour.cli.checks.finding import Finding
from parlour.config import Config, load_config
from parlour.discord.application import look_up
from parlour.errors import ParlourError
from parlour.storage import Database
from parlour.tools import Toolbox
from parlour.tools.mcp_servers import McpConnection, server_of
from parlour.tools.toolbox import listed_tools

MCP_SECONDS = 60  # npx and uvx download a server when it first starts
NO_MESSAGE_CONTENT = (
    "None is needed for DMs, mentions and commands. For the bot to read other messages too, switch on "
    "Bot > Message Content Intent in the developer portal."
)


async def findings(*, ask: bool = False) -> AsyncIterator[Finding]:
    try:
        config = load_config()
    except ParlourError as error:
        yield _fault("Config", error)
    else:
        yield Finding("Config", str(config.path))
        yield _prompts(config)
        yield _tools(config)
        for name in config.file.mcp_servers:
            yield await _mcp_server(config, name)
        yield _database(config)
        for finding in [*await model_findings.models(config), *await model_findings.prices(config)]:
            yield finding
        if ask:
            async for finding in _answers(config):
                yield finding
    for finding in await _discord():
        yield finding


def _fault(part: str, problem: object) -> Finding:
    return Finding(part, str(problem), "fault")


def _prompts(config: Config) -> Finding:
    if empty := [agent.id for agent in config.agents.values() if not (agent.prompt or agent.chat_description)]:
        return Finding("Prompts", f"Empty for {', '.join(empty)}. Write one in the agent_file.", "warning")
    return Finding("Prompts", ", ".join(config.agents))


def _tools(config: Config) -> Finding:
    try:
        toolbox = Toolbox(config)
        for agent in config.agents.values():
            toolbox.validate(agent)
    except ParlourError as error:
        return _fault("Tools", error)
    listed = dict.fromkeys(name for agent in config.agents.values() for name in agent.tools)
    return Finding("Tools", ", ".join(listed) or "No agent lists any.")


async def _mcp_server(config: Config, name: str) -> Finding:
    server = McpConnection(name, config)
    try:
        server.validate()
        server.start(MCP_SECONDS)
        if not (tools := await server.tools()):
            return _fault("MCP", f"mcpServers.{name}: {server.problem or 'it has no tools'}.")
        own = [listed for listed in listed_tools(config) if server_of(listed, config.file.mcp_servers) == name]
        if lacking := dict.fromkeys(filter(None, map(server.lacking, own))):
            return _fault("MCP", "\n".join(lacking))
        return Finding("MCP", f"{name}: {', '.join(tools)}")
    except ParlourError as error:
        return _fault("MCP", error)
    finally:
        await server.close()


def _database(config: Config) -> Finding:
    try:
        with closing(Database(config.database_url)) as database:
            return Finding("Database", database.name)
    except ParlourError as error:
        return _fault("Database", error)


async def _answers(config: Config) -> AsyncIterator[Finding]:
    try:
        with closing(Database(config.database_url)) as database:
            async for finding in model_findings.answers(config, database):
                yield finding
    except ParlourError:
        yield _fault("Answer", "No agent was asked, because of the faults above.")


async def _discord() -> list[Finding]:
    try:
        application = await look_up(credentials.token())
    except ParlourError as error:
        return [_fault("Token", error)]
    return [
        Finding("Token", f"{application.bot_name}\n{application.links}"),
        Finding("Intents", "Message Content is on." if application.reads_messages else NO_MESSAGE_CONTENT),
        *(_fault("Portal", obstacle) for obstacle in application.obstacles),
    ]
