"""`parlour backup`, `parlour restore` and `parlour move`."""

import os
import time
from pathlib import Path

import click


@click.command()
@click.argument("path", required=False, default="", type=click.Path())
def backup(path: str) -> None:
    """Copy the database to one file, even while the bot runs.

    PATH is a new file, or a folder for a dated one. The default is storage/backups/.
    """
    from parlour.config import load_config
    from parlour.storage.db import backups

    config = load_config(required=False)
    target = Path(path) if path else config.folder / "storage" / "backups"
    if not path or path.endswith(("/", os.sep)) or target.is_dir():
        target /= time.strftime("parlour-%Y%m%d-%H%M%S.db", time.gmtime())
    backups.back_up(config.database_url, target)
    click.echo(f"Backed up to {target} ({target.stat().st_size / 1e6:,.1f} MB).")


@click.command()
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(path: Path) -> None:
    """Fill a new, empty database from the backup at PATH."""
    from parlour.config import load_config
    from parlour.storage.db import backups

    config = load_config(required=False)
    rows = backups.restore(path, config.database_url, config.folder / "storage")
    click.echo(f"Restored and verified {rows:,} rows.")


@click.command()
@click.argument("url")
def move(url: str) -> None:
    """Copy the SQLite database into the empty PostgreSQL one at URL.

    Stop the bot first. To keep the password off the command line, set PGPASSWORD.
    """
    from parlour.config import load_config
    from parlour.storage.db import backups

    rows = backups.move(load_config(required=False).database_url, url)
    click.echo(
        f"Copied and verified {rows:,} rows. Set DATABASE_URL in .env to that address, and start the bot.\n"
        "The SQLite file is still there. Delete it once all is well: members' deletions no longer reach it."
    )
