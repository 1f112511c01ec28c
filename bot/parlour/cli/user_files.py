"""`parlour export` and `parlour import`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from parlour.errors import InputError, NotFoundError, ParlourError

if TYPE_CHECKING:
    from parlour.config import Config
    from parlour.storage import Database


@click.command("export")
@click.argument("users", nargs=-1)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to. Without it, one user's file is printed, and several go to export/.",
)
def export_command(users: tuple[str, ...], output: Path | None) -> None:
    """Write the conversations of USERS, or of everyone, as JSON files."""
    import asyncio

    from parlour.config import load_config
    from parlour.storage import Database

    config = load_config(required=False)
    if not output and len(users) != 1:
        output = Path("export")
    with closing(Database(config.database_url)) as database:
        asyncio.run(_export(config, database, users, output))


async def _export(config: "Config", database: "Database", users: tuple[str, ...], folder: Path | None) -> None:
    from parlour.storage.user_files import codec, exporting
    from parlour.storage.user_files.mirror import UserFiles, replace_file

    files = UserFiles(config, database)
    chosen = [*map(codec.checked_user_id, users)] or await database.read(exporting.users)
    for user_id in chosen:
        await files.adopt(user_id)  # the folder may be logPath itself
        document = await database.read(exporting.document, user_id, exporting.prompts_of(config))
        if not document["conversations"]:
            raise NotFoundError(f'{database.name} has no conversations of the user "{user_id}".')
        if folder:
            await replace_file(codec.locate(folder, user_id), codec.encode(document))
        else:
            click.echo(codec.encode(document), nl=False)
    if folder:
        click.echo(f"User files written to {folder}: {len(chosen)}")


@click.command("import")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--user", help="Give the conversations to this user, such as a Discord id, whoever the files name.")
def import_command(paths: tuple[Path, ...], user: str | None) -> None:
    """Add the conversations in user files, or in folders of them."""
    import asyncio

    from parlour.config import load_config
    from parlour.storage import Database

    found = [file for path in paths for file in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
    if not found:
        raise NotFoundError(f"There is no .json file in {', '.join(map(str, paths))}.")
    config = load_config(required=False)
    with closing(Database(config.database_url)) as database:
        if not asyncio.run(_import(config, database, found, user)):
            raise click.exceptions.Exit(1)


async def _import(config: "Config", database: "Database", paths: list[Path], user: str | None) -> bool:
    """Whether every file could be used. A bad one does not hold up the rest."""
    from parlour.storage.user_files import codec, importing
    from parlour.storage.user_files.mirror import UserFiles

    files = UserFiles(config, database)
    all_used = True
    for path in paths:
        try:
            document = codec.read(path)
            user_id = codec.checked_user_id(user or document.get("userId", path.stem))
            await files.adopt(user_id)
            added = await importing.add(database, user_id, document)
            await files.write(user_id)
        except ParlourError as error:
            click.echo(f"Error: {path}: {error}" if isinstance(error, InputError) else f"Error: {error}", err=True)
            all_used = False
        else:
            click.echo(
                f"{path}: user {user_id!r}: {added} added, {len(document['conversations']) - added} already there"
            )
    return all_used
