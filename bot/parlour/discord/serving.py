"""The life of the bot's process: connecting, and letting answers finish before it stops."""

import asyncio
import contextlib
import signal

import discord

from parlour.discord.bot import Bot
from parlour.discord.permissions import invite_link
from parlour.errors import SetupError

FINISH_SECONDS = 20  # for running answers, after which they are stopped
SHOW_SECONDS = 5  # for their last edits


async def serve(bot: Bot, token: str) -> None:
    """Runs until SIGTERM or Ctrl-C."""
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()
    async with bot:
        try:
            await bot.login(token)
        except discord.LoginFailure:
            raise SetupError("Discord refused DISCORD_TOKEN. Reset it under Bot in the developer portal.") from None
        print(f"Logged in as {bot.user}. Invite the bot with this link:\n{invite_link(bot.application_id or 0)}")
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            with contextlib.suppress(NotImplementedError):  # Windows
                loop.add_signal_handler(signal_number, stopping.set)
        connection, stop = asyncio.create_task(bot.connect()), asyncio.create_task(stopping.wait())
        await asyncio.wait([connection, stop], return_when=asyncio.FIRST_COMPLETED)
        await drain(bot)
    await connection


async def drain(bot: Bot) -> None:
    service = bot.service
    service.is_closing = True
    for seconds in (FINISH_SECONDS, SHOW_SECONDS):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while service.pending:  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
        await service.stop_turns()
