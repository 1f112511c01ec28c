"""Reads the channels where members have lately talked to the bot, for missed questions, deletions and talk."""

import asyncio
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import discord
from discord.http import Route

from parlour.background import log_failure
from parlour.characters.names import called_by_name
from parlour.discord.authorship import answered_event, is_addressed, is_own, is_spoken
from parlour.discord.callers import caller_of_message
from parlour.discord.client import Client
from parlour.discord.downtime.replay import replay_deletion, replay_messages
from parlour.discord.faults import FAULTS
from parlour.discord.talk.messages import as_said
from parlour.errors import StorageError
from parlour.storage import recent_channels
from parlour.storage.recent_channels import RecentChannel

RECENT_FOR = timedelta(days=7)  # since a channel's last turn
MAX_CHANNELS = 200
MAX_ASKERS = 50  # a member counts once in each channel. This bounds the cost of a start
MAX_MESSAGES_OF_ASKER = 5
READ_MESSAGES = 100  # one request's worth
MAX_DELETIONS = 20  # checked in one channel
CHANNELS_AT_ONCE = 3
PAUSE_SECONDS = 0.5  # after each channel, to leave Discord's budget to live answers
UNKNOWN_MESSAGE = 10008

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Gap:
    """The time in which a shard got no events."""

    shard_id: int
    start: float
    end: float

    def holds(self, message: discord.Message) -> bool:
        return self.start < message.created_at.timestamp() < self.end


