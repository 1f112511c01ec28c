"""What a member may know about their data, and its deletion. None of it depends on their being admitted."""

import asyncio
from dataclasses import dataclass

from parlour.background import Tasks
from parlour.config import Config
from parlour.conversations.turns.running import RunningTurns
from parlour.i18n import _
from parlour.policy.caller import Caller, Platform
from parlour.policy.servers import Servers
from parlour.privacy.deleter import Deleter
from parlour.privacy.overwriter import Overwriter
from parlour.providers.endpoints import resolve
from parlour.storage import conversations
from parlour.storage.conversations import Conversation
from parlour.summaries import Summaries

OVERWRITE_SECONDS = 10  # how long a member is kept waiting for the overwriting


@dataclass(frozen=True, slots=True)
class Terms:
    """Who receives a member's text, and how long it is kept."""

    providers: list[str]
    search_engine: str | None
    retention_days: int | None
    server_retention_days: int | None
    """Where the caller's server keeps conversations for less time than the operator does."""
    contact: str
    policy_url: str | None


class Privacy:
    """What a member can ask about their own data."""

    def __init__(
        self,
        config: Config,
        tasks: Tasks,
        running: RunningTurns,
        summaries: Summaries,
        deleter: Deleter,
        overwriter: Overwriter,
        servers: Servers,
        platform: Platform,
    ) -> None:
        self._config = config
        self._tasks = tasks
        self._running = running
        self._summaries = summaries
        self._deleter = deleter
        self._overwriter = overwriter
        self._servers = servers
        self._platform = platform

    async def terms(self, caller: Caller) -> Terms:
        privacy = self._config.file.privacy
        return Terms(
            providers=_recipients(self._config),
            search_engine=_search_engine(self._config),
            retention_days=privacy.retention_days,
            server_retention_days=await self._shorter_retention(caller.guild_id),
            contact=privacy.contact or f"<@{next(iter(self._platform.operator_ids))}>",
            policy_url=privacy.policy_url,
        )

    async def _shorter_retention(self, guild_id: int | None) -> int | None:
        if not guild_id:
            return None
        servers_days = (await self._servers.get(guild_id)).settings.retention_days
        operators_days = self._config.file.privacy.retention_days
        if servers_days and operators_days and servers_days >= operators_days:
            return None
        return servers_days

    async def delete_conversation(self, conversation: Conversation) -> None:
        await self._running.stop(conversation_id=conversation.id)
        await self._deleter.delete_conversations(lambda connection: conversations.by_ids(connection, [conversation.id]))
        self._tasks.start(self._overwriter.run())

    async def delete_member(self, user_id: int) -> bool:
        """Whether the leftovers are overwritten too. If not, they will be soon."""
        async with self._running.suspended(user_id):
            await self._summaries.stop(user_id)
            await self._deleter.delete_member(user_id)
        overwriting = self._tasks.start(self._overwriter.run())
        done, _pending = await asyncio.wait([overwriting], timeout=OVERWRITE_SECONDS)
        return bool(done) and not overwriting.exception()


def _search_engine(config: Config) -> str | None:
    web = config.file.web
    if not web.has_search_engine:
        return None
    if web.search_engine == "brave":
        return "Brave"
    return "SearXNG"


def _recipients(config: Config) -> list[str]:
    """Everyone whom the config lets receive a member's text, each once."""
    providers: list[str | None] = []
    for agent in (*config.agents.values(), *config.file.admin_agents):
        providers.append(agent.provider)
        if agent.fallback_model:
            providers.append(agent.fallback_provider)
    if config.file.embeddings:
        providers.append(config.file.embeddings.provider)
    if config.file.images:
        providers.append(config.file.images.provider)
    recipients = [_recipient(config, provider) for provider in providers if provider]
    return list(dict.fromkeys(recipients))


def _recipient(config: Config, provider: str) -> str:
    """Goes by the address, since a provider called "openai" may be anyone's. A bare IP address stays private."""
    endpoint = resolve(config, {}, provider)
    if endpoint.is_local:
        return _("a model on the bot's own machine")
    if endpoint.is_official:
        return "OpenAI" if endpoint.on_openai else "Microsoft (Azure OpenAI)"
    domain, _dot, top_level = endpoint.host.rpartition(".")
    if domain and top_level.isalpha():
        return f"{provider} ({endpoint.host})"
    return _("{provider} (at an address that the operator has set)", provider=provider)
