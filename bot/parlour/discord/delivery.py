"""Carries reminders and scheduled posts to Discord."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

import discord
from discord.http import Route

from parlour.clock.delivery import BlockedError, Obstacle, TryLaterError
from parlour.clock.describing import lateness, repetition
from parlour.clock.timetable import Series
from parlour.config import Agent
from parlour.conversations.turns.events import Outcome
from parlour.discord.answers import render, speakers
from parlour.discord.answers.outlets import POSTS, ChannelOutlet, Outlet
from parlour.discord.answers.posts import Posts
from parlour.discord.answers.webhook_outlet import WebhookFailed
from parlour.discord.callers import caller_of_member
from parlour.discord.client import Client
from parlour.discord.faults import FAULTS, is_rate_limit, is_refusal
from parlour.discord.markdown import close_spoiler
from parlour.discord.ui.actions import button
from parlour.discord.ui.responder import view
from parlour.i18n import _
from parlour.policy.audience import Provenance, may_reach
from parlour.policy.caller import Caller
from parlour.storage.clock.alarms import Alarm

SEARCHED_MESSAGES = 300  # for a reminder that an earlier attempt may have posted
CLOCK_ERROR_SECONDS = 60  # between this machine and Discord

Channel = discord.abc.GuildChannel | discord.Thread


@contextmanager
def _refused_means(obstacle: Obstacle) -> Iterator[None]:
    try:
        yield
    except FAULTS as error:
        if is_refusal(error) and not is_rate_limit(error):
            raise BlockedError(obstacle) from None
        raise TryLaterError from None


def _may_post(channel: Channel, member: discord.Member) -> bool:
    may = channel.permissions_for(member)
    if isinstance(channel, discord.Thread):
        return may.view_channel and may.send_messages_in_threads and (may.manage_threads or not channel.locked)
    return may.view_channel and may.send_messages and isinstance(channel, discord.abc.Messageable)


class DiscordCourier:
    """The Courier that the clock uses, on a real Discord client."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._pacer = client.pacer

    def language(self, guild_id: int) -> str:
        guild = self._client.get_guild(guild_id)
        return guild.preferred_locale.value if guild and not guild.unavailable else "en"

    async def locate(self, alarm: Alarm) -> Caller:
        channel = await self._channel(alarm.guild_id, alarm.channel_id)
        if not _may_post(channel, channel.guild.me):
            raise BlockedError(Obstacle.PERMISSION)
        route = Route("GET", "/guilds/{guild_id}/members/{member_id}", guild_id=alarm.guild_id, member_id=alarm.user_id)
        with _refused_means(Obstacle.AUTHOR):
            async with self._pacer.ticket(route):
                member = await channel.guild.fetch_member(alarm.user_id)
        if not _may_post(channel, member):
            raise BlockedError(Obstacle.AUTHOR)
        return replace(caller_of_member(self._client, member, channel), is_admin=member.guild_permissions.manage_guild)

    async def _channel(self, guild_id: int | None, channel_id: int | None) -> Channel:
        """An archived thread is not in the gateway's cache."""
        guild = self._client.get_guild(guild_id or 0)
        if guild is None:
            raise BlockedError(Obstacle.SERVER)
        if guild.unavailable:
            raise TryLaterError
        with _refused_means(Obstacle.CHANNEL):
            channel = guild.get_channel_or_thread(channel_id or 0) or await guild.fetch_channel(channel_id or 0)
        if isinstance(channel, discord.Thread) and channel.parent is None:
            raise BlockedError(Obstacle.CHANNEL)
        return channel

    async def remind(self, reminder: Alarm, channel_id: int | None) -> None:
        heading = f"⏰ <@{reminder.user_id}> {reminder.text}"
        owner = discord.Object(reminder.user_id)
        with _refused_means(Obstacle.PERMISSION):
            channel = self._client.get_partial_messageable(channel_id or (await self._client.create_dm(owner)).id)
            if reminder.started_at and await self._has_posted(channel, heading, reminder.started_at):
                return
            async with self._pacer.ticket(Route("POST", POSTS, channel_id=channel.id)):
                notes = lateness(reminder)
                stop = None
                if reminder.series:
                    notes.append(repetition(Series.from_json(reminder.series)))
                    stop = button(_("Cancel reminder"), "remind.cancel", reminder.id)
                await channel.send(
                    "\n".join([heading, *map(render.small, notes)]),
                    nonce=f"r{reminder.id:x}-{int(reminder.due_at):x}",
                    view=view(stop),
                    allowed_mentions=discord.AllowedMentions(
                        everyone=False, roles=False, users=[owner], replied_user=False
                    ),
                    suppress_embeds=True,
                )

    async def _has_posted(self, channel: discord.PartialMessageable, heading: str, since: float) -> bool:
        """The nonce stops a repeat for a few minutes only, and the bot may have been down for longer."""
        after = datetime.fromtimestamp(since - CLOCK_ERROR_SECONDS, UTC)
        with suppress(discord.Forbidden):
            async for message in channel.history(limit=SEARCHED_MESSAGES, after=after):
                is_same = message.content == heading or message.content.startswith(f"{heading}\n-# ")
                if is_same and message.author == self._client.user:
                    return True
        return False

    async def may_read(self, author: Caller) -> bool:
        channel = await self._channel(author.guild_id, author.channel_id)
        bot_may = channel.permissions_for(channel.guild.me)
        if not (self._client.intents.message_content and bot_may.read_message_history):
            return False
        return await may_reach(Provenance(author.guild_id, author.channel_id), author, is_private=False)

    async def post(self, schedule: Alarm, agent: Agent, outcome: Outcome, notices: Sequence[str]) -> None:
        channel = await self._channel(schedule.guild_id, schedule.channel_id)
        as_bot = ChannelOutlet(self._client, channel.id, None, channel.permissions_for(channel.guild.me))
        as_bot.start_over()  # there is no question to take a nonce from

        async def show(outlet: Outlet) -> None:
            lines = [speakers.byline(agent, outlet), *map(render.small, notices)]
            top = "".join(f"{line}\n" for line in lines if line)
            text = close_spoiler(outcome.text) if outcome.is_cut else outcome.text
            parts = render.finished(top, text, render.footing(outcome), (), outcome.files, outlet.file_bytes)
            posts = Posts(self._pacer, outlet, self._client.app.post_log, None, [])
            try:
                await posts.insist(parts)
            except WebhookFailed:
                await speakers.delete_posts(self._client, channel.id, posts.senders)
                raise

        with _refused_means(Obstacle.PERMISSION):
            await speakers.speak(self._client, agent, as_bot, show)
