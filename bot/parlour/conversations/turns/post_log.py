"""Remembers which Discord messages show which answer, so that a reply, a Retry or a restart can find them."""

from collections.abc import Callable, Sequence

from parlour.background import Tasks
from parlour.conversations.turns.running import RunningTurns
from parlour.storage import Connection, Database, turns


class PostLog:
    """The posts of each answer. Nobody waits for its writes."""

    def __init__(self, database: Database, tasks: Tasks, running: RunningTurns) -> None:
        self._database = database
        self._tasks = tasks
        self._running = running

    def add(self, question_id: int, *post_ids: int, webhook_id: int | None = None) -> None:
        self._write(lambda connection: turns.add_posts(connection, question_id, post_ids, webhook_id))

    def remove(self, post_id: int) -> None:
        self._write(lambda connection: turns.remove_post(connection, post_id))

    def close(self, question_id: int) -> None:
        """The answer is shown, so the next start has nothing to repair."""
        self._write(lambda connection: turns.close(connection, question_id))

    def _write(self, change: Callable[[Connection], None]) -> None:
        if self._running.is_crowded:
            self._tasks.watch(self._database.write_with_next(change))
        else:
            self._tasks.watch(self._database.write_patiently(change))

    async def senders(self, post_ids: Sequence[int]) -> dict[int, int | None]:
        """The webhook that sent each post, or None if the bot itself did."""
        return await self._database.read(turns.senders, post_ids)
