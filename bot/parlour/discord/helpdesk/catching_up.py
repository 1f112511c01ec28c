"""Does what a desk missed while the bot was down."""

import asyncio
from contextlib import suppress

import discord

from parlour.discord.client import Client
from parlour.discord.downtime.replay import MISSED_FOR, replay_messages
from parlour.discord.faults import FAULTS
from parlour.discord.helpdesk.ping import Pinger
from parlour.policy.servers import Desk
from parlour.storage import recent_channels
from parlour.storage.helpdesk.help_posts import Post

MAX_MISSED_POSTS = 20  # of one desk, which bounds the cost of a start
READ_MESSAGES = 20
PAUSE_SECONDS = 1.0  # between checks that nobody waits for, to leave Discord's budget to the answers


async def catch_up(client: Client, pinger: Pinger, guild: discord.Guild) -> None:
    app = client.app
    desks = await app.desks.of_server(guild.id)
    if not (desks and await app.access.serves(guild.id)):
        return
    for desk_id, desk in desks.items():
        if isinstance(forum := guild.get_channel(desk_id), discord.ForumChannel):
            await _answer_missed_posts(client, forum, desk)
    for post in await app.desks.awaiting_ping(guild.id):
        await pinger.announce(post.id)
    for desk_id in desks:
        await _notice_missed_replies(client, guild, desk_id)
    for desk_id in desks:
        await _forget_deleted_posts(client, guild, desk_id)


async def _answer_missed_posts(client: Client, forum: discord.ForumChannel, desk: Desk) -> None:
    """Those in which only the poster has written. Their messages arrive as if they had just been sent."""
    since = max(desk.opened_at, (discord.utils.utcnow() - MISSED_FOR).timestamp())
    recent = [thread for thread in forum.threads if discord.utils.snowflake_time(thread.id).timestamp() > since]
    # A post is stored before its question is, and a kill can come between the two.
    asked = await client.app.database.read(recent_channels.asked_among, [thread.id for thread in recent])
    unasked = [thread for thread in recent if thread.id not in asked]
    missed = [thread for thread in unasked if _may_be_missed(await client.app.desks.post(thread.id))]
    for thread in sorted(missed, key=lambda thread: thread.id)[-MAX_MISSED_POSTS:]:
        with suppress(*FAULTS):
            said = [message async for message in thread.history(limit=READ_MESSAGES, oldest_first=True)]
            if said and said[0].id == thread.id and all(message.author.id == thread.owner_id for message in said):
                client.app.tasks.start(replay_messages(client, said))


def _may_be_missed(post: Post | None) -> bool:
    return not post or not (post.was_answered or post.is_quiet)


async def _notice_missed_replies(client: Client, guild: discord.Guild, desk_id: int) -> None:
    """The bot also steps back for a person who wrote while it was down."""
    desks = client.app.desks
    threads = [thread for thread in guild.threads if thread.parent_id == desk_id]
    threads.sort(key=lambda thread: thread.last_message_id or thread.id)
    for thread in threads[-MAX_MISSED_POSTS:]:
        post = await desks.post(thread.id)
        if not post or post.is_quiet:
            continue
        with suppress(*FAULTS):
            said = [message async for message in thread.history(limit=READ_MESSAGES)]
            writers = {message.author.id for message in said if not (message.author.bot or message.is_system())}
            if writers - {post.poster_id}:
                await desks.note_other_writer(post)


async def _forget_deleted_posts(client: Client, guild: discord.Guild, desk_id: int) -> None:
    """Archived posts are not in the cache, so only asking tells them from deleted ones."""
    for post_id in await client.app.solutions.saved_posts(guild.id, desk_id):
        if guild.get_thread(post_id):
            continue
        with suppress(*FAULTS):
            try:
                await client.fetch_channel(post_id)
            except discord.NotFound:
                await client.app.solutions.forget_post(post_id)
        await asyncio.sleep(PAUSE_SECONDS)
