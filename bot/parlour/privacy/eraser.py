"""Deletes conversations and members, and then clears what they left in the database's files."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from parlour.errors import StorageError
from parlour.storage import Connection, Database, conversations, deletion, markers
from parlour.storage.conversations import Conversation
from parlour.storage.db import scrubbing
from parlour.storage.search import message_index
from parlour.storage.user_files.mirror import UserFiles

DUE = "scrub-due"
"""The note that stands from a deletion until the files are clean of it. Each deletion gives it a new value."""

SMALL_BYTES = 16 << 20  # a database that is rewritten too quickly for anyone to notice
REST_FACTOR = 10  # after a rewrite, writes are left in peace for this many times as long
LOG_ATTEMPTS = 60
LOG_RETRY_SECONDS = 0.5

Find = Callable[[Connection], list[Conversation]]


class Eraser:
    """Each deletion is to be followed by `scrub`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._rewriting = asyncio.Lock()
        self._rested_at = 0.0

    async def delete(self, find: Find) -> list[Conversation]:
        """Deletes what `find` returns, again and again until it returns nothing."""

        def discard(connection: Connection) -> list[Conversation]:
            if found := find(connection):
                deletion.hide(connection, [conversation.id for conversation in found])
            return found

        deleted: list[Conversation] = []
        while found := await self._database.write(discard):
            await deletion.delete_conversations(self._database, [conversation.id for conversation in found])
            deleted += found
        return deleted

    async def delete_owned(self, owner: str) -> list[Conversation]:
        return await self.delete(lambda connection: conversations.page(connection, owner, limit=deletion.CONVERSATIONS))

    async def delete_member(self, user_id: int, user_files: UserFiles) -> int:
        """All but their budgets. Returns how many conversations they had."""
        with suppress(StorageError):  # a file that has not been taken in yet could come back; a corrupt one cannot
            await user_files.adopt(str(user_id))
        await deletion.delete_waiting_questions(self._database, user_id)
        deleted = await self.delete_owned(conversations.user(user_id))
        await deletion.delete_member(self._database, user_id)
        await user_files.remove(str(user_id))
        return len(deleted)

    async def delete_server(self, guild_id: int) -> None:
        await deletion.delete_server(self._database, guild_id)

    async def scrub(self, *, thorough: bool = False) -> None:
        """No write goes through during a rewrite, so a large database is rewritten only when `thorough`."""
        database = self._database
        if not await database.read(markers.get, DUE):
            return
        due = await database.write(_purge)
        if not database.path:  # PostgreSQL's files are out of a client's reach
            await database.write(_settle, due)
            return
        await self._empty_log()
        if thorough or await database.read(scrubbing.size) <= SMALL_BYTES:
            await self._rewrite()

    async def _rewrite(self) -> None:
        """One rewrite serves all the deletions that came before it."""
        database = self._database
        async with self._rewriting:
            if not await database.read(markers.get, DUE):
                return
            await asyncio.sleep(self._rested_at - time.monotonic())
            due, started = await database.write(_purge), time.monotonic()
            await database.maintain(scrubbing.rewrite)
            self._rested_at = time.monotonic() + (time.monotonic() - started) * REST_FACTOR
            await self._empty_log()
            await database.write(_settle, due)

    async def _empty_log(self) -> None:
        for _attempt in range(LOG_ATTEMPTS):
            if await self._database.maintain(scrubbing.empty_log):
                return
            await asyncio.sleep(LOG_RETRY_SECONDS)
        raise StorageError(
            f"Another program is reading {self._database.name}, so deleted text is still in its write-ahead log. "
            "Close that program. The bot tries again every hour."
        )


def _purge(connection: Connection) -> str | None:
    """Returns the latest deletion that this covers."""
    message_index.purge(connection)
    return markers.get(connection, DUE)


def _settle(connection: Connection, due: str | None) -> None:
    if markers.get(connection, DUE) == due:
        markers.remove(connection, DUE)
