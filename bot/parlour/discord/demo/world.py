"""The demo's server, its one member, and the bot attached to them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from simcord.actors import MemberActor

from parlour.app.indexer import Indexer
from parlour.config import Config
from parlour.discord.bot import Bot
from parlour.discord.demo import simcord_patches
from parlour.discord.demo.live import LiveEnv, Page, WallClock
from parlour.storage import Database

TOPIC = "Ask anything, or type / for commands. Your conversations are saved: /history finds them."
UPDATE_SECONDS = 0.1


@dataclass(frozen=True)
class Demo:
    bot: Bot
    member: MemberActor
    """Owns the server and the application, and so is both admin and operator."""
    server: Page
    dm: Page


@asynccontextmanager
async def open_demo(config: Config, database: Database) -> AsyncIterator[Demo]:
    """The pages are served, on loopback, until the block ends."""
    bot = Bot(config, database)
    env = LiveEnv(bot)
    simcord_patches.clear_menus_on_edit(env.backend)
    simcord_patches.read_markdown_as_discord_does()
    env.backend.bot_user.name = "Parlour"
    # Ids come from the clock. These are made while it stands still, so they are the same at every start...
    user = env.create_user("you", global_name="You")
    guild = env.create_guild("Parlour demo", owner=user)
    member, general, dm = (
        MemberActor(env, guild, user),
        guild.create_text_channel("general", topic=TOPIC),
        user.dm_channel,
    )
    env.backend.clock = WallClock()  # ...and those of messages never repeat a stored one.

    async with AsyncExitStack() as stack:
        stack.push_async_callback(env.shutdown)
        stack.push_async_callback(bot.close)
        stack.push_async_callback(bot.service.stop_turns)
        # The bot would download a model in the background, and show a page that cannot answer yet.
        await bot.service.runtime.providers.warm(config.default_agent)
        await env.start()
        await bot.tree.sync()  # the database remembers an earlier sync, which the simulation has forgotten
        assert bot.application
        bot.application.owner = await bot.fetch_user(user.id)
        bot.dispatch("guild_available", bot.get_guild(guild.id))  # simcord omits it for a server that predates the bot
        bot.service.tasks.start(Indexer(bot.service).watch())
        pages = [Page(env, general, member), Page(env, dm, user)]
        for page in pages:
            await stack.enter_async_context(page)
        stack.callback(asyncio.create_task(_follow(env, pages)).cancel)
        yield Demo(bot, member, *pages)


async def _follow(env: LiveEnv, pages: list[Page]) -> None:
    """Shows every change, and empties simcord's records of them, which would grow without end."""
    while True:
        await asyncio.sleep(UPDATE_SECONDS)
        if env.backend.transcript:
            env.backend.transcript.clear()
            env.backend.http_requests.clear()
            for page in pages:
                page.update()
