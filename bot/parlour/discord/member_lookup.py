"""Looks up many of a server's members at once.

The REST API answers only a few look-ups a second for a server, which a crowd of DMs would queue behind. The gateway
answers for a hundred named members at a time, and needs no privileged intent for that.
"""

import asyncio
from collections import deque
from dataclasses import dataclass
from time import monotonic

import discord
from cachetools import TTLCache

from parlour.discord.faults import FAULTS

SINGLY_PER_SECOND = 4  # look-ups beyond this are gathered
MAX_NAMED = 100
# A shard may send 120 frames a minute. So many calls are quick, and the rest go a second apart.
QUICK_CALLS = 50
QUICK_SECONDS = 0.15
SLOW_SECONDS = 1.0
PATIENCE_SECONDS = 1.5
PAUSE_SECONDS = 60  # how long a gateway that did not answer is left alone
REMEMBERED = 10_000

Roles = dict[int, list[int]]


class UnansweredError(Exception):
    """It is not known whether they are a member. The REST API must be asked."""


@dataclass
class _Call:
    user_ids: set[int]
    answer: asyncio.Task[Roles | None]


class Crowds:
    """Notices that a server's members are being looked up faster than the REST API answers."""

    def __init__(self) -> None:
        self._asked_at: TTLCache[int, deque[float]] = TTLCache(REMEMBERED, 1)

    def count(self, guild_id: int) -> bool:
        """Counts one look-up, and says whether it is part of a crowd."""
        now = monotonic()
        latest = self._asked_at.get(guild_id) or deque(maxlen=SINGLY_PER_SECOND + 1)
        latest.append(now)
        self._asked_at[guild_id] = latest
        return len(latest) > SINGLY_PER_SECOND and now - latest[0] < 1


class MemberLookup:
    """Gathers look-ups that come at the same time into one request to the gateway."""

    def __init__(self, bot: discord.Client) -> None:
        self._bot = bot
        self._gathering: dict[int, _Call] = {}
        self._began_at: deque[float] = deque(maxlen=QUICK_CALLS)
        self._paused_until = 0.0

    async def roles(self, guild_id: int, user_id: int) -> list[int] | None:
        """None for someone who is not in the server."""
        guild = self._bot.get_guild(guild_id)
        if not guild or monotonic() < self._paused_until:
            raise UnansweredError
        call = self._gathering.get(guild_id)
        if not call or len(call.user_ids) >= MAX_NAMED:
            user_ids = {self._own_id}
            call = _Call(user_ids, asyncio.create_task(self._call(guild, user_ids)))
            self._gathering[guild_id] = call
        call.user_ids.add(user_id)
        found = await asyncio.shield(call.answer)
        # The bot is always a member. If an answer leaves it out, that it leaves out others proves nothing.
        if not found or (user_id not in found and self._own_id not in found):
            raise UnansweredError
        return found.get(user_id)

    @property
    def _own_id(self) -> int:
        assert self._bot.user, "known from the moment of logging in"
        return self._bot.user.id

    async def _call(self, guild: discord.Guild, user_ids: set[int]) -> Roles | None:
        """Others are added to `user_ids` while it waits."""
        is_quick = len(self._began_at) < QUICK_CALLS or monotonic() - self._began_at[0] > 60
        if is_quick:
            self._began_at.append(monotonic())
        await asyncio.sleep(QUICK_SECONDS if is_quick else SLOW_SECONDS)
        if (latest := self._gathering.get(guild.id)) and latest.user_ids is user_ids:
            del self._gathering[guild.id]
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                members = await guild.query_members(user_ids=list(user_ids), limit=MAX_NAMED, cache=False)
        except (*FAULTS, discord.ConnectionClosed):
            self._paused_until = monotonic() + PAUSE_SECONDS
            return None
        return {member.id: [role.id for role in member.roles if not role.is_default()] for member in members}
