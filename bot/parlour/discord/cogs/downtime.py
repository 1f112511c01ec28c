"""Keeps the time up to which each shard has had its events, and catches up from there in a new session."""

import asyncio
import time
from contextlib import suppress

from parlour.background import log_failure
from parlour.discord import internals
from parlour.discord.client import Client
from parlour.discord.downtime.missed import CatchUp, Gap
from parlour.discord.downtime.replay import MISSED_FOR
from parlour.discord.ui.actions import Cog
from parlour.errors import StorageError
from parlour.storage import Connection, markers, recent_channels

START_SECONDS = 3  # live questions, and the repair of cut answers, go first
NOTE_SECONDS = 60
MARGIN_SECONDS = 2  # for events on their way, and for a clock that differs from Discord's


class Downtime(Cog):
    """Discord sends missed events again only when a session is resumed."""

    def __init__(self, bot: Client) -> None:
        super().__init__(bot)
        self._followers: dict[int, asyncio.Task[None]] = {}
        self._caught_up: set[int] = set()
        self._connected: set[int] = set()
        self._catching_up = asyncio.Lock()

    @Cog.listener()
    async def on_shard_connect(self, shard_id: int) -> None:
        self._connected.add(shard_id)
        follower = self._followers.pop(shard_id, None)
        if follower and shard_id in self._caught_up:  # otherwise it may be answering, and ends by itself
            self._caught_up.remove(shard_id)
            follower.cancel()

    @Cog.listener()
    async def on_shard_resumed(self, shard_id: int) -> None:
        self._connected.add(shard_id)

    @Cog.listener()
    async def on_shard_disconnect(self, shard_id: int) -> None:
        self._connected.discard(shard_id)

    @Cog.listener()
    async def on_shard_ready(self, shard_id: int) -> None:
        self._followers[shard_id] = self.app.tasks.start(self._follow(shard_id, time.time()))

    @Cog.listener()
    async def on_database_return(self, since: float) -> None:
        """Without the database, a deletion could not be noted, and it was not always known what was for the bot."""
        now = time.time()
        for shard_id in self.bot.platform.shard_ids:
            self.app.tasks.start(self._make_up_for(shard_id, since, now))

    async def cog_unload(self) -> None:
        for shard_id in list(self._caught_up):
            await self._note(shard_id)

    async def _follow(self, shard_id: int, ready_at: float) -> None:
        """The time stands still until the gap is made up for, so the next start finishes what a kill cuts off."""
        try:
            await self._catch_up(shard_id, ready_at)
        except Exception as error:
            log_failure(f"Catching up on shard {shard_id}", error)
        if self._followers.get(shard_id) is not asyncio.current_task() or self.app.running.is_closing:
            return
        self._caught_up.add(shard_id)
        while True:
            await self._note(shard_id)
            await asyncio.sleep(NOTE_SECONDS)

    async def _catch_up(self, shard_id: int, ready_at: float) -> None:
        noted = await self.app.database.read(markers.get, _marker(shard_id))
        latest_turn_at = None if noted else await self.app.database.read(recent_channels.latest_turn_at)
        heard_until = noted or latest_turn_at  # none is noted after an upgrade, or for a new shard
        if not heard_until:  # its first start
            return
        await self.app.database.write(_note_for_new_shards, self.bot.shard_count or 1, str(heard_until))
        await self._make_up_for(shard_id, float(heard_until), ready_at)

    async def _make_up_for(self, shard_id: int, since: float, until: float) -> None:
        start = max(since - MARGIN_SECONDS, until - MISSED_FOR.total_seconds())
        await asyncio.sleep(START_SECONDS)
        async with self._catching_up:
            await CatchUp(self.bot, Gap(shard_id, start, until + MARGIN_SECONDS)).run()

    async def _note(self, shard_id: int) -> None:
        if shard_id in self._connected and (heartbeat := internals.heartbeat(self.bot, shard_id)):
            _interval, silence = heartbeat
            with suppress(StorageError):  # the watchdog reports it, and an earlier time only widens the gap
                await self.app.database.write(markers.put, _marker(shard_id), str(time.time() - silence))


def _note_for_new_shards(connection: Connection, shard_count: int, heard_until: str) -> None:
    """By the time that they connect, the latest turn may be one that an earlier shard has answered since."""
    for shard_id in range(shard_count):
        if not markers.get(connection, _marker(shard_id)):
            markers.put(connection, _marker(shard_id), heard_until)


def _marker(shard_id: int) -> str:
    return f"heard-until:{shard_id}"
