"""`parlour demo`."""

import os
import sys
from contextlib import closing, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from parlour.errors import SetupError

if TYPE_CHECKING:
    from parlour.config import Config
    from parlour.storage import Database


@click.command()
@click.option("--model", help="Run every agent on this local model: a GGUF file or a Hugging Face repository.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def demo(model: str | None, no_browser: bool) -> None:
    """Try the bot in your browser, with no token and no key.

    An agent whose provider has no key runs on a small local model.
    """
    import asyncio

    from parlour.cli.demo_config import database_path, demo_config
    from parlour.storage import Database

    if not find_spec("simcord"):
        raise SetupError('The demo needs an extra. In Parlour\'s folder, run: pip install ".[demo]"')
    config = demo_config(model)
    click.echo(_introduction(config))
    with closing(Database(f"sqlite:///{database_path(config)}")) as database, suppress(asyncio.CancelledError):
        asyncio.run(_serve(config, database, opens_browser=not no_browser and _has_desktop()))
    click.echo("\nThe demo has stopped. Its conversations will be there next time.")


def _introduction(config: "Config") -> str:
    from parlour.providers import DEMO_MODEL

    agent = config.default_agent
    if agent.provider != "local":
        return f'Starting the demo with {agent.model} from "{agent.provider}", on your key.'
    text = f"Starting the demo with the local model {agent.model}."
    if agent.model == DEMO_MODEL:
        text += " The first start downloads it."
        text += "\nIt is tiny: it makes things up and uses no tools. For better answers, put a key in .env."
    return text


def _has_desktop() -> bool:
    """Without one, `webbrowser` would fill the terminal with a text browser."""
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


async def _serve(config: "Config", database: "Database", *, opens_browser: bool) -> None:
    """Runs until Ctrl-C or SIGTERM."""
    import asyncio
    import signal
    import threading
    import webbrowser

    from parlour.discord.demo import open_demo

    loop = asyncio.get_running_loop()
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
    async with open_demo(config, database) as running:
        click.echo(
            f"\n  In a server:  {running.server.url}\n  In a DM:      {running.dm.url}\n\n"
            f"Conversations are kept in {database.name}. Press Ctrl-C to stop."
        )
        if opens_browser:  # some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=[running.server.url], daemon=True).start()
        await running.server.wait_closed()
