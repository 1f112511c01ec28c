"""Prepares members' messages for `recall` in the background, so that a search seldom has to."""

from parlour.background import Tasks
from parlour.memory.recall import Recall
from parlour.storage import Database, conversations
from parlour.storage.memory import memory_settings


class Upkeep:
    """A queue of members. They take turns, so that a long history holds up nobody else's."""

    def __init__(self, recall: Recall, database: Database) -> None:
        self._recall = recall
        self._database = database
        self._tasks = Tasks()
        self._waiting: dict[str, None] = {}
        self._is_working = False

    def catch_up(self, user_id: str) -> None:
        self._waiting[user_id] = None
        if not self._is_working:
            self._is_working = True
            self._tasks.start(self._serve_waiting())

    async def _serve_waiting(self) -> None:
        try:
            while self._waiting:
                user_id = next(iter(self._waiting))
                del self._waiting[user_id]
                settings = await self._database.read(memory_settings.get, user_id)
                if not settings.is_off and await self._recall.prepare_some(conversations.user(user_id)):
                    self._waiting[user_id] = None
        finally:
            self._is_working = False

    async def close(self) -> None:
        await self._tasks.cancel()
