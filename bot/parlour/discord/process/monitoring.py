"""/health and /metrics. This module loads only when a port is set."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec

from aiohttp import web

from parlour.discord.bot import Bot
from parlour.errors import SetupError

log = logging.getLogger(__name__)


def problems(bot: Bot) -> list[str]:
    """Why a question asked now might not be answered."""
    down = [shard_id for shard_id in bot.platform.shard_ids if not bot.gateway.is_alive(shard_id)]
    found = [f"Shard {shard_id} is not connected." for shard_id in down]
    if bot.app.database.fault:
        found.append(bot.app.database.fault)
    if bot.app.running.is_closing:
        found.append("It is stopping.")
    return found


@asynccontextmanager
async def endpoints(bot: Bot, host: str, port: int) -> AsyncIterator[None]:
    async def health(_request: web.Request) -> web.Response:
        found = problems(bot)
        return web.json_response({"healthy": not found, "problems": found}, status=503 if found else 200)

    async def metrics(_request: web.Request) -> web.Response:
        if not find_spec("prometheus_client"):
            return web.Response(status=501, text='Metrics need an extra. Run: pip install ".[metrics]"\n')
        from parlour.discord.process import metrics

        return web.Response(body=await metrics.page(bot, not problems(bot)), headers=metrics.HEADERS)

    app = web.Application()
    app.add_routes([web.get("/health", health), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, host, port)
        yield
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except (OSError, UnicodeError) as error:
        raise SetupError(
            f'Parlour cannot listen on {host}:{port} ({error}). Change "monitoring" in config.json, or give this '
            "process a --monitoring-port of its own."
        ) from None
    log.info("Serving /health and /metrics on %s:%s.", host, port)
