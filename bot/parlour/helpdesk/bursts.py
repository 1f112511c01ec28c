"""Finds the post that a message in a desk's text channel belongs to. One question often comes as several messages."""

from cachetools import TTLCache

from parlour.policy.caller import Caller
from parlour.storage import Database, messages
from parlour.storage.helpdesk import help_posts
from parlour.storage.helpdesk.help_posts import Post
from parlour.storage.messages import Status

PAUSE_SECONDS = 120  # the longest between two messages of one question
REMEMBERED = 10_000
REMEMBERED_SECONDS = 3600


class Bursts:
    """Times are those of the messages, so that missed ones are grouped as they would have been live."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # The database knows a message only once its turn begins, and never one that is left to people.
        self._post_ids: TTLCache[int, int] = TTLCache(REMEMBERED, REMEMBERED_SECONDS)
        self._last_sent_at: TTLCache[int, float] = TTLCache(REMEMBERED, REMEMBERED_SECONDS)

    def note(self, post: Post, message_id: int, sent_at: float) -> None:
        """The message has opened or joined the post."""
        self._post_ids[message_id] = post.id
        self._last_sent_at[post.id] = sent_at

    async def post_of(self, message_id: int) -> Post | None:
        """The post that this message has opened or joined."""
        if post_id := self._post_ids.get(message_id):
            return await self._database.read(help_posts.get, post_id)
        return await self._database.read(help_posts.of_message, message_id)

    async def replied_to(self, caller: Caller, message_id: int) -> Post | None:
        """The caller's open post that this message is part of, however old."""
        post = await self.post_of(message_id)
        if post and post.poster_id == caller.id and await self._is_open(post):
            return post
        return None

    async def under_way(self, caller: Caller, sent_at: float) -> Post | None:
        """The caller's open post, if they had only just written to it."""
        post = await self._database.read(help_posts.latest_of_poster, caller.channel_id, caller.id, sent_at)
        if not post:
            return None
        pause = sent_at - self._last_sent_at.get(post.id, post.created_at)
        if pause <= PAUSE_SECONDS and await self._is_open(post):
            return post
        return None

    async def _is_open(self, post: Post) -> bool:
        """Without its first message, the channel no longer shows the way to its thread."""
        if post.solved_by:
            return False
        first = await self._database.read(messages.by_event, post.id)
        return not (first and first.status == Status.DELETED)
