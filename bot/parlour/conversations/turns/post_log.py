"""Remembers which Discord messages show which answer, so that a reply or a Retry can find them."""

from parlour.background import Tasks
from parlour.storage import Database, turns


class PostLog:
    """Nobody waits for its writes."""

    def __init__(self, database: Database, tasks: Tasks) -> None:
        self._database = database
        self._tasks = tasks

    def add(self, question_id: int, *post_ids: int) -> None:
        self._tasks.watch(self._database.write_patiently(turns.add_posts, question_id, post_ids))

    def remove(self, post_id: int) -> None:
        self._tasks.watch(self._database.write_patiently(turns.remove_post, post_id))
