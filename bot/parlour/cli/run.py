"""`parlour run`."""

import re
from contextlib import closing

import click

from parlour.errors import ParlourError, outline

MAX_SHARDS = 4096  # ten million servers


def _shard_range(_context: click.Context, _parameter: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", text.strip())
    if not (match and (shard_ids := list(range(int(match[1]), int(match[2] or match[1]) + 1)))):
        raise click.BadParameter("Give one shard, such as 2, or a range, such as 0-3.")
    return shard_ids


@click.command()
@click.option("--shards", metavar="RANGE", callback=_shard_range, help="This process's shards, such as 0-3.")
@click.option(
    "--shard-count",
    type=click.IntRange(1, MAX_SHARDS),
    help="The number of shards of all processes together. Without it, Discord decides.",
)
@click.option(
    "--monitoring-port",
    type=click.IntRange(1, 65535),
    help="Serve /health and /metrics on this port, in place of the one in config.json.",
)
def run(shards: list[int] | None, shard_count: int | None, monitoring_port: int | None) -> None:
    """Run the bot on Discord.

    The first time, on a terminal, it asks for a provider, a model and the bot's token.
    """
    if shards and not (shard_count and shards[-1] < shard_count):
        raise click.UsageError(f"--shards needs a --shard-count above {shards[-1]}: shards are numbered from 0.")
    try:
        _run(shards, shard_count, monitoring_port)
    except (ParlourError, click.Abort):
        raise
    except Exception as error:
        raise click.ClickException(f"Parlour stopped on an unexpected {outline(error)}") from None


def _run(shards: list[int] | None, shard_count: int | None, monitoring_port: int | None) -> None:
    from parlour.cli import credentials, first_run, logs
    from parlour.config import load_config

    if credentials.can_ask() and first_run.is_due():
        from parlour.cli.first_run.questions import ask_and_save

        ask_and_save()
    config = load_config()
    token = credentials.ensure(config)
    logs.start()

    import asyncio

    from parlour.discord.bot import Bot
    from parlour.discord.process.serving import serve
    from parlour.storage import Database
    from parlour.storage.db.locks import claim

    with claim(config.database_url, shards, shard_count) as held, closing(Database(config.database_url)) as database:
        bot = Bot(config, database, shard_ids=shards, shard_count=shard_count)
        asyncio.run(serve(bot, token, held, monitoring_port))
