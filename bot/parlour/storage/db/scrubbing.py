"""Clears deleted rows out of SQLite's files. Run these with `Database.maintain`.

`secure_delete` zeroes a deleted row and the pages that it frees. Two kinds of copy outlive it: older versions of its
page in the write-ahead log, and the bytes left behind wherever SQLite once moved the row to balance a tree.
"""

from sqlalchemy import Connection

from parlour.storage.db.location import BUSY_SECONDS

READER_MILLISECONDS = 50  # every write waits while a checkpoint waits


def size(connection: Connection) -> int:
    """The bytes that `rewrite` would copy."""
    pages, free, page_bytes = (
        connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * page_bytes)


def empty_log(connection: Connection) -> bool:
    """False if someone is still reading from it."""
    connection.exec_driver_sql(f"PRAGMA busy_timeout={READER_MILLISECONDS}")
    try:
        return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")


def rewrite(connection: Connection) -> None:
    """Builds the file anew from the live rows. It goes through the log, so empty that afterwards."""
    connection.exec_driver_sql("VACUUM")
