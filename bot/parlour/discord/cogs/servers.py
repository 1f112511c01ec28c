"""The bot's comings and goings among servers."""

import discord

from parlour.discord.actions import Cog
from parlour.storage import guilds


class Servers(Cog):
    @Cog.listener("on_guild_join")
    @Cog.listener("on_guild_available")
    async def note_presence(self, guild: discord.Guild) -> None:
        await self.bot.service.database.write(guilds.mark_present, [guild.id])
