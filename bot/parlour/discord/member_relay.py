"""Has members looked up by the process that holds their server.

Every DM comes to shard 0, but the gateway names a server's members only on that server's own shard.
"""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress

from cachetools import TTLCache

from parlour.background import Tasks
from parlour.discord.member_lookup import PAUSE_SECONDS, REMEMBERED, MemberLookup, UnansweredError
from parlour.errors import StorageError
from parlour.storage import Database
from parlour.storage.db.broadcast import Broadcast, Message

PATIENCE_SECONDS = 4  # more than the other process waits for the gateway


class MemberRelay:
    """Asks the other processes, and answers them. An answer serves one question, so none is ever out of date."""

    def __init__(self, database: Database, lookup: MemberLookup) -> None:
        self._broadcast = Broadcast(database, "parlour_members")
        self._lookup = lookup
        self._waiting: dict[str, asyncio.Future[Message]] = {}
        self._silent_servers: TTLCache[int, bool] = TTLCache(REMEMBERED, PAUSE_SECONDS)

    async def roles(self, guild_id: int, user_id: int) -> list[int] | None:
        """None for someone who is not in the server."""
        if not self._broadcast.is_listening or guild_id in self._silent_servers:
            raise UnansweredError
        ticket = secrets.token_hex(8)
        self._waiting[ticket] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._broadcast.send({"question": ticket, "guild_id": guild_id, "user_id": user_id})
                answer = await self._waiting[ticket]
        except (TimeoutError, StorageError):
            self._silent_servers[guild_id] = True
            raise UnansweredError from None
        finally:
            del self._waiting[ticket]
        if "role_ids" not in answer:
            raise UnansweredError
        role_ids: list[int] | None = answer["role_ids"]
        return role_ids

    async def serve(self, holds: Callable[[int], bool], tasks: Tasks) -> None:
        """Runs until it is cancelled. `holds` says whether a server is on this process."""

        def receive(message: Message) -> None:
            if "question" in message and holds(message["guild_id"]):
                tasks.start(self._answer(message))
            elif (waiting := self._waiting.get(message.get("answer", ""))) and not waiting.done():
                waiting.set_result(message)

        await self._broadcast.listen(receive)

    async def _answer(self, question: Message) -> None:
        answer = {"answer": question["question"]}
        with suppress(UnansweredError):
            answer["role_ids"] = await self._lookup.roles(question["guild_id"], question["user_id"])
        await self._broadcast.send(answer)
