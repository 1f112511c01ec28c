"""What the bot does by itself every hour: it deletes what is too old."""

import logging
import time
from functools import partial

from parlour.background import log_failure
from parlour.config import Config
from parlour.policy.budget_notices import WARNED
from parlour.policy.budgets import DAY_SECONDS, today
from parlour.policy.servers import Servers, Settings
from parlour.privacy.deleter import Deleter
from parlour.privacy.overwriter import Overwriter
from parlour.storage import Connection, Database, ledger, markers
from parlour.storage.memory import member_notes
from parlour.storage.privacy import deletion

HOUR_SECONDS = 3600
REMOVED_SERVER_DAYS = 30

log = logging.getLogger(__name__)


class Retention:
    """Deletes what is too old, and finishes deletions that were cut off."""

    def __init__(
        self, config: Config, database: Database, deleter: Deleter, overwriter: Overwriter, servers: Servers
    ) -> None:
        self._config = config
        self._database = database
        self._deleter = deleter
        self._overwriter = overwriter
        self._servers = servers

    async def run(self) -> None:
        """One chore's failure does not hold up the others."""
        chores = (
            self._tidy_ledger,
            self._delete_expired,
            self._apply_retention,
            self._delete_removed_servers,
            self._finish_deletions,
        )
        for chore in chores:
            try:
                await chore()
            except Exception as error:
                log_failure("Retention", error)

    async def _tidy_ledger(self) -> None:
        await self._database.write(ledger.release, made_before=time.time() - HOUR_SECONDS)
        await self._database.write(ledger.prune, today() - 1)  # a call from before midnight may be still to settle
        await self._database.write(markers.remove_outdated, WARNED, str(today()))

    async def _delete_expired(self) -> None:
        await deletion.delete_expired(self._database)

    async def _apply_retention(self) -> None:
        if days := self._config.file.privacy.retention_days:
            await self._expire(days)
        for guild_id, days in (await self._database.read(_retention_by_server)).items():
            await self._expire(days, guild_id)

    async def _expire(self, days: int, guild_id: int | None = None) -> None:
        since = time.time() - days * DAY_SECONDS
        await self._database.write(member_notes.delete_unchanged, since, guild_id)
        idle = partial(deletion.idle, since=since, guild_id=guild_id)
        if count := await self._deleter.delete_conversations(idle):
            log.info("Conversations deleted by the retention of %s: %d", guild_id or "config.json", count)

    async def _delete_removed_servers(self) -> None:
        before = time.time() - REMOVED_SERVER_DAYS * DAY_SECONDS
        for guild_id in await self._database.read(deletion.removed_servers, before):
            if guild_id in await self._database.read(_retention_by_server):
                await self._expire(0, guild_id)  # with its settings gone, they would be kept for ever
            await deletion.delete_server(self._database, guild_id)
            self._servers.forget(guild_id)
            log.info("The data of server %s was deleted, %d days after the bot left it.", guild_id, REMOVED_SERVER_DAYS)

    async def _finish_deletions(self) -> None:
        await deletion.delete_abandoned(self._database)
        await self._overwriter.run()


def _retention_by_server(connection: Connection) -> dict[int, int]:
    stored = deletion.all_settings(connection)
    days = {guild_id: Settings.model_validate(each).retention_days for guild_id, each in stored.items()}
    return {guild_id: count for guild_id, count in days.items() if count}
