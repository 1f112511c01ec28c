"""Keeps two bots from serving the same shards, which would answer every question twice.

The operating system or the database server holds the locks, so a process that is killed leaves none behind.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine, func, select, text

from parlour.errors import SetupError, StorageError
from parlour.storage import markers
from parlour.storage.db import schema
from parlour.storage.db.faults import UnavailableError, about, explained
from parlour.storage.db.location import Location, create_file

SHARD_LOCKS = schema.SCHEMA_LOCK + 1
COUNT_LOCKS = schema.SCHEMA_LOCK + 2
IDENTIFY_LOCK = schema.SCHEMA_LOCK + 3
EVERY_SHARD = 0  # the shard count of a process that takes them all, however many Discord asks for
LAST_IDENTIFY = "last-identify"

_OTHER_COUNT = text("""
    SELECT objid FROM pg_locks JOIN pg_database ON pg_database.oid = pg_locks.database
    WHERE datname = current_database() AND locktype = 'advisory' AND objsubid = 2 AND classid = :kind AND objid <> :own
""")


class Claim(Protocol):
    """One process's sole right to serve some shards from a database."""

    def confirm(self) -> None:
        """Raises SetupError if the claim has been lost for good."""


@contextmanager
def claim(url: str, shard_ids: Sequence[int] | None = None, shard_count: int | None = None) -> Iterator[Claim]:
    """By default, every shard. Take it before opening the database, which may upgrade it under a running bot."""
    location = Location(url)
    if not location.path:
        held: _OnFile | _OnServer = _OnServer(location, shard_ids or [0], shard_count or EVERY_SHARD)
    elif shard_ids and len(shard_ids) != shard_count:
        raise SetupError("Several processes need PostgreSQL. Set DATABASE_URL, or leave out --shards.")
    else:
        held = _OnFile(location.path)
    try:
        held.take()
        yield held
    finally:
        held.release()


class _OnFile:
    def __init__(self, path: Path) -> None:
        create_file(path)
        self._path = path
        self._inode = path.stat().st_ino
        self._lock = FileLock(f"{path.resolve()}.lock", blocking=False, mode=0o600)

    def take(self) -> None:
        try:
            self._lock.acquire()
        except Timeout:
            raise SetupError(f"Parlour is already running on {self._path}. Stop that one first.") from None
        except OSError as error:
            raise StorageError(f"{self._lock.lock_file} cannot be created: {error.strerror}.") from None

    def confirm(self) -> None:
        if not (self._path.exists() and self._path.stat().st_ino == self._inode):
            raise SetupError(f"{self._path} was moved, deleted or replaced while Parlour was using it.")

    def release(self) -> None:
        self._lock.release()


class _OnServer:
    """Advisory locks, which last as long as their connection: one for each shard, and a shared one for the count."""

    def __init__(self, location: Location, shard_ids: Sequence[int], shard_count: int) -> None:
        self._location = location
        self._shard_ids = shard_ids
        self._shard_count = shard_count
        self._engine: Engine = location.engine().execution_options(isolation_level="AUTOCOMMIT")
        self._connection: Connection | None = None

    def take(self) -> None:
        with about(self._location), explained():
            self._connection = connection = self._engine.connect()
            connection.execute(select(func.pg_advisory_lock_shared(COUNT_LOCKS, self._shard_count)))
            if (other := connection.scalar(_OTHER_COUNT, {"kind": COUNT_LOCKS, "own": self._shard_count})) is not None:
                how = "with every shard" if other == EVERY_SHARD else f"with --shard-count {other}"
                raise SetupError(
                    f"Parlour is already running on {self._location} {how}. Stop it first: processes that run "
                    "together need the same --shard-count."
                )
            for shard_id in self._shard_ids:
                if not connection.scalar(select(func.pg_try_advisory_lock(SHARD_LOCKS, shard_id))):
                    which = f" with shard {shard_id}" if self._shard_count else ""
                    raise SetupError(f"Parlour is already running on {self._location}{which}. Stop that one first.")

    def confirm(self) -> None:
        """The locks go when the server restarts, so they are taken again as soon as it is back."""
        with suppress(UnavailableError), explained():
            if self._connection and not self._connection.invalidated:
                self._connection.execute(select(1))
                return
        self.release()
        self.take()

    def release(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
        self._engine.dispose()


def take_identify_slot(connection: Connection, spacing: float) -> float:
    """How long this process must wait to identify. Discord spaces a bot's identifies across all its processes."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(IDENTIFY_LOCK)))
    now = time.time()
    last = markers.get(connection, LAST_IDENTIFY)
    slot = max(now, float(last or 0) + spacing)
    markers.put(connection, LAST_IDENTIFY, str(slot))
    return slot - now
