"""Backups. Whichever kind the database is, a backup is one SQLite file."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from parlour.errors import StorageError
from parlour.storage.db import transfer
from parlour.storage.db.database import Database
from parlour.storage.db.faults import DamagedError, about, explain
from parlour.storage.db.location import BUSY_SECONDS, Location, create_file, sqlite_url
from parlour.storage.db.locks import claim


def back_up(url: str, path: Path) -> None:
    """The database may be in use. `path` appears whole or not at all, and only its owner can read it."""
    source = Location(url)
    if path.exists():
        raise StorageError(f"{path} already exists, and a backup never overwrites. Choose another name.")
    with _scratch(path.parent) as draft:
        if source.path:
            _snapshot(source.path, draft)
        else:
            with closing(Database(sqlite_url(draft))) as target:
                transfer.copy(source, target)
        path.touch(exist_ok=False)
        draft.replace(path)


def restore(path: Path, url: str, scratch_folder: Path) -> int:
    """Fills an empty database from a backup of this release or an older one. Returns the number of rows."""
    with claim(url), _scratch(scratch_folder) as draft:
        try:
            _snapshot(path, draft)
        except DamagedError:
            raise StorageError(f"{path} is damaged, or is not a backup. Try another one.") from None
        try:
            Database(sqlite_url(draft)).close()  # upgrades the draft, so the backup stays as it is
            return _fill(url, draft)
        except StorageError as error:
            raise StorageError(str(error).replace(str(draft), str(path))) from None


def move(from_url: str, to_url: str) -> int:
    """Copies a SQLite database into an empty PostgreSQL one, while no bot can start on either."""
    source = Location(from_url).path
    if not source:
        raise StorageError("DATABASE_URL already names PostgreSQL. To change servers, use backup and restore.")
    if Location(to_url).path:
        raise StorageError("Give the address of a PostgreSQL database: postgresql://user@host/database.")
    _require(source)
    with claim(from_url), claim(to_url):
        Database(from_url).close()
        return _fill(to_url, source)


def _fill(url: str, source: Path) -> int:
    try:
        target = Database(url)
    except DamagedError:
        raise StorageError(f"{Location(url)} is damaged, and is never overwritten. Move it aside first.") from None
    with closing(target):
        return transfer.copy(Location(sqlite_url(source)), target)


def _require(path: Path) -> None:
    if not (path.is_file() and path.stat().st_size):
        raise StorageError(f"There is no database at {path}.")


def _snapshot(source: Path, draft: Path) -> None:
    """SQLite copies the pages under one read lock, which holds up no writer."""
    _require(source)
    create_file(draft)
    with about(source):
        try:
            with (
                closing(sqlite3.connect(source, timeout=BUSY_SECONDS)) as live,
                closing(sqlite3.connect(draft)) as copy,
            ):
                # Reading first gives up on a locked database, where `backup` would wait for ever.
                if not live.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchall():
                    raise StorageError("The database holds nothing of Parlour's.")
                live.backup(copy)
                if copy.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
                    raise DamagedError("The database is damaged, so no copy was kept. Restore an earlier backup.")
        except sqlite3.Error as error:
            raise explain(error) from None


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """A place for a draft beside the data, since the system's temporary folder may not be encrypted."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.absolute()) as scratch:
            yield Path(scratch, "parlour.db")
    except OSError as error:
        raise StorageError(f"{folder} cannot be written: {error.strerror}.") from None
