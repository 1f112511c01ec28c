"""Remembers which Discord messages show which answer, so that a reply or a Retry can find them."""

from collections.abc import Sequence

from parlour.background import Tasks
from parlour.storage import Database, turns


class PostLog:
    """The posts of each answer. Nobody waits for its writes."""

    def __init__(self, database: Database, tasks: Tasks) -> None:
        self._database = database
        self._tasks = tasks

    def add(self, question_id: int, *post_ids: int, webhook_id: int | None = None) -> None:
        self._tasks.watch(self._database.write_patiently(turns.add_posts, question_id, post_ids, webhook_id))

    def remove(self, post_id: int) -> None:
        self._tasks.watch(self._database.write_patiently(turns.remove_post, post_id))

    async def senders(self, post_ids: Sequence[int]) -> dict[int, int | None]:
        """The webhook that sent each post, or None if the bot itself did."""
        return await self._database.read(turns.senders, post_ids)
