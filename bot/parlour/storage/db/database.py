"""Runs SQL off the event loop: one writer thread that commits in batches, and a few readers."""

import asyncio
import contextlib
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from parlour.errors import StorageError
from parlour.i18n import in_english
from parlour.storage.db import schema
from parlour.storage.db.faults import DamagedError, DeadlockError, UnavailableError, about, explained
from parlour.storage.db.location import Location

READERS = 3
CHECKPOINT_STEPS = 8
PATIENCE_SECONDS = 120
RETRY_SECONDS = 0.5
SHARING_SECONDS = 0.1

P = ParamSpec("P")
T = TypeVar("T")
Job = tuple[Callable[[Connection], Any], Future[Any]]


class Database:
    """The store. It belongs to no event loop, so one program can use it under several in turn."""

    def __init__(self, url: str | Location) -> None:
        location = url if isinstance(url, Location) else Location(url)
        self.url = location.url
        self.path = location.path
        self.name = str(location)
        self.fault = ""
        """Why the database was last unavailable. It stays until whoever reports it clears it."""
        self._damage = ""
        self._waiting: deque[Job] = deque()
        self._bulk_queue = ThreadPoolExecutor(1, "parlour-bulk")
        self._bulk_steps = itertools.count(1)
        self._writer = ThreadPoolExecutor(1, "parlour-write")
        self._readers = ThreadPoolExecutor(READERS, "parlour-read")
        self.engine = location.engine()
        schema.import_tables()  # before the write lock is taken, since a bot may be waiting for that
        try:
            # With foreign keys on, a migration that rebuilds a table would delete every row that refers to it.
            with about(self.name), self.transaction(pragma="foreign_keys=OFF") as connection:
                schema.prepare(connection)
        except StorageError:
            self.close()
            raise
        if self.path:
            self.engine.dispose()

    async def read(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            with self._connection() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Queues an all-or-nothing change, in call order. It happens even if its caller is then cancelled."""
        return self._write(lambda connection: change(connection, *args, **kwargs))

    def write_patiently(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Like `write`, for what must not be lost. While the database is locked or out of reach, it tries again."""
        return self._write_patiently(lambda connection: change(connection, *args, **kwargs))

    def write_with_next(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Like `write_patiently`, but it waits a moment for another write, to share the cost of its commit."""
        return self._write_patiently(lambda connection: change(connection, *args, **kwargs), can_wait=True)

    def _write(self, change: Callable[[Connection], T], can_wait: bool = False) -> asyncio.Future[T]:
        result = self._queue(change)
        if can_wait:
            asyncio.get_running_loop().call_later(SHARING_SECONDS, self._wake_writer_for, result)
        else:
            self._wake_writer()
        return asyncio.shield(asyncio.wrap_future(result))

    def _write_patiently(self, change: Callable[[Connection], T], can_wait: bool = False) -> asyncio.Future[T]:
        first = self._write(change, can_wait)

        async def until_written() -> T:
            deadline = time.monotonic() + PATIENCE_SECONDS
            attempt = first
            while True:
                try:
                    return await attempt
                except UnavailableError as error:
                    if isinstance(error, DamagedError) or time.monotonic() > deadline:
                        raise
                await asyncio.sleep(RETRY_SECONDS)
                attempt = self._write(change)

        return asyncio.create_task(until_written())

    async def write_bulk(self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `write`, for one small step of a long job. Steps queue apart, so no `write` waits for more than one."""

        def run() -> T:
            # SQLite's own checkpoint would run in the writer, and hold up every write.
            if self.path and not next(self._bulk_steps) % CHECKPOINT_STEPS:
                with self._connection() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")
            result = self._queue(lambda connection: change(connection, *args, **kwargs))
            self._wake_writer()
            return result.result()

        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(self._bulk_queue, run))

    async def maintain(self, chore: Callable[[Connection], T]) -> T:
        """Runs, between writes, what cannot run inside a transaction, such as a checkpoint."""

        def run() -> T:
            self._refuse_if_damaged()
            with self._connection() as connection:
                return chore(connection.execution_options(isolation_level="AUTOCOMMIT"))

        return await asyncio.get_running_loop().run_in_executor(self._writer, run)

    @contextlib.contextmanager
    def transaction(self, pragma: str = "") -> Iterator[Connection]:
        """Blocks, so the event loop uses `write`. `pragma` is a SQLite setting that must come before it begins."""
        self._refuse_if_damaged()
        with self._connection() as connection, connection.begin():
            if self.path:
                if pragma:
                    connection.exec_driver_sql(f"PRAGMA {pragma}")
                # Taking the write lock first lets SQLite wait for another process instead of failing midway.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self._bulk_queue.shutdown()
        self._writer.shutdown()
        self._commit_waiting()  # those that were waiting for another write
        self._readers.shutdown()
        self.engine.dispose()

    @contextlib.contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with explained(), self.engine.connect() as connection:
                yield connection
        except UnavailableError as error:
            self.fault = in_english(error)
            if isinstance(error, DamagedError):
                self._damage = self.fault
            raise

    def _refuse_if_damaged(self) -> None:
        """Writing to a damaged database can destroy what could still be rescued."""
        if self._damage:
            raise DamagedError(self._damage)

    def _queue(self, change: Callable[[Connection], T]) -> Future[T]:
        result = Future[T]()
        self._waiting.append((change, result))
        return result

    def _wake_writer(self) -> None:
        self._writer.submit(self._commit_waiting)

    def _wake_writer_for(self, result: Future[Any]) -> None:
        if not result.done():
            self._wake_writer()

    def _commit_waiting(self) -> None:
        while self._waiting:
            # On PostgreSQL, row locks held across a batch could deadlock with another process's batch.
            size = len(self._waiting) if self.path else 1
            self._commit([self._waiting.popleft() for _job in range(size)])

    def _commit(self, batch: list[Job]) -> None:
        """One failure undoes the batch, and its changes are then made one by one. So a change must touch only SQL."""
        has_begun = False
        try:
            with self.transaction() as connection:
                has_begun = True
                values = [change(connection) for change, _result in batch]
        except DeadlockError:
            self._commit(batch)
        except Exception as error:
            for job in batch:
                if has_begun and len(batch) > 1:
                    self._commit([job])
                else:  # otherwise each change would wait for a locked database in turn
                    job[1].set_exception(error)
        else:
            for (_change, result), value in zip(batch, values, strict=True):
                result.set_result(value)
