"""Reads a stretch of one channel's history."""

import time
from typing import Any

import discord

from parlour.discord.client import Client
from parlour.discord.faults import FAULTS
from parlour.discord.talk.messages import as_said
from parlour.errors import ToolError
from parlour.surroundings.said import Said

NO_HISTORY = "The bot lacks the permission Read Message History here."


async def read_history(
    client: Client, channel: Any, limit: int, *, hours: float | None = None, before: int | None = None
) -> tuple[list[Said], bool]:
    """The messages that agents may read, oldest first, and whether `limit` cut the period short. Raises ToolError."""
    guild = getattr(channel, "guild", None)
    if guild and not channel.permissions_for(guild.me).read_message_history:
        raise ToolError(NO_HISTORY)  # Discord would answer with an empty list
    since = time.time() - hours * 3600 if hours else 0
    found: list[Said] = []
    has_older = False
    try:
        async for message in channel.history(limit=limit + 1, before=discord.Object(before) if before else None):
            if message.created_at.timestamp() < since:
                break
            found.append(as_said(message, client))
    except discord.Forbidden:
        raise ToolError(NO_HISTORY) from None
    except FAULTS:
        if not found:
            raise ToolError("Discord would not give the messages just now.") from None
        has_older = True
    readable = await client.app.talk.shareable(found)
    has_older = has_older or bool(hours and len(found) > limit)
    return readable[:limit][::-1], has_older
