"""`parlour check`."""

import shutil
import sys
import textwrap

import click

from parlour.cli.checks.finding import Finding

COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}
VERDICT_WIDTH = 9
PART_WIDTH = 10


@click.command()
@click.option("--ask", is_flag=True, help="Also ask each agent one short question, with its tools. It is billed.")
def check(ask: bool) -> None:
    """Find what is wrong with the set-up, and how to fix it.

    It tries the config, prompts, tools, database, models, token and intents. Without --ask, it spends nothing.
    """
    import asyncio

    verdicts = asyncio.run(_report(ask))
    if faults := verdicts.count("fault"):
        click.secho(f"\n{_counted(faults, 'fault')} to fix.", bold=True)
        raise click.exceptions.Exit(1)
    summary = "No faults."
    if warnings := verdicts.count("warning"):
        summary = f"No faults, but {_counted(warnings, 'warning')}."
    click.secho(f"\n{summary} Start the bot with `parlour run`.", bold=True)
    if not ask:
        click.echo("Only a real question shows that a model answers and has credit: `parlour check --ask`.")


async def _report(ask: bool) -> list[str]:
    """Prints each finding as it comes, and returns their verdicts."""
    from parlour.cli.checks.findings import findings

    verdicts: list[str] = []
    async for finding in findings(ask=ask):
        click.echo(_row(finding))
        verdicts.append(finding.verdict)
    return verdicts


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _row(finding: Finding) -> str:
    lines = finding.text.splitlines()
    margin = VERDICT_WIDTH + PART_WIDTH
    if sys.stdout.isatty():  # paths and links stay whole, to be copied
        width = max(shutil.get_terminal_size().columns - margin, 20)
        wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
        lines = [part for line in lines for part in wrapper.wrap(line)]
    verdict = click.style(finding.verdict.ljust(VERDICT_WIDTH), fg=COLOURS[finding.verdict])
    return verdict + click.style(finding.part.ljust(PART_WIDTH), bold=True) + f"\n{' ' * margin}".join(lines)
