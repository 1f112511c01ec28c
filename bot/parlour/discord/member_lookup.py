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


@dataclass
class _Call:
    user_ids: set[int]
    answer: asyncio.Task[Roles]


class MemberLookup:
    """Gathers look-ups that come at the same time into one request."""

    def __init__(self) -> None:
        self._asked_at: TTLCache[int, list[float]] = TTLCache(REMEMBERED, 1)
        self._gathering: dict[int, _Call] = {}
        self._began_at: deque[float] = deque(maxlen=QUICK_CALLS)
        self._paused_until = 0.0

    async def roles(self, guild: discord.Guild, user_id: int) -> list[int] | None:
        """None means to ask the REST API: there is no crowd, or the gateway did not name them."""
        now = monotonic()
        call = self._gathering.get(guild.id)
        recent = self._asked_at[guild.id] = [now, *(at for at in self._asked_at.get(guild.id, ()) if now - at < 1)]
        if not call and len(recent) > SINGLY_PER_SECOND and now > self._paused_until:
            call = self._gathering[guild.id] = _Call(set(), asyncio.create_task(self._call(guild)))
        if not call or len(call.user_ids) >= MAX_NAMED:
            return None
        call.user_ids.add(user_id)
        return (await asyncio.shield(call.answer)).get(user_id)

    async def _call(self, guild: discord.Guild) -> Roles:
        is_quick = len(self._began_at) < QUICK_CALLS or monotonic() - self._began_at[0] > 60
        if is_quick:
            self._began_at.append(monotonic())
        await asyncio.sleep(QUICK_SECONDS if is_quick else SLOW_SECONDS)
        user_ids = list(self._gathering.pop(guild.id).user_ids)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                members = await guild.query_members(user_ids=user_ids, limit=MAX_NAMED, cache=False)
        except (*FAULTS, discord.ConnectionClosed):
            self._paused_until = monotonic() + PAUSE_SECONDS
            return {}
        return {member.id: [role.id for role in member.roles if not role.is_default()] for member in members}
