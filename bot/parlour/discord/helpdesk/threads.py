"""The Discord threads that help posts live in."""

from contextlib import suppress

import discord

from parlour.discord.faults import FAULTS
from parlour.discord.ui.responder import NO_MENTIONS
from parlour.links import message_link
from parlour.storage.helpdesk.help_posts import Post

HAS_THREAD = 160004


def new_post(thread: discord.Thread, poster_id: int) -> Post:
    created_at = discord.utils.snowflake_time(thread.id).timestamp()
    return Post(thread.id, thread.guild.id, thread.parent_id, poster_id, created_at)


async def start_from(message: discord.Message, name: str) -> discord.Thread:
    """Discord may deliver a message twice, and a request that seemed to fail may have worked."""
    try:
        return await message.create_thread(name=name)
    except discord.HTTPException as error:
        if error.code != HAS_THREAD:
            raise
    return await message.fetch_thread()


async def writable(guild: discord.Guild, post: Post) -> discord.Thread | None:
    """None if it is locked or gone. The cache lacks an archived thread, and one that was made an instant ago."""
    with suppress(*FAULTS):
        thread = guild.get_thread(post.id) or await guild.fetch_channel(post.id)
        if isinstance(thread, discord.Thread) and not thread.locked:
            return thread
    return None


async def link_to(thread: discord.Thread, message_id: int) -> None:
    """Shows a thread's readers a message of its channel. A copy would outlast that message's edit or deletion."""
    url = message_link(thread.guild.id, thread.parent_id, message_id)
    with suppress(*FAULTS):
        await thread.send(f"-# ↳ {url}", allowed_mentions=NO_MENTIONS, nonce=f"link{message_id}")
