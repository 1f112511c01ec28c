"""Keeps the buffer of the channels' latest messages current."""

import discord

from parlour.discord.authorship import is_own
from parlour.discord.talk.messages import as_said, is_being_written
from parlour.discord.ui.actions import Cog


class Surroundings(Cog):
    """Follows the gateway's events. No listener waits, so they take effect in the order of their arrival."""

    @Cog.listener()
    async def on_message(self, message: discord.Message) -> None:
        if message.guild and not message.flags.ephemeral:
            self.app.talk.buffer.add(as_said(message, self.bot))

    @Cog.listener()
    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        if not (is_own(event.message, self.bot) and is_being_written(event.message)):
            self.app.talk.buffer.edit(as_said(event.message, self.bot))

    @Cog.listener()
    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        self.app.talk.buffer.delete(event.channel_id, [event.message_id])

    @Cog.listener()
    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        self.app.talk.buffer.delete(event.channel_id, event.message_ids)

    @Cog.listener()
    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        self.app.talk.buffer.drop([event.thread_id])

    @Cog.listener()
    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        self._drop(channel)

    @Cog.listener()
    async def on_guild_channel_update(self, _before: object, channel: discord.abc.GuildChannel) -> None:
        if not channel.permissions_for(channel.guild.me).view_channel:
            self._drop(channel)

    @Cog.listener("on_guild_available")
    @Cog.listener("on_guild_remove")
    async def drop_server(self, guild: discord.Guild) -> None:
        """A server becomes available after an outage or a new session, whose missed deletions are never sent."""
        self.app.talk.buffer.drop(channel.id for channel in (*guild.channels, *guild.threads))

    def _drop(self, channel: discord.abc.GuildChannel) -> None:
        threads = [thread.id for thread in channel.guild.threads if thread.parent_id == channel.id]
        self.app.talk.buffer.drop([channel.id, *threads])
