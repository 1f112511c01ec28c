"""The gateway's connections: which of them are alive, and when a new one may identify.

discord.py resumes and reconnects by itself. It does not count identifies, and Discord resets the token of a bot
that uses up the day's.
"""

import asyncio
import logging
import math
import time

import discord

from parlour.discord import internals
from parlour.discord.client import Client
from parlour.errors import StorageError
from parlour.storage.db import locks

IDENTIFY_SECONDS = 5.0  # between any two of a bot's identifies
FEW_STARTS = 20  # with fewer left, they are spread over the rest of the day
SPARE_IDENTIFIES = 5  # never used, in case another process is counting the same ones
LATE_SECONDS = 5.0  # for the answer to a heartbeat

log = logging.getLogger(__name__)


def pause_before_start(remaining: int, reset_seconds: float, shards: int) -> float:
    starts = (remaining - SPARE_IDENTIFIES) // shards
    return 0.0 if starts >= FEW_STARTS else reset_seconds / (max(starts, 0) + 1)


class Gateway:
    """Watches this process's shards."""

    def __init__(self, bot: Client) -> None:
        self._bot = bot
        self._connected: set[int] = set()
        self._identified_at = -math.inf
        self._allowance: asyncio.Task[None] | None = None
        for listener in (self.on_shard_connect, self.on_shard_resumed, self.on_shard_disconnect):
            bot.add_listener(listener)

    async def on_shard_connect(self, shard_id: int) -> None:
        self._connected.add(shard_id)
        log.info("Shard %s is connected.", shard_id)

    async def on_shard_resumed(self, shard_id: int) -> None:
        self._connected.add(shard_id)
        log.info("Shard %s has resumed.", shard_id)

    async def on_shard_disconnect(self, shard_id: int) -> None:
        if shard_id in self._connected and not self._bot.is_closed():
            log.info("Shard %s lost its connection, and is reconnecting.", shard_id)
        self._connected.discard(shard_id)

    def is_alive(self, shard_id: int) -> bool:
        """An open socket proves nothing, so Discord must also have answered the latest heartbeat."""
        if shard_id not in self._connected or not (heartbeat := internals.heartbeat(self._bot, shard_id)):
            return False
        interval, silence = heartbeat
        return silence < interval + min(interval, LATE_SECONDS)

    async def wait_for_allowance(self, shards: int | None = None) -> None:
        """Returns at once unless Discord says that few identifies remain. By default, for all of its shards."""
        while True:
            recommended, _url, limit = await self._bot.http.get_bot_gateway()
            needed = shards or len(self._bot.shard_ids or ()) or self._bot.shard_count or recommended
            remaining = limit["remaining"]
            if pause := pause_before_start(remaining, limit["reset_after"] / 1000, needed):
                log.warning("Discord allows only %s more connections today. Waiting %.0f seconds.", remaining, pause)
            if remaining >= min(needed, limit["total"]):
                return await asyncio.sleep(pause)
            await asyncio.sleep(max(pause, 1))

    async def before_identify(self, shard_id: int | None, is_first: bool) -> None:
        if not is_first:  # the first was allowed for before connecting
            # discord.py gives up on a connection after a minute, so the wait has to outlast it.
            if not self._allowance or (self._allowance.done() and self._allowance.exception()):
                self._allowance = self._bot.app.tasks.start(self.wait_for_allowance(1))
            await asyncio.shield(self._allowance)
            self._allowance = None
        if self._bot.share < 1:
            await asyncio.sleep(await self._shared_slot())
        elif time.monotonic() - self._identified_at < IDENTIFY_SECONDS:
            await discord.Client.before_identify_hook(self._bot, shard_id)
        self._identified_at = time.monotonic()

    async def _shared_slot(self) -> float:
        try:
            return await self._bot.app.database.write(locks.take_identify_slot, IDENTIFY_SECONDS)
        except StorageError:  # at worst Discord turns the identify down, and it is made again
            return IDENTIFY_SECONDS
