"""Creates a new database, upgrades an older one and refuses a newer one."""

import importlib
import pkgutil
from functools import cache
from pathlib import Path

from sqlalchemy import Column, Connection, String, Table, func, inspect, select

from parlour.errors import StorageError
from parlour.storage.privacy.ownership import belongs_to_nobody
from parlour.storage.tables import metadata

REVISION = "0002"  # revisions are zero-padded counters, so they sort
MIGRATIONS = Path(__file__).with_name("migrations")
SCHEMA_LOCK = 0x7061726C  # any number that other programs on the same PostgreSQL database are unlikely to use

version = Table(
    "alembic_version", metadata, Column("version_num", String(32), primary_key=True), info=belongs_to_nobody()
)


def all_tables() -> list[Table]:
    """Parents come before their children."""
    import_tables()
    return metadata.sorted_tables


@cache
def import_tables() -> None:
    """Any module in `storage/` or one of its folders may define tables, except those of the database itself."""
    for module in pkgutil.walk_packages([str(Path(__file__).parents[1])], "parlour.storage."):
        if not module.name.startswith("parlour.storage.db."):
            importlib.import_module(module.name)


def prepare(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(SCHEMA_LOCK)))
    present = inspect(connection).get_table_names()
    if version.name not in present:
        if set(present) & metadata.tables.keys():
            raise StorageError("The database belongs to another program. Point DATABASE_URL at an empty one.")
        metadata.create_all(connection)
        connection.execute(version.insert().values(version_num=REVISION))
        return

    if (found := readable_revision(connection)) < REVISION:
        _upgrade(connection, found)


def readable_revision(connection: Connection) -> str:
    """The database's format. Raises StorageError if it is a newer release's."""
    found: str = connection.scalar(select(version.c.version_num)) or ""
    if found > REVISION:
        raise StorageError(
            f"The database was written by a newer release of Parlour (format {found}; this one reads {REVISION}). "
            "Upgrade Parlour, or restore a backup."
        )
    return found


def require_current(connection: Connection) -> None:
    """For those who may not upgrade the database, since a bot may be running on it."""
    if not inspect(connection).has_table(version.name):
        raise StorageError("The database holds nothing of Parlour's.")
    if readable_revision(connection) < REVISION:
        raise StorageError("The database is in an older format. Use the release that wrote it, or `parlour run` first.")


def _upgrade(connection: Connection, found: str) -> None:
    from alembic import command, config, util  # 12 MB that a current database never needs

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(settings, "head")
    except util.CommandError:
        raise StorageError(f'The database has the format "{found}", which no release of Parlour wrote.') from None
