"""Looks after the database while the bot runs."""

import asyncio
import logging
import time
from collections.abc import Callable

from cachetools import TTLCache

from parlour.app.app import App
from parlour.storage import markers
from parlour.storage.db import schema
from parlour.storage.db.faults import UnavailableError, about
from parlour.storage.db.location import BUSY_SECONDS
from parlour.storage.db.locks import Claim

CHECK_SECONDS = 5
QUIET_SECONDS = 3600  # before the operator is told of the same fault again

log = logging.getLogger(__name__)


async def watch_database(app: App, claim: Claim, on_return: Callable[[float], None]) -> None:
    """Reports faults that can pass. Raises one that cannot: the database is no longer this bot's to write.

    When a fault has passed, `on_return` gets the earliest time at which it may have begun.
    """
    database = app.database
    told: TTLCache[str, bool] = TTLCache(100, QUIET_SECONDS)
    sound_at = time.time()
    while True:
        if not database.fault:
            sound_at = time.time()
        await asyncio.sleep(CHECK_SECONDS)
        if (fault := database.fault) and fault not in told:
            told[fault] = True
            app.tasks.start(app.platform.tell_operator(f"{database.name}: {fault}"))
        try:
            await asyncio.to_thread(claim.confirm)
            with about(database.name):
                await database.read(schema.readable_revision)
            if fault:
                await database.write(markers.put, "probe", str(time.time()))
                database.fault = ""
                log.info("The database can be written again.")
                on_return(sound_at - BUSY_SECONDS)  # a fault shows only once a wait has run out
        except UnavailableError as error:
            database.fault = database.fault or str(error)
