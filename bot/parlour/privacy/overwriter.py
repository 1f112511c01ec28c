"""Overwrites what deletions have left in the database's files."""

import asyncio
import time

from parlour.storage import Connection, Database, markers
from parlour.storage.db import overwriting
from parlour.storage.markers import OVERWRITE_DUE
from parlour.storage.search import index_merging

REST_FACTOR = 10  # after a pass, the disk rests for this many times as long
MAX_REST_SECONDS = 600


class Overwriter:
    """Run it after deleting. One pass serves all the deletions that came before it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._one_at_a_time = asyncio.Lock()
        self._rested_at = 0.0

    async def run(self) -> None:
        """Returns when no leftovers of earlier deletions remain. It does nothing if nothing was deleted."""
        database = self._database
        if not await self._latest_deletion():
            return
        if not database.path:  # PostgreSQL's files are out of a client's reach
            await database.write(markers.remove, OVERWRITE_DUE)
            return
        await database.maintain(overwriting.try_to_empty_log)  # most leftovers are there, and this need not wait
        async with self._one_at_a_time:
            if not await self._latest_deletion():
                return
            await asyncio.sleep(self._rested_at - time.monotonic())
            async with overwriting.lock(database.path):
                started = time.monotonic()
                covered = await self._latest_deletion()
                await index_merging.merge_if_due(database)
                await overwriting.overwrite_leftovers(database.path)
                await database.write(_mark_done, covered)
            ended = time.monotonic()
            self._rested_at = ended + min((ended - started) * REST_FACTOR, MAX_REST_SECONDS)

    async def _latest_deletion(self) -> str | None:
        return await self._database.read(markers.get, OVERWRITE_DUE)


def _mark_done(connection: Connection, covered: str | None) -> None:
    if markers.get(connection, OVERWRITE_DUE) == covered:
        markers.remove(connection, OVERWRITE_DUE)
