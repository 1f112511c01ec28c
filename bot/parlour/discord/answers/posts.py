"""Brings an answer's Discord messages in line with what they should show, one paced request at a time."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from parlour.conversations.turns.record import PostLog
from parlour.discord.answers.outlets import Outlet
from parlour.discord.answers.pacer import Pacer, Ticket
from parlour.discord.answers.render import Part
from parlour.discord.faults import FAULTS, describe, is_rate_limit, is_refusal
from parlour.i18n import _

log = logging.getLogger(__name__)

RETRY_SECONDS = (0.5, 2, 5)
# Most answers are short, so the first edits come quickly. Later ones spread evenly over what a channel allows.
FIRST_EDITS = 4
FIRST_INTERVAL = 0.75
LATER_INTERVAL = 1.25

Newest = Callable[[], Awaitable[list[Part]]]


@dataclass
class _Post:
    id: int | None  # none until it has been sent
    shows: Part | None = None


class Posts:
    """The Discord messages of one answer."""

    def __init__(
        self, pacer: Pacer, outlet: Outlet, post_log: PostLog, question_id: int | None, ids: Sequence[int]
    ) -> None:
        """A scheduled post has no question."""
        self._pacer = pacer
        self._outlet = outlet
        self._post_log = post_log
        self._question_id = question_id
        self._posts = [_Post(post_id) for post_id in ids]
        self._ticket: Ticket | None = None
        self._editing: _Post | None = None
        self._replaced: list[int] = []
        self._writes = 0
        self._next_edit_at = 0.0
        self._is_hurried = False

    @property
    def senders(self) -> dict[int, int | None]:
        """The messages that it has in Discord, each with the webhook that sent it."""
        post_ids = [*self._replaced, *(post.id for post in self._posts if post.id)]
        return dict.fromkeys(post_ids, self._outlet.webhook_id)

    def hurry(self) -> None:
        """What is waiting to be shown, or is the next to be, can wait no longer."""
        self._is_hurried = True
        if self._ticket:
            self._ticket.hurry()

    async def step(self, parts: list[Part], newest: Newest | None = None, *, is_growing: bool = False) -> bool:
        """Makes the next request that is needed, if any is.

        `newest` says what to show once the request may go. Without it, the parts are final.
        With `is_growing`, the last part is likely to have changed by then.
        """
        is_final = newest is None
        index = next((i for i, part in enumerate(parts) if i >= len(self._posts) or self._posts[i].shows != part), None)
        if index is None and is_growing and parts and len(parts) == len(self._posts):
            index = len(parts) - 1
        if index is None:
            return bool(parts) and await self._drop_surplus(len(parts))

        post = self._posts[index] if index < len(self._posts) else _Post(None)
        if not post.id and (found_id := await self._outlet.find_unconfirmed()):
            self._add(index, _Post(found_id))
            return True
        if post.id and is_final and self._only_edits_are_closed():
            self._abandon(index)
            post = _Post(None)
        elif post.id and not is_final and self._pacer.closed_for(self._outlet.route("PATCH")):
            return False
        urgent = is_final or self._is_hurried or not post.shows or index < len(parts) - 1
        route = self._outlet.route("PATCH" if post.id else "POST")
        self._ticket = self._pacer.ticket(route, urgent=urgent, not_before=0.0 if urgent else self._next_edit_at)
        async with self._ticket:
            self._ticket = None
            self._is_hurried = False
            self._writes += 1
            is_quick = self._writes <= FIRST_EDITS and not self._pacer.is_busy
            self._next_edit_at = monotonic() + (FIRST_INTERVAL if is_quick else LATER_INTERVAL)
            if newest:
                parts = await newest()
            if index < len(parts) and parts[index] != post.shows:
                await self._write(index, post, parts[index])
        return True

    def _only_edits_are_closed(self) -> bool:
        closed_for = self._pacer.closed_for
        return bool(closed_for(self._outlet.route("PATCH"))) and not closed_for(self._outlet.route("POST"))

    async def _write(self, index: int, post: _Post, part: Part) -> None:
        if post.id:
            self._editing = post
            await self._outlet.edit(post.id, part)
            post.shows = part
        else:
            self._editing = None
            post.id, is_current = await self._outlet.send(index, part)
            post.shows = part if is_current else None
            self._add(index, post)

    def _add(self, index: int, post: _Post) -> None:
        assert post.id, "it has been sent"
        self._posts[index : index + 1] = [post]
        if self._question_id:
            self._post_log.add(self._question_id, post.id, webhook_id=self._outlet.webhook_id)

    async def delete_all(self) -> None:
        while await self._drop_surplus(keep=0):
            pass

    async def _drop_surplus(self, keep: int) -> bool:
        if len(self._posts) <= keep:
            return False
        if post_id := self._posts.pop().id:
            await self._delete(post_id)
        return True

    async def _delete(self, post_id: int) -> None:
        self._outlet.start_over()
        self._post_log.remove(post_id)
        with suppress(*FAULTS):
            await self._outlet.delete(post_id)

    async def finish(self, parts: list[Part]) -> None:
        """Shows the finished answer if there is any way to, and otherwise tries to say where it is."""
        try:
            await self.insist(parts)
        except FAULTS as error:
            log.warning("An answer in channel %s could not be shown: %s", self._outlet.channel_id, describe(error))
            notice = Part(_("Discord would not show this answer. You will find it in /history."), parts[-1].controls)
            with suppress(*FAULTS):
                await self.insist([*(post.shows for post in self._posts[:-1] if post.shows), notice])

    async def insist(self, parts: list[Part]) -> None:
        """Shows them now, trying again or in new messages if it must."""
        pauses = iter(RETRY_SECONDS)
        while True:
            try:
                if not await self.step(parts):
                    break
            except FAULTS as error:
                if is_rate_limit(error) or not is_refusal(error):
                    pause = next(pauses, None)
                    if pause is None:
                        raise
                    await asyncio.sleep(pause)  # after a long 429, the pacer holds the next request back for longer
                elif self._editing and len(self._replaced) < len(parts):
                    # It was deleted, is too old to edit, or its thread is archived. A new message cures all three.
                    self._abandon(self._posts.index(self._editing))
                else:
                    raise
        while self._replaced:
            await self._delete(self._replaced.pop())

    def _abandon(self, index: int) -> None:
        """The parts after it are sent again too, or they would appear above it."""
        self._replaced += [post.id for post in self._posts[index:] if post.id]
        del self._posts[index:]
        self._outlet.start_over()
