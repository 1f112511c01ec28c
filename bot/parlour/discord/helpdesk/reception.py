"""Decides what a message at a help desk means: a new post, a follow-up, or talk among people."""

import asyncio
import logging
import re
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

import discord

from parlour.conversations.question import Question
from parlour.discord import permissions
from parlour.discord.answers.desk_buttons import is_hand_over
from parlour.discord.answers.render import has_button
from parlour.discord.callers import caller_of_message
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS, describe
from parlour.discord.reading import is_blank, read_question
from parlour.errors import RefusedError
from parlour.helpdesk.desks import is_staff
from parlour.helpdesk.small_talk import is_small_talk
from parlour.i18n import _
from parlour.messages import paragraphs
from parlour.policy.caller import Caller
from parlour.storage import conversations
from parlour.storage.helpdesk.help_posts import Post

HAS_THREAD = 160004
QUESTION_MARK = re.compile("[?\N{FULLWIDTH QUESTION MARK}\N{ARABIC QUESTION MARK}]")

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class DeskMessage:
    """What a desk makes of a message."""

    is_for_bot: bool
    post: Post | None = None
    title: str = ""
    """Of a forum post, if this is its first message."""
    is_outside_thread: bool = False
    """Whether it is in a text channel, and is answered in the thread that starts from it."""

    def complete(self, question: Question, *, can_read: bool) -> Question:
        """A title is often the whole question, and Discord shows it even to a bot that cannot read messages."""
        if not self.title:
            return question
        if is_blank(question) and not can_read:
            reason = _("this post's text and files. Discord shows me only its title, unless a message mentions me.")
            question = replace(question, left_out=(reason,))
        return replace(question, text=paragraphs(self.title, question.text))


NOT_FOR_BOT = DeskMessage(is_for_bot=False)


class Reception:
    """Receives every message of a server before the chat does."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def receive(
        self, message: discord.Message, summons: list[str], *, addressed: bool, is_edit: bool
    ) -> DeskMessage | None:
        """None if it is no desk's business. A question in a text channel gets its thread as `message.channel`."""
        if not message.guild:
            return None
        desks = await self._client.app.desks.of_server(message.guild.id)
        channel = message.channel
        if isinstance(channel, discord.TextChannel) and channel.id in desks:
            if is_edit:
                return await self._edited_in_channel(message, channel, addressed)
            return await self._in_channel(message, channel, summons, addressed)
        is_archived = isinstance(channel, discord.PartialMessageable)  # such a thread is not in the cache
        if desks and (is_archived or getattr(channel, "parent_id", None) in desks):
            # A second message must not overtake the first, which makes the thread a post.
            async with self._locks.setdefault(channel.id, asyncio.Lock()):
                return await self._in_thread(message, addressed and _is_mention(message, summons), is_edit)
        return None

    async def hand_over_unanswered(self, caller: Caller, post: Post) -> None:
        app = self._client.app
        if await app.desks.hand_over_unanswered(caller, post):
            app.platform.announce_hand_over(post.id)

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
        return await desks.add(replace(_new_post(thread, thread.owner_id), has_others=message.id != thread.id))

    async def _in_channel(
        self, message: discord.Message, channel: discord.TextChannel, summons: list[str], addressed: bool
    ) -> DeskMessage | None:
        app = self._client.app
        if message.type is discord.MessageType.reply and not addressed:
            return NOT_FOR_BOT
        caller = caller_of_message(self._client, message)
        if not await app.desks.admits(caller):
            return None
        question = read_question(message, summons)
        if is_blank(question):  # the chat says why: it was hidden from the bot, or it was a bare mention
            return DeskMessage(is_for_bot=True)
        if not addressed and (is_small_talk(question) or _speaks_to_a_person(message)):
            return NOT_FOR_BOT
        desk = (await app.desks.of_server(channel.guild.id)).get(channel.id)
        if not addressed and is_staff(caller, desk) and not QUESTION_MARK.search(question.text):
            return NOT_FOR_BOT  # an announcement, or an answer to someone
        if permissions.missing(channel.permissions_for(channel.guild.me), *permissions.TO_OPEN_THREADS):
            return None
        try:
            app.access.count_message(caller.id)  # while its thread is made, so that a burst cannot open too many
        except RefusedError:
            return DeskMessage(is_for_bot=True)  # the chat meets the same limit, and says so
        try:
            thread = await _thread_for(message, conversations.title_from(question.text) or _("Question"))
            async with self._locks.setdefault(thread.id, asyncio.Lock()):
                post = await app.desks.add(_new_post(thread, caller.id))
        except FAULTS as error:
            log.warning("A question in channel %s got no thread: %s", channel.id, describe(error))
            return DeskMessage(is_for_bot=True)
        finally:
            app.access.uncount_message(caller.id)
        message.channel = thread
        return DeskMessage(is_for_bot=True, post=post, is_outside_thread=True)

    async def _edited_in_channel(
        self, message: discord.Message, channel: discord.TextChannel, addressed: bool
    ) -> DeskMessage | None:
        post = await self._client.app.desks.post(message.id)
        if not post:
            return None
        thread = channel.get_thread(post.id)
        if not thread or (post.is_quiet and not addressed):
            return NOT_FOR_BOT
        message.channel = thread
        return DeskMessage(is_for_bot=True, post=post, is_outside_thread=True)


def _is_mention(message: discord.Message, summons: list[str]) -> bool:
    """For a message that addresses the bot. Staff reply to its notes, or with the ping off, to speak to the poster."""
    replied_to = message.reference and message.reference.resolved
    if not isinstance(replied_to, discord.Message) or any(mention in message.content for mention in summons):
        return True
    if is_hand_over(replied_to) or has_button(replied_to, "desk.add"):
        return False
    return replied_to.author in message.mentions or bool(replied_to.webhook_id)  # a character cannot be pinged


def _speaks_to_a_person(message: discord.Message) -> bool:
    return any(message.content.startswith((person.mention, f"<@!{person.id}>")) for person in message.mentions)


def _new_post(thread: discord.Thread, poster_id: int) -> Post:
    created_at = discord.utils.snowflake_time(thread.id).timestamp()
    return Post(thread.id, thread.guild.id, thread.parent_id, poster_id, created_at)


async def _thread_for(message: discord.Message, name: str) -> discord.Thread:
    """Discord may deliver a message twice, and a request that seemed to fail may have worked."""
    try:
        return await message.create_thread(name=name)
    except discord.HTTPException as error:
        if error.code != HAS_THREAD:
            raise
    return await message.fetch_thread()
