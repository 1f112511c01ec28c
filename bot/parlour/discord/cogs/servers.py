"""The bot's comings and goings among servers."""

import asyncio
import logging
from collections.abc import Collection

import discord

from parlour import i18n
from parlour.discord import permissions
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS, describe
from parlour.discord.ui.actions import Cog
from parlour.i18n import _

log = logging.getLogger(__name__)


class Servers(Cog):
    """Notes when the bot joins or leaves a server, and greets a new one."""

    def __init__(self, bot: Client) -> None:
        super().__init__(bot)
        self._warming = asyncio.Lock()

    @Cog.listener()
    async def on_guild_available(self, guild: discord.Guild) -> None:
        await self.app.joined_servers.available(guild.id)
        self.app.tasks.start(self._warm(guild.id))

    @Cog.listener()
    async def on_guild_join(self, guild: discord.Guild) -> None:
        self.app.servers.forget(guild.id)  # another process may have deleted its data since the bot left
        if await self.app.joined_servers.joined(guild.id):
            await self._welcome(guild, await self.app.access.serves(guild.id))

    @Cog.listener()
    async def on_guild_remove(self, guild: discord.Guild) -> None:
        self.app.servers.forget(guild.id)
        await self.app.joined_servers.removed(guild.id)

    @Cog.listener()
    async def on_shard_ready(self, shard_id: int) -> None:
        await self._notice_removals([shard_id])

    @Cog.listener()
    async def on_database_return(self, _since: float) -> None:
        """A server whose return went unnoted would have its data deleted, with the bot still in it."""
        await self.bot.wait_until_ready()
        await self.app.joined_servers.available(*(guild.id for guild in self.bot.guilds))
        await self._notice_removals(self.bot.platform.shard_ids)

    async def _notice_removals(self, shard_ids: Collection[int]) -> None:
        def is_gone(guild_id: int) -> bool:
            """A server in an outage is still listed."""
            return self.bot.shard_of(guild_id) in shard_ids and not self.bot.get_guild(guild_id)

        await self.app.joined_servers.catch_up(is_gone)

    async def _warm(self, guild_id: int) -> None:
        """Does what a first question would wait for. One server at a time leaves Discord's budget to the answers."""
        async with self._warming:
            if await self.app.joined_servers.was_served(guild_id) or await self.app.access.serves(guild_id):
                await self.app.servers.get(guild_id)

    async def _welcome(self, guild: discord.Guild, is_served: bool) -> None:
        i18n.locale.set(guild.preferred_locale.value)
        channels = filter(None, [guild.system_channel, *guild.text_channels])
        channel = next((channel for channel in channels if not permissions.missing_to_post(channel)), None)
        if not channel:
            log.warning("Server %s got no welcome: no channel grants View Channel and Send Messages", guild.id)
            return
        try:
            await channel.send(self._greeting(guild) if is_served else _apology(guild))
        except FAULTS as error:
            log.warning("Server %s got no welcome: %s", guild.id, describe(error))

    def _greeting(self, guild: discord.Guild) -> str:
        shortcomings = permissions.shortcomings(guild, lacks_intent=not self.bot.intents.message_content)
        lines = [
            _("Hello! Mention me or send me a DM to start talking. `/help` shows the rest."),
            _("Admins: `/agents` builds your own agents, and `/settings` decides who may use them, and where."),
            *(f"-# {line}" for line in shortcomings),
        ]
        return "\n".join(lines)


def _apology(guild: discord.Guild) -> str:
    return _(
        "Hello! I am a private bot, so I cannot answer here yet. My operator must join this server, or add {id} to "
        "`access.guilds` in my config.",
        id=guild.id,
    )