class CatchUp:
    """Makes up for one gap."""

    def __init__(self, client: Client, gap: Gap) -> None:
        self._client = client
        self._app = client.app
        self._gap = gap
        self._recent_since = discord.utils.utcnow() - RECENT_FOR
        self._askers = 0

    async def run(self) -> None:
        channels = iter(await self._channels())
        await asyncio.gather(*(self._work_through(channels) for _worker in range(CHANNELS_AT_ONCE)))
        if self._askers:
            log.info("Shard %s took up the missed messages of %s members.", self._gap.shard_id, self._askers)

    async def _channels(self) -> list[RecentChannel]:
        """A desk's text channel is the home of no conversation, since its posts are threads."""
        client = self._client
        shard_id = self._gap.shard_id
        since = self._recent_since.timestamp()
        recent = await self._app.database.read(recent_channels.of_shard, shard_id, client.shard_count or 1, since)
        found = {channel.id: channel for channel in recent[:MAX_CHANNELS]}
        for guild in [guild for guild in client.guilds if guild.shard_id == shard_id]:
            for desk_id in await self._app.desks.of_server(guild.id):
                if isinstance(guild.get_channel(desk_id), discord.TextChannel):
                    found.setdefault(desk_id, RecentChannel(desk_id, guild.id))
        return list(found.values())

    async def _work_through(self, channels: Iterator[RecentChannel]) -> None:
        for recent in channels:
            try:
                with suppress(*FAULTS):
                    await self._catch_up_in(recent)
            except StorageError as error:
                log_failure(f"Catching up in channel {recent.id}", error)
            await asyncio.sleep(PAUSE_SECONDS)

    async def _catch_up_in(self, recent: RecentChannel) -> None:
        channel = await self._readable(recent.id, recent.guild_id)
        if not channel:
            return
        latest = await self._read(channel)
        if recent.guild_id and self._client.intents.message_content:
            for message in latest:  # at once, since an edit reaches only what the buffer holds
                self._app.talk.buffer.add(as_said(message, self._client))
        await self._notice_deletions(channel, recent, latest)
        served: set[int] = set()
        while missed := await self._next_missed(latest, served):
            if self._askers >= MAX_ASKERS or self._app.running.is_closing:
                return
            self._askers += 1
            served.add(missed[0].author.id)
            with suppress(discord.NotFound):  # the member has left
                await self._replay(missed)
            latest = await self._read(channel)  # a question may have been edited, deleted or asked again meanwhile

    async def _readable(self, channel_id: int, guild_id: int | None) -> Any:
        """None if the bot cannot read the channel's history, or does not serve its server."""
        if not guild_id:
            return self._client.get_partial_messageable(channel_id)
        guild = self._client.get_guild(guild_id)
        channel = guild and guild.get_channel_or_thread(channel_id)
        if not (guild and channel and channel.permissions_for(guild.me).read_message_history):
            return None
        if not await self._app.access.serves(guild_id):
            return None
        return channel

    async def _read(self, channel: Any) -> list[discord.Message]:
        """The latest messages, oldest first. The request waits behind those of live answers."""
        route = Route("GET", "/channels/{channel_id}/messages", channel_id=channel.id)
        async with self._client.pacer.ticket(route, urgent=False):
            latest = [message async for message in channel.history(limit=READ_MESSAGES)]
        return latest[::-1]

    async def _notice_deletions(self, channel: Any, recent: RecentChannel, latest: Sequence[discord.Message]) -> None:
        """A question that the history lacks counts as deleted only once Discord has said so."""
        first_id = discord.utils.time_snowflake(self._recent_since)
        if len(latest) == READ_MESSAGES:
            first_id = max(first_id, latest[0].id)
        asked = await self._app.database.read(recent_channels.standing_questions, recent, first_id)
        for message_id in sorted(asked - {message.id for message in latest})[-MAX_DELETIONS:]:
            places = await self._places_of(message_id, channel)
            if await _is_unknown_in(places, message_id):
                await replay_deletion(self._client, places[0].id, recent.guild_id, message_id)

    async def _places_of(self, message_id: int, home: Any) -> list[Any]:
        """Where a question of a conversation with this home may have been sent."""
        parent = getattr(home, "parent", None)
        if not isinstance(parent, discord.TextChannel):
            return [home]
        if message_id == home.id:
            return [parent]  # the message that a thread began from
        if await self._app.desks.post(home.id):
            return [home, parent]  # a help post is joined by messages in its desk's channel
        return [home]

    async def _next_missed(self, latest: Sequence[discord.Message], served: set[int]) -> list[discord.Message]:
        """One member's unanswered messages. Whoever has asked again since needs no answer to the earlier ones."""
        if not any(is_spoken(message) and self._gap.holds(message) for message in latest):
            return []
        handled = await self._app.database.read(recent_channels.asked_among, [message.id for message in latest])
        handled |= {answered_event(message) or 0 for message in latest if is_own(message, self._client)}
        by_author: dict[int, list[discord.Message]] = {}
        for message in latest:
            if not is_spoken(message) or message.author.id in served:
                continue
            if message.id in handled or await self._is_taken_up(message):
                by_author.pop(message.author.id, None)
            elif self._gap.holds(message) and await self._may_be_for_bot(message):
                by_author.setdefault(message.author.id, []).append(message)
        return next(iter(by_author.values()), [])[-MAX_MESSAGES_OF_ASKER:]

    async def _is_taken_up(self, message: discord.Message) -> bool:
        """Whether it is waiting for its turn, or has become a help post."""
        if message.id in self._app.running.lanes.by_event:
            return True
        if not (message.guild and message.channel.id in await self._app.desks.of_server(message.guild.id)):
            return False
        return await self._app.desks.post(message.id) is not None

    async def _may_be_for_bot(self, message: discord.Message) -> bool:
        """The chat decides that. This only spares a request for the roles of everyone who talked."""
        guild = message.guild
        if not guild:
            return True
        app = self._app
        caller = caller_of_message(self._client, message)
        if post := await app.desks.post(caller.channel_id):
            if caller.id != post.poster_id:
                await app.desks.note_other_writer(post)
            return is_addressed(message, self._client) or (caller.id == post.poster_id and not post.is_quiet)
        listening = [agent for agent in (await app.servers.agents(guild.id)).values() if agent.answers_to_name]
        is_called = is_addressed(message, self._client) or bool(called_by_name(message.content, listening))
        is_at_desk = caller.channel_id in await app.desks.of_server(guild.id)
        return await app.servers.listens(caller, addressed=is_called or is_at_desk)

    async def _replay(self, missed: Sequence[discord.Message]) -> None:
        if not missed[0].guild:
            channel: Any = await self._client.fetch_channel(missed[0].channel.id)
            for message in missed:
                message.channel = channel
        await replay_messages(self._client, missed)


async def _is_unknown_in(channels: Sequence[Any], message_id: int) -> bool:
    """Asks no further once a channel has it."""
    for channel in channels:
        try:
            await channel.fetch_message(message_id)
        except discord.NotFound as error:
            if error.code == UNKNOWN_MESSAGE:
                continue
        return False
    return True
