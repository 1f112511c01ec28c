"""`parlour init`."""

import click

NEXT = """
Next:
  parlour demo    try it in your browser, with no token and no key
  parlour run     go on Discord; it asks for a provider, its key and the bot's token
  parlour check   find out what is missing"""


@click.command()
def init() -> None:
    """Write a starter config.json, .env and agents/ here.

    A file that already exists is left as it is.
    """
    from parlour.config import starter

    for target, source in starter.files().items():
        click.echo(f"Wrote {target}" if starter.copy(source, target) else f"Kept  {target}, which already exists")
    click.echo(NEXT)
