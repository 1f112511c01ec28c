"""Hands the cogs what was fetched from Discord, as if the gateway had just sent it."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta

import discord

from parlour.discord.client import Client

MISSED_FOR = timedelta(hours=24)  # an older message gets no answer


async def replay_messages(client: Client, messages: Sequence[discord.Message]) -> None:
    """They are one author's, in one channel. It returns when they are answered."""
    first = messages[0]
    if first.guild:
        # Discord leaves roles out of fetched messages, and the server's rules depend on them.
        member = await first.guild.fetch_member(first.author.id)
        for message in messages:
            message.author = member
    await asyncio.gather(*(_deliver(client, "on_message", message) for message in messages))


async def replay_deletion(client: Client, channel_id: int, guild_id: int | None, message_id: int) -> None:
    event = discord.RawMessageDeleteEvent({"id": message_id, "channel_id": channel_id})
    event.guild_id = guild_id
    await _deliver(client, "on_raw_message_delete", event)


async def _deliver(client: Client, event_name: str, event: object) -> None:
    """Unlike `client.dispatch`, it waits for the listeners."""
    for cog in list(client.cogs.values()):
        for name, listener in cog.get_listeners():
            if name == event_name:
                await listener(event)
