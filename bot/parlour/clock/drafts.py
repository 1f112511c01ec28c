"""Reads the time of a new reminder or schedule, and keeps it while its member is asked what they meant."""

import asyncio
import time
from dataclasses import asdict, dataclass, field, replace

from parlour.clock.times import Readings, read_time
from parlour.clock.timetable import When
from parlour.errors import InputError, NotFoundError
from parlour.i18n import _
from parlour.policy import time_zones
from parlour.storage import Database
from parlour.storage.clock import alarm_drafts
from parlour.storage.clock.alarms import Alarm

WORKERS = 2  # each is a process, and reads a time in milliseconds once it has started


@dataclass(frozen=True, slots=True)
class Draft:
    """An alarm whose time is not settled."""

    alarm: Alarm
    typed: str
    options: list[When] = field(default_factory=list)

    def choose(self, index: int) -> When:
        when = self.options[index]
        now = time.time()
        if when.at > now:
            return when
        if when.series:
            return replace(when, at=when.series.following(when.at, now))
        raise InputError(_("That time has already passed."))


class Drafts:
    """They are stored, so that a question's buttons still work after a restart."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._workers = asyncio.Semaphore(WORKERS)

    async def read_time(self, user_id: int, typed: str) -> Readings:
        """In the member's time zone. Raises NeedsTimeZoneError if that matters and they have none."""
        now = time.time()
        zone = await time_zones.of_member(self._database, user_id)
        async with self._workers:
            return await read_time(typed, zone, now)

    async def keep(self, draft: Draft) -> int:
        return await self._database.write(alarm_drafts.add, draft.alarm.user_id, asdict(draft))

    async def take(self, user_id: int, draft_id: int) -> Draft:
        data = await self._database.write(alarm_drafts.take, user_id, draft_id)
        if data is None:
            raise NotFoundError(_("That button is out of date. Run the command again."))
        return Draft(Alarm(**data["alarm"]), data["typed"], [When.from_json(each) for each in data["options"]])

    async def take_with_zone(self, user_id: int, draft_id: int, typed_zone: str) -> Draft:
        """Sets the member's time zone first, so that the draft outlasts a mistyped one."""
        await time_zones.set_for_member(self._database, user_id, typed_zone)
        return await self.take(user_id, draft_id)
