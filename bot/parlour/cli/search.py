"""`parlour search`."""

import textwrap
from contextlib import AsyncExitStack, closing
from typing import TYPE_CHECKING

import click

from parlour.errors import SetupError

if TYPE_CHECKING:
    from parlour.config import Agent, Config
    from parlour.retrieval import Passage


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--agent", "agent_id", help="An agent in config.json. The default is the default agent.")
def search(query: tuple[str, ...], agent_id: str | None) -> None:
    """Show the passages that a QUERY finds in an agent's documents.

    It first indexes what has changed in the agent's folder. No chat model is called, and the bot may be running.
    """
    import asyncio

    from parlour.cli.terminal.common import printable
    from parlour.config import load_config
    from parlour.retrieval.citing import addresses_of, link_to

    config = load_config()
    agent = config.agent(agent_id) if agent_id else config.default_agent
    if not (agent.retrieval and agent.documents):
        raise SetupError(
            f'The agent "{agent.id}" has no documents. Set its "retrieval" and "documents" in config.json.'
        )
    found = asyncio.run(_find(config, agent, " ".join(query)))
    if not found:
        click.echo("Nothing in the documents fits that query.")
    for number, passage in enumerate(found, 1):
        click.secho(printable(f"[{number}] {passage.place}"), bold=True)
        if link := link_to(passage, addresses_of(agent).get(passage.library)):
            click.echo(printable(link))
        click.echo(printable(textwrap.indent(passage.excerpt, "    ")) + "\n")


async def _find(config: "Config", agent: "Agent", query: str) -> list["Passage"]:
    from parlour.cli.terminal.common import printable
    from parlour.providers import Providers
    from parlour.retrieval import Libraries
    from parlour.storage import Database

    assert agent.documents
    async with AsyncExitStack() as stack:
        database = stack.enter_context(closing(Database(config.database_url)))
        providers = Providers(config)
        stack.push_async_callback(providers.close)
        library = Libraries(config, database, providers)
        stack.push_async_callback(library.close)
        report = await library.sync_folder(agent.library, agent.documents, exclude=agent.documents_exclude)
        if report.indexed or report.removed or report.has_problems:
            click.echo(printable(str(report)), err=True)
        return await library.search([agent.library], query)
