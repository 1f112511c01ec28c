"""Decides what a message at a help desk means: a new post, a follow-up, or talk among people."""

import asyncio
from dataclasses import replace
from weakref import WeakValueDictionary

import discord

from parlour.discord.answers.desk_buttons import is_hand_over
from parlour.discord.answers.render import has_button
from parlour.discord.callers import caller_of_message
from parlour.discord.client import Client
from parlour.discord.helpdesk.desk_message import DeskMessage
from parlour.discord.helpdesk.text_channels import TextChannels
from parlour.discord.helpdesk.threads import new_post
from parlour.policy.caller import Caller
from parlour.storage.helpdesk.help_posts import Post


class Reception:
    """Receives every message of a server before the chat does."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._text_channels = TextChannels(client, self._thread_lock)

    async def receive(
        self, message: discord.Message, summons: list[str], *, addressed: bool, is_edit: bool
    ) -> DeskMessage | None:
        """None if it is no desk's business. A question in a text channel gets its thread as `message.channel`."""
        if not message.guild:
            return None
        desks = await self._client.app.desks.of_server(message.guild.id)
        channel = message.channel
        if isinstance(channel, discord.TextChannel) and channel.id in desks:
            return await self._text_channels.receive(message, channel, summons, addressed=addressed, is_edit=is_edit)
        is_archived = isinstance(channel, discord.PartialMessageable)  # such a thread is not in the cache
        if desks and (is_archived or getattr(channel, "parent_id", None) in desks):
            async with self._thread_lock(channel.id):
                return await self._in_thread(message, addressed and _is_mention(message, summons), is_edit)
        return None

    async def hand_over_unanswered(self, caller: Caller, post: Post) -> None:
        app = self._client.app
        if await app.desks.hand_over_unanswered(caller, post):
            app.platform.announce_hand_over(post.id)

    def _thread_lock(self, thread_id: int) -> asyncio.Lock:
        """A second message must not overtake the first, which makes the thread a post."""
        return self._locks.setdefault(thread_id, asyncio.Lock())

    async def _in_thread(self, message: discord.Message, addressed: bool, is_edit: bool) -> DeskMessage | None:
        desks = self._client.app.desks
        thread = message.channel
        is_first = message.id == thread.id
        post = await desks.post(thread.id)
        if not post and not is_edit and (is_first or addressed):
            post = await self._add_forum_post(message)
        if not (post and await desks.desk_of(post)):
            return None
        is_poster = message.author.id == post.poster_id
        if not (is_poster or is_edit):
            await desks.note_other_writer(post)
        is_for_bot = addressed or (is_poster and not post.is_quiet)
        title = thread.name if is_first and isinstance(thread, discord.Thread) else ""
        return DeskMessage(is_for_bot, post, title)

    async def _add_forum_post(self, message: discord.Message) -> Post | None:
        """A post from before the desk opened joins it at a mention. People may be talking there, so it stays quiet."""
        thread = message.channel
        if not (isinstance(thread, discord.Thread) and isinstance(thread.parent, discord.ForumChannel)):
            return None
        desks = self._client.app.desks
        if not await desks.admits(caller_of_message(self._client, message)):
            return None
        return await desks.add(replace(new_post(thread, thread.owner_id), has_others=message.id != thread.id))


def _is_mention(message: discord.Message, summons: list[str]) -> bool:
    """For a message that addresses the bot. Staff reply to its notes, or with the ping off, to speak to the poster."""
    replied_to = message.reference and message.reference.resolved
    if not isinstance(replied_to, discord.Message) or any(mention in message.content for mention in summons):
        return True
    if is_hand_over(replied_to) or has_button(replied_to, "desk.add"):
        return False
    return replied_to.author in message.mentions or bool(replied_to.webhook_id)  # a character cannot be pinged
