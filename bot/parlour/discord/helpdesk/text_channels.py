"""Decides whether a message in a desk's text channel opens a post, joins one, or is talk among people."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from weakref import WeakValueDictionary

import discord

from parlour.conversations.question import Question
from parlour.discord import permissions
from parlour.discord.callers import caller_of_message
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS, describe
from parlour.discord.helpdesk import threads
from parlour.discord.helpdesk.desk_message import NOT_FOR_BOT, DeskMessage
from parlour.discord.reading import is_blank, read_question, replied_to_id
from parlour.errors import RefusedError
from parlour.helpdesk.bursts import Bursts
from parlour.helpdesk.desks import is_staff
from parlour.helpdesk.small_talk import QUESTION_MARK, is_small_talk
from parlour.i18n import _
from parlour.policy.caller import Caller
from parlour.storage import conversations, messages
from parlour.storage.helpdesk.help_posts import Post

EDITED_WITHIN = timedelta(hours=1)  # an edit to an older message tidies it up, and asks nothing

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Arrival:
    """A message that is not part of any post yet."""

    message: discord.Message
    channel: discord.TextChannel
    caller: Caller
    question: Question
    is_addressed: bool
    sent_at: float
    """For an edit, the time of the edit."""


class TextChannels:
    """A message that is to be answered in a post gets the post's thread as `message.channel`."""

    def __init__(self, client: Client, thread_lock: Callable[[int], asyncio.Lock]) -> None:
        self._client = client
        self._thread_lock = thread_lock
        self._bursts = Bursts(client.app.database)
        self._locks: WeakValueDictionary[tuple[int, int], asyncio.Lock] = WeakValueDictionary()

    async def receive(
        self,
        message: discord.Message,
        channel: discord.TextChannel,
        summons: list[str],
        *,
        addressed: bool,
        is_edit: bool,
    ) -> DeskMessage | None:
        """None if it is not the desk's business."""
        # A member's second message must not overtake the first, which makes the post.
        async with self._locks.setdefault((channel.id, message.author.id), asyncio.Lock()):
            if post := await self._bursts.post_of(message.id):
                return _seen_again(message, channel, post, addressed)
            if is_edit and not await self._may_become_question(message):
                return None
            caller = caller_of_message(self._client, message)
            sent_at = message.edited_at if is_edit and message.edited_at else message.created_at
            question = read_question(message, summons)
            return await self._place(_Arrival(message, channel, caller, question, addressed, sent_at.timestamp()))

    async def _may_become_question(self, edited: discord.Message) -> bool:
        """One that got no thread may have been answered in the channel. Its edit is an ordinary one."""
        app = self._client.app
        if discord.utils.utcnow() - edited.created_at > EDITED_WITHIN or edited.id in app.running.lanes.by_event:
            return False
        return not await app.database.read(messages.was_asked, edited.id)

    async def _place(self, arrival: _Arrival) -> DeskMessage | None:
        caller = arrival.caller
        earlier_id = replied_to_id(arrival.message)
        post = await self._bursts.replied_to(caller, earlier_id) if earlier_id else None
        if not (post or arrival.is_addressed) and _replies_to_people(arrival.message):
            return NOT_FOR_BOT
        if not await self._client.app.desks.admits(caller):
            return None
        if is_blank(arrival.question):  # the chat says why: it was hidden from the bot, or it was a bare mention
            return DeskMessage(is_for_bot=True)
        if not arrival.is_addressed and _speaks_to_a_person(arrival.message):
            return NOT_FOR_BOT
        asks_nothing = not arrival.is_addressed and is_small_talk(arrival.question)
        if asks_nothing and not post:
            return NOT_FOR_BOT
        post = post or await self._bursts.under_way(caller, arrival.sent_at)
        if post and (thread := await threads.writable(arrival.channel.guild, post)):
            return self._join(arrival, post, thread)
        if asks_nothing or await self._is_announcement(arrival):
            return NOT_FOR_BOT
        return await self._open(arrival)

    async def _is_announcement(self, arrival: _Arrival) -> bool:
        """Or an answer to someone."""
        if arrival.is_addressed or QUESTION_MARK.search(arrival.question.text):
            return False
        desks = await self._client.app.desks.of_server(arrival.channel.guild.id)
        return is_staff(arrival.caller, desks.get(arrival.channel.id))

    def _join(self, arrival: _Arrival, post: Post, thread: discord.Thread) -> DeskMessage:
        app = self._client.app
        message = arrival.message
        # A hand-over of the bot's own rested on part of the question, so the rest is still answered.
        is_for_bot = arrival.is_addressed or not post.is_left_to_people
        self._bursts.note(post, message.id, arrival.sent_at)
        if self._take_from_rate(arrival.caller):  # or a flood of messages would be a flood of links
            app.tasks.start(threads.link_to(thread, message.id))
            if is_for_bot:
                app.access.uncount_message(arrival.caller.id)
        if not is_for_bot:
            return NOT_FOR_BOT
        message.channel = thread
        return DeskMessage(is_for_bot=True, post=post, is_outside_thread=True, is_new=True)

    async def _open(self, arrival: _Arrival) -> DeskMessage | None:
        app = self._client.app
        channel = arrival.channel
        message = arrival.message
        if permissions.missing(channel.permissions_for(channel.guild.me), *permissions.TO_OPEN_THREADS):
            return None
        if not self._take_from_rate(arrival.caller):  # before its thread is made, so that a flood opens few
            return DeskMessage(is_for_bot=True, is_new=True)  # the chat meets the same limit, and says so
        try:
            post, thread = await self._add_post(arrival)
        except FAULTS as error:
            log.warning("A question in channel %s got no thread: %s", channel.id, describe(error))
            return DeskMessage(is_for_bot=True, is_new=True)
        finally:
            app.access.uncount_message(arrival.caller.id)
        self._bursts.note(post, message.id, arrival.sent_at)
        message.channel = thread
        return DeskMessage(is_for_bot=True, post=post, is_outside_thread=True, is_new=True)

    async def _add_post(self, arrival: _Arrival) -> tuple[Post, discord.Thread]:
        name = conversations.title_from(arrival.question.text) or _("Question")
        thread = await threads.start_from(arrival.message, name)
        async with self._thread_lock(thread.id):
            return await self._client.app.desks.add(threads.new_post(thread, arrival.caller.id)), thread

    def _take_from_rate(self, caller: Caller) -> bool:
        """False if the member has reached their limit of messages."""
        try:
            self._client.app.access.count_message(caller.id)
        except RefusedError:
            return False
        return True


def _seen_again(message: discord.Message, channel: discord.TextChannel, post: Post, addressed: bool) -> DeskMessage:
    """For a message of a post that was edited, or that Discord has delivered twice."""
    thread = channel.get_thread(post.id)
    if not thread or (post.is_quiet and not addressed):
        return NOT_FOR_BOT
    message.channel = thread
    return DeskMessage(is_for_bot=True, post=post, is_outside_thread=True)


def _replies_to_people(message: discord.Message) -> bool:
    """A reply to one's own message does not, unless that one was part of such talk."""
    if not replied_to_id(message):
        return False
    earlier = message.reference and message.reference.resolved
    if not (isinstance(earlier, discord.Message) and earlier.author.id == message.author.id):
        return True
    return bool(replied_to_id(earlier)) or _speaks_to_a_person(earlier)


def _speaks_to_a_person(message: discord.Message) -> bool:
    return any(message.content.startswith((person.mention, f"<@!{person.id}>")) for person in message.mentions)
