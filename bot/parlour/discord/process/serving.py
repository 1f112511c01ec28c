"""The life of the bot's process: starting, what runs beside it, and letting answers finish before it stops."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import partial

import discord

from parlour.app.indexer import Indexer
from parlour.app.reloader import Reloader
from parlour.app.watchdog import watch_database
from parlour.config.schema import Monitoring
from parlour.conversations.turns.running import RunningTurns
from parlour.discord.application import install_links
from parlour.discord.bot import Bot
from parlour.discord.faults import FAULTS, describe
from parlour.errors import SetupError
from parlour.storage.db.locks import Claim

FINISH_SECONDS = 20  # for running answers, after which they are stopped
SHOW_SECONDS = 5  # for their last edits
LOGIN_SECONDS = 60
YOUNG_OBJECTS = 10_000  # between collections. A turn leaves next to no cycles, so most of them would find nothing

BAD_TOKEN = (
    "Discord refused DISCORD_TOKEN. Get a new one at https://discord.com/developers/applications, under "
    "Bot > Reset Token, and put it in .env."
)
BAD_SHARDS = "Discord refused the number of shards. Raise --shard-count, or leave it out."
BAD_INTENTS = (
    "Discord refused the Message Content intent. Switch it on under Bot > Privileged Gateway Intents in the "
    "developer portal, or start Parlour again to run without it."
)
CLOSE_CODES = {4004: BAD_TOKEN, 4010: BAD_SHARDS, 4011: BAD_SHARDS}

log = logging.getLogger(__name__)


async def serve(bot: Bot, token: str, claim: Claim, monitoring_port: int | None = None) -> None:
    """Runs until SIGTERM or Ctrl-C, or until a fault that only the operator can fix, which it raises."""
    stop = asyncio.Event()
    reloader = Reloader(bot.app)
    if sys.platform != "win32":  # there, Ctrl-C cancels this task
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, stop.set)
        loop.add_signal_handler(signal.SIGINT, stop.set)
        loop.add_signal_handler(signal.SIGHUP, reloader.request)

    async with AsyncExitStack() as stack:
        await stack.enter_async_context(bot)
        await _monitor(stack, bot, monitoring_port)
        watchdog = watch_database(bot.app, claim, on_return=partial(bot.dispatch, "database_return"))
        vital = [asyncio.create_task(work) for work in (stop.wait(), _connect(bot, token, reloader), watchdog)]
        for task in vital:
            stack.callback(task.cancel)
        has_failed = False
        try:
            done, _running = await asyncio.wait(vital, return_when=asyncio.FIRST_COMPLETED)
            has_failed = not stop.is_set()
            done.pop().result()
        finally:
            stop.clear()
            await _drain(bot.app.running, 0 if has_failed else FINISH_SECONDS, stop)


async def _monitor(stack: AsyncExitStack, bot: Bot, port: int | None) -> None:
    settings = bot.app.config.file.monitoring
    if port:
        settings = Monitoring(port=port, host=settings.host) if settings else Monitoring(port=port)
    if settings:
        from parlour.discord.process import monitoring

        await stack.enter_async_context(monitoring.endpoints(bot, settings.host, settings.port))


async def _connect(bot: Bot, token: str, reloader: Reloader) -> None:
    with _explained():
        async with asyncio.timeout(LOGIN_SECONDS):
            await bot.login(token)
        log.info("Logged in as %s.", bot.user)
        # What is loaded by now stays. With it set aside, full collections are quick and come before garbage piles up.
        gc.collect()
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        assert bot.application
        print(install_links(bot.application), flush=True)
        bot.app.tasks.start(reloader.watch())
        if bot.holds(None):  # one process is enough
            bot.app.tasks.start(Indexer(bot.app).watch())
        await bot.gateway.wait_for_allowance()
        await bot.connect()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except discord.LoginFailure:
        raise SetupError(BAD_TOKEN) from None
    except discord.PrivilegedIntentsRequired:
        raise SetupError(BAD_INTENTS) from None
    except discord.ConnectionClosed as error:
        unknown = f"Discord closed the connection for good, with the code {error.code}."
        raise SetupError(CLOSE_CODES.get(error.code, unknown)) from None
    except (*FAULTS, discord.GatewayNotFound) as error:
        raise SetupError(
            f"Discord cannot be reached ({describe(error)}). Check this machine's network and "
            "https://discordstatus.com, then start Parlour again."
        ) from None


async def _drain(running: RunningTurns, seconds: float, impatient: asyncio.Event) -> None:
    running.is_closing = True
    if running.pending and seconds:
        log.info("Letting %s answers finish, for up to %s seconds. Stop again to end them.", running.pending, seconds)
        waits = [asyncio.create_task(work) for work in (running.until_answered(seconds), impatient.wait())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
    for turn in running.unfinished():
        turn.stop()
    await running.until_answered(SHOW_SECONDS)
