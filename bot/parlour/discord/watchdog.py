"""Looks after the database while the bot runs."""

import asyncio
import logging
import math
import time

from cachetools import TTLCache

from parlour.conversations.service import Service
from parlour.storage import ledger, notes, schema
from parlour.storage.claims import Claim
from parlour.storage.faults import UnavailableError, about

CHECK_SECONDS = 5
QUIET_SECONDS = 3600  # before the operator hears of the same fault again
ABANDONED_SECONDS = 3600  # no call lasts this long, so its reservation is that of a process which never came back

log = logging.getLogger(__name__)


async def watch_database(service: Service, claim: Claim) -> None:
    """Reports faults that can pass. Raises one that cannot: the database is no longer this bot's to write."""
    database, swept_at = service.database, -math.inf
    told: TTLCache[str, bool] = TTLCache(100, QUIET_SECONDS)
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        if (fault := database.fault) and fault not in told:
            told[fault] = True
            service.tasks.start(service.platform.tell_operator(f"{database.name}: {fault}"))
        try:
            await asyncio.to_thread(claim.confirm)
            with about(database.name):
                await database.read(schema.readable_revision)
            if fault:
                await database.write(notes.put, "probe", str(time.time()))
                database.fault = ""
                log.info("The database can be written again.")
            if time.monotonic() - swept_at > ABANDONED_SECONDS / 4:
                await database.write(ledger.release, made_before=time.time() - ABANDONED_SECONDS)
                swept_at = time.monotonic()
        except UnavailableError as error:
            database.fault = database.fault or str(error)
