"""`parlour explain`."""

import shutil
import textwrap
from contextlib import closing
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from parlour.errors import NotFoundError, ParlourError, ProviderError

if TYPE_CHECKING:
    from parlour.storage import Database
    from parlour.storage.failures import StoredFailure

LISTED = 20
MIN_WIDTH = 100
NO_WORDS = "(The provider said nothing.)"


@click.command()
@click.argument("reference", required=False)
def explain(reference: str | None) -> None:
    """Show why answers failed, in the provider's own words.

    Give the REFERENCE that a failed answer showed. Without one, it lists the latest failures. The bot may be running.
    """
    import asyncio

    from parlour.cli.terminal.common import printable
    from parlour.config import load_config
    from parlour.storage import Database

    with closing(Database(load_config().database_url)) as database:
        report = _listing(database) if reference is None else _details(database, reference)
        click.echo(printable(asyncio.run(report)))


def with_reference(error: ParlourError) -> str:
    """An error for the terminal, with the command that explains it if it was stored."""
    if isinstance(error, ProviderError) and error.reference:
        return f"{error}\n`parlour explain {error.reference}` shows what the provider said."
    return str(error)


async def _listing(database: "Database") -> str:
    from parlour.storage import failures

    found = await database.read(failures.latest, LISTED)
    if not found:
        return f"No answer has failed at a provider in the last {failures.KEPT_DAYS} days."
    entries = [_entry(failure) for failure in found]
    return "\n".join([*entries, "", "The newest is first. For all of one, run `parlour explain REFERENCE`."])


def _entry(failure: "StoredFailure") -> str:
    width = max(shutil.get_terminal_size().columns, MIN_WIDTH) - 2
    words = " ".join(failure.words.split()) or NO_WORDS
    if len(words) > width:
        words = words[: width - 1] + "…"
    heading = [failure.reference, _time(failure), failure.agent, f"{failure.model} at {failure.provider}"]
    if failure.status:
        heading.append(f"HTTP {failure.status}")
    return f"{'  '.join(heading)}\n  {words}"


async def _details(database: "Database", reference: str) -> str:
    from parlour.storage import failures

    failure = await database.read(failures.find, reference)
    if not failure:
        raise NotFoundError(
            f"No failure has that reference. Failures are kept for {failures.KEPT_DAYS} days, and are deleted with "
            "their conversation. `parlour explain` lists the latest."
        )
    facts = {
        "Reference": failure.reference,
        "Time": _time(failure),
        "Member": failure.user_id or "none",
        "Agent": failure.agent,
        "Provider": failure.provider,
        "Model": failure.model,
        "Status": f"HTTP {failure.status}" if failure.status else "none",
    }
    rows = [f"{name:<11}{value}" for name, value in facts.items()]
    return "\n".join([*rows, "", textwrap.indent(failure.words or NO_WORDS, "  ")])


def _time(failure: "StoredFailure") -> str:
    return f"{datetime.fromtimestamp(failure.failed_at, UTC):%Y-%m-%d %H:%M:%S} UTC"
