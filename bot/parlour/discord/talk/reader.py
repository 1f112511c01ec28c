"""What a turn's tools can read of the place where the answer appears."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import discord

from parlour.discord.client import Client
from parlour.discord.talk.history import read_history
from parlour.discord.talk.search import search
from parlour.errors import ToolError
from parlour.messages import Json
from parlour.policy.audience import Provenance, may_reach
from parlour.policy.caller import Caller
from parlour.surroundings.digest import catch_up
from parlour.surroundings.said import Said
from parlour.tools.context import CatchUp


@dataclass(frozen=True, slots=True)
class ChannelReader:
    """Reads only as far as the asker could."""

    _client: Client
    _channel: Any
    _asker: Caller
    _question_id: int | None = None
    """The Discord message that asks, if one does."""

    @property
    def can_read_messages(self) -> bool:
        return self._client.intents.message_content

    async def server_info(self) -> Json | None:
        guild: discord.Guild | None = getattr(self._channel, "guild", None)
        if guild is None:
            return None
        return {
            "name": guild.name,
            "description": guild.description,
            "members": guild.member_count,
            "created": guild.created_at.date().isoformat(),
            "language": guild.preferred_locale.value,
        }

    async def channel_info(self) -> Json:
        channel = self._channel
        details = {name: getattr(channel, name, None) for name in ("name", "topic")}
        within = getattr(channel, "parent", None) or getattr(channel, "category", None)
        return details | {"kind": channel.type.name if channel.type else "text", "in": within and within.name}

    async def recent_messages(self, limit: int) -> list[Json]:
        await self._require_history()
        messages, _has_older = await read_history(self._client, self._channel, limit)
        return [_summary(said) for said in messages]

    async def catch_up(self, limit: int, hours: float | None, before: int | None) -> CatchUp:
        await self._require_history()
        messages, has_older = await read_history(
            self._client, self._channel, limit, hours=hours, before=before or self._question_id
        )
        return await asyncio.to_thread(catch_up, messages, asker_id=self._asker.id, has_older=has_older)

    async def search_server(self, query: str, *, is_private: bool) -> list[Json]:
        guild = self._client.get_guild(self._asker.guild_id or 0)
        if guild is None:
            raise ToolError("This conversation is not in a server.")
        return await search(self._client, guild, self._asker, query, is_private=is_private, before=self._question_id)

    async def _require_history(self) -> None:
        asker = self._asker
        if not await may_reach(Provenance(asker.guild_id, asker.channel_id), asker, is_private=False):
            raise ToolError("The user may not read this channel's history.")


def _summary(said: Said) -> Json:
    at = datetime.fromtimestamp(said.at, UTC).isoformat(timespec="minutes")
    return {"author": said.author, "at": at, "text": said.text}
