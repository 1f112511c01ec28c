"""What the bot does by itself every hour: retention, and clearing away what has had its time."""

import logging
import time
from functools import partial

from parlour.background import log_failure
from parlour.config import Config
from parlour.policy.budgets import DAY_SECONDS, WARNED, today
from parlour.policy.servers import Servers, Settings
from parlour.privacy.eraser import Eraser
from parlour.storage import Connection, Database, conversations, deletion, failures, ledger, markers
from parlour.storage.user_files.mirror import UserFiles

HOUR_SECONDS = 3600
REMOVED_SERVER_DAYS = 30

log = logging.getLogger(__name__)


class Retention:
    """Deletes what has had its time."""

    def __init__(
        self, config: Config, database: Database, eraser: Eraser, servers: Servers, user_files: UserFiles
    ) -> None:
        self._config = config
        self._database = database
        self._eraser = eraser
        self._servers = servers
        self._user_files = user_files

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
        await self._database.write(failures.expire)
        await self._database.write(markers.remove_outdated, WARNED, str(today()))
        await deletion.delete_expired(self._database)

    async def _apply_retention(self) -> None:
        if days := self._config.file.privacy.retention_days:
            await self._expire(days)
        for guild_id, days in (await self._database.read(_retention_by_server)).items():
            await self._expire(days, guild_id)

    async def _expire(self, days: int, guild_id: int | None = None) -> None:
        idle = partial(deletion.idle, since=time.time() - days * DAY_SECONDS, guild_id=guild_id)
        if not await self._database.read(idle):
            return
        deleted, prefix = await self._eraser.delete(idle), conversations.user("")
        for owner in {conversation.owner for conversation in deleted if conversation.owner.startswith(prefix)}:
            self._user_files.changed(owner.removeprefix(prefix))
        log.info("Conversations deleted by the retention of %s: %d", guild_id or "config.json", len(deleted))

    async def _forget_removed_servers(self) -> None:
        before = time.time() - REMOVED_SERVER_DAYS * DAY_SECONDS
        for guild_id in await self._database.read(deletion.removed_servers, before):
            if guild_id in await self._database.read(_retention_by_server):
                await self._expire(0, guild_id)  # with its settings gone, they would be kept for ever
            await self._eraser.delete_server(guild_id)
            self._servers.forget(guild_id)
            log.info("Server %s was forgotten, %d days after the bot left it.", guild_id, REMOVED_SERVER_DAYS)

    async def _finish_deletions(self) -> None:
        await self._eraser.delete_owned(deletion.HIDDEN)
        is_first_today = await self._database.write(markers.put, "housekeeping", str(today()))
        await self._eraser.scrub(thorough=is_first_today)


def _retention_by_server(connection: Connection) -> dict[int, int]:
    stored = deletion.all_settings(connection).items()
    return {guild_id: days for guild_id, each in stored if (days := Settings.model_validate(each).retention_days)}
