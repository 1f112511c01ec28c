"""`parlour privacy`: what /privacy does, for a member who asks the operator instead."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from parlour.config import Config
    from parlour.storage import Database

ARCHIVE_BYTES = 100 << 20

member_argument = click.argument("user_id", type=click.IntRange(1, 2**63 - 1))


@click.group()
def privacy() -> None:
    """Export or delete everything of one member. The bot may be running."""


@privacy.command("export")
@member_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="export",
    show_default=True,
    help="The folder to write to.",
)
def export_member(user_id: int, output: Path) -> None:
    """Write the conversations and files of the member with the Discord id USER_ID as ZIP archives."""
    import asyncio

    config, database = _open()
    with closing(database):
        asyncio.run(_export(config, database, user_id, output))


@privacy.command("delete")
@member_argument
@click.confirmation_option(prompt="Delete all of this member's conversations and files for good?")
def delete_member(user_id: int) -> None:
    """Delete the conversations and files of the member with the Discord id USER_ID."""
    import asyncio

    config, database = _open()
    with closing(database):
        asyncio.run(_delete(config, database, user_id))


def _open() -> tuple["Config", "Database"]:
    """The config must exist: in the wrong folder, deleting from a new, empty database would look like success."""
    from parlour.config import load_config
    from parlour.storage import Database

    config = load_config()
    return config, Database(config.database_url)


async def _export(config: "Config", database: "Database", user_id: int, folder: Path) -> None:
    from parlour.privacy.export import Cursor, archives
    from parlour.storage.user_files.mirror import UserFiles, replace_file

    await UserFiles(config, database).adopt(str(user_id))
    async for archive in archives(database, user_id, ARCHIVE_BYTES, Cursor()):
        await replace_file(folder / archive.file.name, archive.file.data)
        click.echo(folder / archive.file.name)


async def _delete(config: "Config", database: "Database", user_id: int) -> None:
    from parlour.privacy.deleter import Deleter
    from parlour.privacy.overwriter import Overwriter
    from parlour.storage.user_files.mirror import UserFiles

    count = await Deleter(database, UserFiles(config, database)).delete_member(user_id)
    await Overwriter(database).run()
    click.echo(f"Deleted the member {user_id} from {database.name}. Conversations of their own: {count}")
