"""Short messages to every process that shares a PostgreSQL database. They are not stored."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

import orjson
from sqlalchemy import Connection, func, select

from parlour.storage.db.database import Database
from parlour.storage.db.location import BUSY_SECONDS, CLIENT_KEEPALIVE

RECONNECT_SECONDS = 5

Message = dict[str, Any]

log = logging.getLogger(__name__)


class Broadcast:
    """One topic. A message reaches the processes that are listening at that moment, the sender too."""

    def __init__(self, database: Database, topic: str) -> None:
        self._database = database
        self._topic = topic
        self.is_listening = False

    async def send(self, message: Message) -> None:
        """As JSON, it must be shorter than 8,000 bytes."""
        await self._database.write(_notify, self._topic, orjson.dumps(message).decode())

    async def listen(self, receive: Callable[[Message], None]) -> None:
        """Runs until it is cancelled, and outlasts a restart of the database server."""
        import psycopg  # it is an extra

        options = self._database.engine.dialect.create_connect_args(self._database.url)[1]
        options = {**options, **CLIENT_KEEPALIVE, "connect_timeout": BUSY_SECONDS, "autocommit": True}
        while True:
            try:
                async with await psycopg.AsyncConnection.connect(**options) as connection:
                    await connection.execute(f"LISTEN {self._topic}")
                    self.is_listening = True
                    async for notice in connection.notifies():
                        receive(orjson.loads(notice.payload))
            except psycopg.Error as error:
                log.debug("Listening for %s failed: %s", self._topic, type(error).__name__)
            finally:
                self.is_listening = False
            await asyncio.sleep(RECONNECT_SECONDS)


def _notify(connection: Connection, topic: str, payload: str) -> None:
    connection.execute(select(func.pg_notify(topic, payload)))
