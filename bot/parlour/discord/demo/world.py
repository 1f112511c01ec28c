"""The demo's server, its members, and the bot attached to them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import discord
from simcord.actors import MemberActor

from parlour.app.indexer import Indexer
from parlour.config import Config
from parlour.discord.bot import Bot
from parlour.discord.demo import simcord_patches
from parlour.discord.demo.live import LiveEnv, WallClock
from parlour.discord.demo.page import Page
from parlour.discord.demo.pages import Pages
from parlour.storage import Database

TOPIC = "Ask anything, or type / for commands. Your conversations are saved: /history finds them."
FORUM_TOPIC = "A forum: each message starts a post. Write @Parlour in it, or make it a help desk with /helpdesk open."


class DemoBot(Bot):
    """The bot with the Message Content Intent, which simcord grants but does not report."""

    @property
    def application_flags(self) -> discord.ApplicationFlags:
        return discord.ApplicationFlags(gateway_message_content=True)


@dataclass(frozen=True)
class Demo:
    """A running demo, with the owner's pages for the first channel and for their DM."""

    bot: Bot
    server: Page
    dm: Page


@asynccontextmanager
async def open_demo(config: Config, database: Database) -> AsyncIterator[Demo]:
    """The pages are served, on loopback, until the block ends."""
    bot = DemoBot(config, database)
    env = LiveEnv(bot)
    simcord_patches.clear_menus_on_edit(env.backend)
    simcord_patches.complete_webhooks()
    simcord_patches.read_markdown_as_discord_does()
    env.backend.bot_user.name = "Parlour"
    # Ids come from the clock. It stands still here, so stored conversations find the same ids at every start.
    # For the same reason, anything new must be added at the end.
    user = env.create_user("you", global_name="You")
    guild = env.create_guild("Parlour demo", owner=user)
    owner = MemberActor(env, guild, user)
    general = guild.create_text_channel("general", topic=TOPIC)
    dm = user.dm_channel
    guest = guild.add_member(env.create_user("guest", global_name="Guest"))
    colleague = guild.add_member(
        env.create_user("colleague", global_name="Colleague"), roles=[guild.create_role("Staff", mentionable=True)]
    )
    guild.create_text_channel("random", topic="A second channel, for trying the rules in /settings.")
    forum = env.backend.get_channel(guild.create_forum_channel("help").id)
    forum.topic = FORUM_TOPIC
    for member in (guest, colleague):
        env.backend.get_dm_channel(member.id)
    tag = {"id": str(env.backend.snowflake()), "name": "Solved", "emoji_id": None, "emoji_name": None}
    forum.available_tags = [tag]
    env.backend.clock = WallClock()  # a new message must never get the id of a stored one
    pages = Pages(env, guild, {owner: "You (admin)", guest: "Guest (no role)", colleague: "Colleague (Staff)"})

    async with AsyncExitStack() as stack:
        stack.push_async_callback(env.shutdown)
        stack.push_async_callback(bot.close)
        stack.push_async_callback(bot.app.running.stop)
        # The bot would download a model in the background, and show a page that cannot answer yet.
        await bot.app.runtime.providers.warm(config.default_agent)
        await env.start()
        await bot.tree.sync()  # the database remembers an earlier sync, which the simulation has forgotten
        assert bot.application
        bot.application.owner = await bot.fetch_user(user.id)
        bot.dispatch("guild_available", bot.get_guild(guild.id))  # simcord omits it for a server that predates the bot
        bot.app.tasks.start(Indexer(bot.app).watch())
        stack.push_async_callback(pages.close)
        stack.callback(asyncio.create_task(pages.follow()).cancel)
        yield Demo(bot, await pages.open(owner, general), await pages.open(owner, dm))
