"""`parlour run`."""

import click


@click.command()
def run() -> None:
    """Run the bot on Discord."""
    import logging
    import os

    import uvloop

    from parlour.config import load_config
    from parlour.discord.bot import Bot
    from parlour.discord.serving import serve
    from parlour.storage import Database

    logging.basicConfig(level=logging.INFO)
    config = load_config()
    database = Database(config.database_url)
    try:
        uvloop.run(serve(Bot(config, database), os.environ["DISCORD_TOKEN"]))
    finally:
        database.close()
