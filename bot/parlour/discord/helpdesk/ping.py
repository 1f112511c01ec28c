"""Tells a post that it is handed over, and pings the staff role: once, whatever fails in between."""

import asyncio
import logging
import time
from contextlib import suppress
from weakref import WeakValueDictionary

import discord

from parlour import i18n
from parlour.discord.answers.desk_buttons import is_hand_over, solved_button
from parlour.discord.answers.render import buttons
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS, describe, is_rate_limit, is_refusal
from parlour.discord.ui.responder import NO_MENTIONS, view
from parlour.i18n import N_, _
from parlour.storage.helpdesk.help_posts import HandOver, Post

RETRY_SECONDS = (1, 10, 60)
SETTLE_SECONDS = 5  # in which another attempt may still be on its way
SEARCHED_MESSAGES = 100

REASONS: dict[str | None, str] = {
    HandOver.ASKED: N_("A person's help was asked for here."),
    HandOver.AGENT: N_("This post needs a person."),
    HandOver.BUDGET: N_("Today's budget does not allow an answer, so this post needs a person."),
    HandOver.FAULT: N_("I could not answer, so this post needs a person."),
}

log = logging.getLogger(__name__)


class Pinger:
    """Sends the one message of Parlour's that may ping a role.

    The database picks one sender among processes. An attempt that was cut off may have arrived, so the next one
    first looks for its message. Discord also drops a repeat of the same nonce for a few minutes.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def announce(self, post_id: int) -> bool:
        """Whether the post has been told, now or before. If Discord is failing, it goes on trying in the background."""
        try:
            return await self._attempt(post_id)
        except FAULTS as error:
            log.warning("The hand-over of post %s could not be sent: %s", post_id, describe(error))
            if is_rate_limit(error) or not is_refusal(error):
                self._client.app.tasks.start(self._keep_trying(post_id))
            return False

    async def _keep_trying(self, post_id: int) -> None:
        for seconds in RETRY_SECONDS:
            await asyncio.sleep(seconds)
            with suppress(*FAULTS):
                await self._attempt(post_id)
                return

    async def _attempt(self, post_id: int) -> bool:
        app = self._client.app
        async with self._locks.setdefault(post_id, asyncio.Lock()):
            post = await self._settled(post_id)
            desk = await app.desks.desk_of(post) if post else None
            if not (post and desk):
                return False
            if not await app.desks.claim_ping(post):
                return True
            if not (post.ping_tried_at and await self._has_arrived(post)):
                await self._send(post, desk.staff_role)
            await app.desks.note_ping(post)
            return True

    async def _settled(self, post_id: int) -> Post | None:
        desks = self._client.app.desks
        post = await desks.post(post_id)
        if not (post and post.ping_tried_at) or post.was_pinged:
            return post
        await asyncio.sleep(min(SETTLE_SECONDS, post.ping_tried_at + SETTLE_SECONDS - time.time()))
        return await desks.post(post_id)

    async def _has_arrived(self, post: Post) -> bool:
        async for message in self._client.get_partial_messageable(post.id).history(limit=SEARCHED_MESSAGES):
            if is_hand_over(message):
                return True
        return False

    async def _send(self, post: Post, role_id: int | None) -> None:
        guild = self._client.get_guild(post.guild_id)
        if not guild:
            return
        i18n.locale.set(guild.preferred_locale.value)
        text = _(REASONS[post.hand_over]) + "\n-# " + _("From now on I speak here only when I am mentioned.")
        mentions = NO_MENTIONS
        if role := guild.get_role(role_id or 0):
            text = f"{role.mention} {text}"
            mentions = discord.AllowedMentions(everyone=False, users=False, roles=[role], replied_user=False)
        await self._client.get_partial_messageable(post.id).send(
            text, view=view(*buttons([solved_button()])), allowed_mentions=mentions, nonce=f"desk{post.id}"
        )
        if not role:
            told = self._client.platform.tell_admins(guild.id, lambda: _("{post} needs a person.", post=post.url))
            self._client.app.tasks.start(told)
