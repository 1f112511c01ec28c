"""What a member may know about their data, and its deletion. None of it depends on their being admitted."""

import asyncio
from dataclasses import dataclass

from parlour.background import Tasks
from parlour.config import Config
from parlour.conversations.turns.running import RunningTurns
from parlour.i18n import _
from parlour.policy.caller import Caller, Platform
from parlour.policy.servers import Servers
from parlour.privacy.eraser import Eraser
from parlour.providers.endpoints import resolve
from parlour.storage import Database, conversations
from parlour.storage.conversations import Conversation
from parlour.storage.user_files.mirror import UserFiles

SCRUB_SECONDS = 10  # how long the member is kept waiting for it


@dataclass(frozen=True, slots=True)
class Terms:
    """Who receives a member's text, and how long it is kept."""

    providers: list[str]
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
        database: Database,
        tasks: Tasks,
        running: RunningTurns,
        eraser: Eraser,
        servers: Servers,
        platform: Platform,
        user_files: UserFiles,
    ) -> None:
        self._config = config
        self._database = database
        self._tasks = tasks
        self._running = running
        self._eraser = eraser
        self._servers = servers
        self._platform = platform
        self._user_files = user_files

    async def terms(self, caller: Caller) -> Terms:
        config = self._config
        privacy = config.file.privacy
        users = [*config.agents.values(), config.file.defaults, config.file.embeddings]  # admins' agents use `defaults`
        providers = dict.fromkeys(_recipient(config, user.provider) for user in users if user)
        here = (await self._servers.get(caller.guild_id)).settings.retention_days if caller.guild_id else None
        is_shorter = here and here < (privacy.retention_days or here + 1)
        contact = privacy.contact or f"<@{next(iter(self._platform.operator_ids))}>"
        return Terms(list(providers), privacy.retention_days, here if is_shorter else None, contact, privacy.policy_url)

    async def delete_conversation(self, user_id: int, conversation: Conversation) -> None:
        await self._running.stop(conversation_id=conversation.id)
        await self._eraser.delete(lambda connection: conversations.by_ids(connection, [conversation.id]))
        self._tasks.start(self._eraser.scrub())
        self._user_files.changed(str(user_id))

    async def delete_member(self, user_id: int) -> bool:
        """Whether the files are clean of it too. If not, they will be soon."""
        async with self._running.suspended(user_id):
            await self._eraser.delete_member(user_id, self._user_files)
        scrubbing = self._tasks.start(self._eraser.scrub(thorough=True))
        done, _pending = await asyncio.wait([scrubbing], timeout=SCRUB_SECONDS)
        return bool(done) and not scrubbing.exception()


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
