"""Tells the audience rule who can see a channel. Permissions come from the gateway's cache, so they are current."""

from dataclasses import dataclass

import discord
from cachetools import TTLCache

from parlour.discord.faults import FAULTS
from parlour.messages import Json

REMEMBERED = 10_000
REMEMBER_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Nesting:
    """Which channel's permissions apply to a channel or thread. That never changes."""

    governing_id: int
    is_private_thread: bool = False

    @classmethod
    def of(cls, channel: discord.abc.GuildChannel | discord.Thread) -> "Nesting":
        if isinstance(channel, discord.Thread):
            return cls(channel.parent_id, channel.is_private())
        return cls(channel.id)


class ChannelLookup:
    """Finds channels. It asks Discord only for what the gateway does not send, such as an archived thread."""

    def __init__(self, client: discord.Client) -> None:
        self._client = client
        self._fetched: TTLCache[tuple[int, int], Nesting | None] = TTLCache(REMEMBERED, REMEMBER_SECONDS)

    async def guild(self, guild_id: int) -> discord.Guild:
        """Another process may hold the server."""
        return self._client.get_guild(guild_id) or await self._client.fetch_guild(guild_id, with_counts=False)

    def learn_thread(self, guild_id: int, payload: Json) -> None:
        """Saves a request for a thread that Discord has just described."""
        is_private = payload["type"] == discord.ChannelType.private_thread.value
        self._fetched[guild_id, int(payload["id"])] = Nesting(int(payload["parent_id"]), is_private)

    async def nesting(self, guild: discord.Guild, channel_id: int) -> Nesting | None:
        """None if the server has no such channel that the bot can see."""
        if channel := guild.get_channel_or_thread(channel_id):
            return Nesting.of(channel)
        key = (guild.id, channel_id)
        if key in self._fetched:
            return self._fetched[key]
        try:
            nesting = Nesting.of(await guild.fetch_channel(channel_id))
        except (discord.NotFound, discord.Forbidden, discord.InvalidData):
            nesting = None
        self._fetched[key] = nesting
        return nesting


@dataclass(frozen=True, slots=True)
class MemberSight:
    """What one member can see, when they ask in one channel. Whatever Discord will not confirm counts as hidden."""

    _lookup: ChannelLookup
    _asker: discord.User | discord.Member
    _asks_in: int
    _cached_guild: discord.Guild | None

    async def is_open(self, guild_id: int, channel_id: int) -> bool:
        guild = self._cached_guild
        if not guild or guild.id != guild_id:
            return False
        try:
            nesting = await self._lookup.nesting(guild, channel_id)
        except FAULTS:
            return False
        if not nesting or nesting.is_private_thread:
            return False
        channel = guild.get_channel(nesting.governing_id)
        return channel is not None and is_open_to_all(channel)

    async def may_read(self, guild_id: int, channel_id: int) -> bool:
        try:
            return await self._may_read(await self._lookup.guild(guild_id), channel_id)
        except (*FAULTS, discord.InvalidData):
            return False

    async def _may_read(self, guild: discord.Guild, channel_id: int) -> bool:
        member = self._asker
        if not (isinstance(member, discord.Member) and member.guild.id == guild.id):
            member = await guild.fetch_member(member.id)
        nesting = await self._lookup.nesting(guild, channel_id)
        if not nesting:
            return False
        channel = guild.get_channel(nesting.governing_id) or await guild.fetch_channel(nesting.governing_id)
        may = channel.permissions_for(member)
        if not _can_read(may):
            return False
        if channel_id == self._asks_in:
            return True
        if _is_age_restricted(channel):  # Discord does not tell a bot whether a member is old enough
            return False
        if nesting.is_private_thread and not may.manage_threads:
            return await _is_in_thread(guild, channel_id, member)
        return True


def is_open_to_all(channel: discord.abc.GuildChannel) -> bool:
    if _is_age_restricted(channel) or not _can_read(channel.permissions_for(channel.guild.default_role)):
        return False
    overwrites = channel.overwrites.values()
    return not any(each.view_channel is False or each.read_message_history is False for each in overwrites)


def _can_read(may: discord.Permissions) -> bool:
    return may.view_channel and may.read_message_history


def _is_age_restricted(channel: object) -> bool:
    return bool(getattr(channel, "nsfw", False))


async def _is_in_thread(guild: discord.Guild, thread_id: int, member: discord.Member) -> bool:
    thread = guild.get_thread(thread_id) or await guild.fetch_channel(thread_id)
    return isinstance(thread, discord.Thread) and bool(await thread.fetch_member(member.id))
