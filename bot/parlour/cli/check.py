"""`parlour check`."""

import shutil
import sys
import textwrap
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from parlour.cli.findings import Finding

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}
VERDICT_WIDTH, PART_WIDTH = 9, 10


@click.command()
def check() -> None:
    """Find what is wrong with the set-up, and how to mend it.

    It tries the config, prompts, tools, database, models, token and intents, and spends nothing.
    """
    import asyncio

    if faults := asyncio.run(_report()):
        click.secho(f"\n{faults} {'fault' if faults == 1 else 'faults'} to mend.", bold=True)
        raise click.exceptions.Exit(1)
    click.secho("\nReady. Start the bot with `parlour run`.", bold=True)


async def _report() -> int:
    """Prints each finding as it comes, and counts the faults."""
    from parlour.cli.findings import findings

    faults = 0
    async for finding in findings():
        click.echo(_row(finding))
        faults += finding.verdict == "fault"
    return faults


def _row(finding: "Finding") -> str:
    lines, margin = finding.text.splitlines(), VERDICT_WIDTH + PART_WIDTH
    if sys.stdout.isatty():  # paths and links stay whole, to be copied
        width = max(shutil.get_terminal_size().columns - margin, 20)
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [part for line in lines for part in wrapper.wrap(line)]
    verdict = click.style(finding.verdict.ljust(VERDICT_WIDTH), fg=COLOURS[finding.verdict])
    return verdict + click.style(finding.part.ljust(PART_WIDTH), bold=True) + f"\n{' ' * margin}".join(lines)
