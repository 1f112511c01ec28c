"""Starts each alarm at its time.

An alarm belongs to one shard, and only one process can hold a shard. The process that sets an alarm gives it one of
its own shards. So no process has to watch for the others' alarms, and none can start another's.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from parlour.background import Tasks, log_failure
from parlour.clock.delivery import TryLaterError
from parlour.clock.timetable import Series, When
from parlour.errors import StorageError
from parlour.policy.caller import Platform
from parlour.storage import Database
from parlour.storage.clock import alarms
from parlour.storage.clock.alarms import Alarm, Kind, Share

MAX_RUNNING = 200
LONGEST_SLEEP_SECONDS = 60  # a sleep does not notice that the machine was suspended, or that its clock was set
FIRST_RETRY_SECONDS = 1
LONGEST_RETRY_SECONDS = 300

Start = Callable[[Alarm], Awaitable[None]]


class Ticker:
    """The alarms of one kind. Only those that are running are in memory."""

    def __init__(self, database: Database, tasks: Tasks, platform: Platform, kind: Kind) -> None:
        self._database = database
        self._tasks = tasks
        self._platform = platform
        self._kind = kind
        self._running_ids: set[int] = set()
        self._changed = asyncio.Event()

    async def add(self, alarm: Alarm, when: When, limit: int) -> Alarm | None:
        """None if its owner already has `limit` of them."""
        shard_key = alarm.guild_id >> 22 if alarm.guild_id else min(self._platform.shard_ids)
        series = when.series.to_json() if when.series else None
        alarm = replace(alarm, due_at=when.at, series=series, shard_key=shard_key)
        try:
            return await self._database.write(alarms.add, self._kind, alarm, limit)
        finally:
            self._changed.set()

    async def find(self, **wanted: object) -> list[Alarm]:
        return await self._database.read(alarms.find, self._kind, **wanted)

    async def delete(self, **wanted: object) -> bool:
        return await self._database.write_patiently(alarms.delete_on_request, self._kind, **wanted)

    async def update(self, alarm: Alarm, **values: object) -> bool:
        """False if it has been deleted, or has moved on to its next time."""
        is_updated = await self._database.write_patiently(alarms.update, self._kind, alarm, **values)
        self._changed.set()
        return is_updated

    async def pause(self, alarm: Alarm, reason: str) -> bool:
        return await self.update(alarm, wake_at=None, started_at=None, paused_for=reason)

    async def advance(self, alarm: Alarm, **values: object) -> Alarm | None:
        """Moves a series on to its next time, however many it has missed, and sets `values`. Deletes any other alarm.

        Returns the alarm as it now stands. None means that it had been deleted or moved on already.
        """
        if not alarm.series:
            is_deleted = await self._database.write_patiently(alarms.delete, self._kind, id=alarm.id)
            return alarm if is_deleted else None
        due_at = Series.from_json(alarm.series).following(alarm.due_at, time.time())
        if await self.update(alarm, due_at=due_at, wake_at=due_at, started_at=None, **values):
            return replace(alarm, due_at=due_at)
        return None

    async def run(self, shard_count: int, start: Start) -> None:
        """`start` must advance or pause its alarm, or raise. What raises is tried again later."""
        while True:
            self._changed.clear()
            try:
                seconds = await self._start_due(shard_count, start)
            except StorageError:  # the watchdog reports it
                seconds = FIRST_RETRY_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(min(seconds, LONGEST_SLEEP_SECONDS)):
                    await self._changed.wait()

    async def _start_due(self, shard_count: int, start: Start) -> float:
        """Returns for how long there is nothing more to start."""
        room = MAX_RUNNING - len(self._running_ids)
        share = Share(list(self._platform.shard_ids), shard_count, list(self._running_ids))
        wake_at = await self._database.read(alarms.next_wake, self._kind, share) if room else None
        if wake_at is None:
            return LONGEST_SLEEP_SECONDS
        now = time.time()
        if wake_at > now:
            return wake_at - now
        for alarm in await self._database.write(alarms.take_due, self._kind, share, now, room):
            self._running_ids.add(alarm.id)
            self._tasks.start(self._carry_out(alarm, start))
        return 0

    async def _carry_out(self, alarm: Alarm, start: Start) -> None:
        try:
            await start(alarm)
        except Exception as error:
            if not isinstance(error, TryLaterError):
                log_failure(f"Row {alarm.id} of {self._kind.name}", error)
            now = time.time()
            seconds = min(max(now - (alarm.started_at or now), FIRST_RETRY_SECONDS), LONGEST_RETRY_SECONDS)
            await self.update(alarm, wake_at=now + seconds)
        finally:
            self._running_ids.discard(alarm.id)
            self._changed.set()
