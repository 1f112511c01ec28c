"""Overwrites the leftovers of deleted rows in SQLite's files. `leftovers` explains what those are."""

import asyncio
import sys
from pathlib import Path

from filelock import AsyncFileLock
from sqlalchemy import Connection

from parlour.errors import StorageError
from parlour.storage.db import leftovers
from parlour.storage.db.location import BUSY_SECONDS


def lock(path: Path) -> AsyncFileLock:
    """Hold it around `overwrite_leftovers`. Two of those at once would keep each other waiting."""
    return AsyncFileLock(f"{path.resolve()}.overwrite.lock", mode=0o600)


def try_to_empty_log(connection: Connection) -> None:
    """Does nothing if someone is reading from the log. Run it with `Database.maintain`."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout={int(leftovers.READER_SECONDS * 1000)}")
    try:
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")


async def overwrite_leftovers(path: Path) -> None:
    """When it returns, no byte of the database's files holds anything that was deleted before it began."""
    command = (sys.executable, "-I", "-S", leftovers.__file__, path)
    process = await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.PIPE)
    try:
        _output, complaint = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode == leftovers.IN_USE:
        raise StorageError(
            f"Another program is using {path}, so deleted text may still be in its files. "
            "Close that program. The bot tries again every hour."
        )
    if process.returncode:
        cause = complaint.decode(errors="replace").strip() or "the process was stopped"
        raise StorageError(f"Deleted text may still be in {path}: {cause}.")
