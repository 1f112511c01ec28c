"""What the bot does by itself every hour: retention, and clearing away what has had its time."""

import asyncio
import logging
import time
from functools import partial

from parlour.app.service import Service
from parlour.background import log_failure
from parlour.policy.budgets import DAY_SECONDS, WARNED, today
from parlour.policy.servers import Settings
from parlour.storage import Connection, conversations, erasure, ledger, markers

HOUR_SECONDS = 3600
REMOVED_SERVER_DAYS = 30
MEMBER_USAGE_DAYS = 90

log = logging.getLogger(__name__)


class Retention:
    def __init__(self, service: Service) -> None:
        self._service, self._database, self._eraser = service, service.database, service.eraser

    async def run_hourly(self) -> None:
        while True:
            await self.run()
            await asyncio.sleep(HOUR_SECONDS)

    async def run(self) -> None:
        """One chore's failure does not hold up the others."""
        for chore in (self._tidy_ledger, self._apply_retention, self._forget_removed_servers, self._finish_deletions):
            try:
                await chore()
            except Exception as error:
                log_failure("Retention", error)

    async def _tidy_ledger(self) -> None:
        await self._database.write(ledger.release, made_before=time.time() - HOUR_SECONDS)
        await self._database.write(ledger.prune, today() - 1)  # a call from before midnight may be still to settle
        await self._database.write(markers.remove_outdated, WARNED, str(today()))
        await erasure.forget_members_usage(self._database, today() - MEMBER_USAGE_DAYS)

    async def _apply_retention(self) -> None:
        if days := self._service.config.file.privacy.retention_days:
            await self._expire(days)
        for guild_id, days in (await self._database.read(_retention_by_server)).items():
            await self._expire(days, guild_id)

    async def _expire(self, days: int, guild_id: int | None = None) -> None:
        idle = partial(erasure.idle, since=time.time() - days * DAY_SECONDS, guild_id=guild_id)
        if not await self._database.read(idle):
            return
        deleted, prefix = await self._eraser.delete(idle), conversations.user("")
        for owner in {conversation.owner for conversation in deleted if conversation.owner.startswith(prefix)}:
            self._service.runtime.user_files.changed(owner.removeprefix(prefix))
        log.info("Conversations deleted by the retention of %s: %d", guild_id or "config.json", len(deleted))

    async def _forget_removed_servers(self) -> None:
        before = time.time() - REMOVED_SERVER_DAYS * DAY_SECONDS
        for guild_id in await self._database.read(erasure.removed_servers, before):
            if guild_id in await self._database.read(_retention_by_server):
                await self._expire(0, guild_id)  # with its settings gone, they would be kept for ever
            await self._eraser.delete_server(guild_id)
            self._service.servers.forget(guild_id)
            log.info("Server %s was forgotten, %d days after the bot left it.", guild_id, REMOVED_SERVER_DAYS)

    async def _finish_deletions(self) -> None:
        await self._eraser.delete_owned(erasure.DISCARDED)
        is_first_today = await self._database.write(markers.put, "housekeeping", str(today()))
        await self._eraser.scrub(thorough=is_first_today)


def _retention_by_server(connection: Connection) -> dict[int, int]:
    stored = erasure.all_settings(connection).items()
    return {guild_id: days for guild_id, each in stored if (days := Settings.model_validate(each).retention_days)}
