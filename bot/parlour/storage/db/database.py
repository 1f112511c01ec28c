"""Runs SQL off the event loop: one writer thread that commits in batches, and a few readers."""

import asyncio
import contextlib
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from sqlalchemy import Connection

from parlour.errors import StorageError
from parlour.i18n import in_english
from parlour.storage.db import direct, schema
from parlour.storage.db.faults import DamagedError, DeadlockError, UnavailableError, about, explained
from parlour.storage.db.location import Location

READERS = 3
CHECKPOINT_STEPS = 8
PATIENCE_SECONDS = 120
RETRY_SECONDS = 0.5
SHARING_SECONDS = 0.1

P = ParamSpec("P")
T = TypeVar("T")
Change = Callable[[Connection], Any]
Outcome = tuple[Any, Exception | None]
"""What a change returned, or what it raised."""


class _Job(NamedTuple):
    change: Change
    result: asyncio.Future[Any]
    retry_until: float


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
        self._waiting: deque[_Job] = deque()
        self._idle: list[Connection] = []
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
        return self._write(lambda connection: change(connection, *args, **kwargs), PATIENCE_SECONDS)

    def write_with_next(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Like `write_patiently`, but it waits a moment for another write, to share the cost of its commit."""
        return self._write(lambda connection: change(connection, *args, **kwargs), PATIENCE_SECONDS, can_wait=True)

    async def write_bulk(self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Like `write`, for one small step of a long job. Steps queue apart, so no `write` waits for more than one."""

        def commit() -> T:
            self._commit_waiting()  # a deletion must not overtake a write of what it deletes
            [(value, error)] = self._commit([lambda connection: change(connection, *args, **kwargs)])
            if error:
                raise error
            return cast(T, value)

        def run() -> T:
            # SQLite's own checkpoint would run in the writer, and hold up every write.
            if self.path and not next(self._bulk_steps) % CHECKPOINT_STEPS:
                with self._connection() as connection:
                    connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")
            return self._writer.submit(commit).result()

        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(self._bulk_queue, run))

    async def maintain(self, chore: Callable[[Connection], T]) -> T:
        """Runs, between writes, what cannot run inside a transaction, such as a checkpoint."""

        def run() -> T:
            self._refuse_if_damaged()
            with self._connection(reuse=False) as connection:
                return chore(connection.execution_options(isolation_level="AUTOCOMMIT"))

        return await asyncio.get_running_loop().run_in_executor(self._writer, run)

    @contextlib.contextmanager
    def transaction(self, pragma: str = "") -> Iterator[Connection]:
        """Blocks, so the event loop uses `write`. `pragma` is a SQLite setting that must come before it begins."""
        self._refuse_if_damaged()
        with self._connection(reuse=not pragma) as connection, connection.begin():
            if self.path:
                if pragma:
                    connection.exec_driver_sql(f"PRAGMA {pragma}")
                # Taking the write lock first lets SQLite wait for another process instead of failing midway.
                direct.driver_of(connection).execute("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self._bulk_queue.shutdown()
        self._writer.shutdown()
        self._commit_waiting()  # those that were waiting for another write
        self._readers.shutdown()
        while self._idle:
            self._idle.pop().close()
        self.engine.dispose()

    @contextlib.contextmanager
    def _connection(self, reuse: bool = True) -> Iterator[Connection]:
        """Turn `reuse` off for work that changes the connection's settings."""
        connect = self._reused if reuse and self.path else self.engine.connect
        try:
            with explained(), connect() as connection:
                yield connection
        except UnavailableError as error:
            self.fault = in_english(error)
            if isinstance(error, DamagedError):
                self._damage = self.fault
            raise

    @contextlib.contextmanager
    def _reused(self) -> Iterator[Connection]:
        """SQLAlchemy's pool takes longer to hand out a connection than SQLite takes for most statements."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.engine.connect()
        try:
            yield connection
            connection.rollback()
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)

    def _refuse_if_damaged(self) -> None:
        """Writing to a damaged database can destroy what could still be rescued."""
        if self._damage:
            raise DamagedError(self._damage)

    def _write(
        self, change: Callable[[Connection], T], patience: float = 0, can_wait: bool = False
    ) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        job = _Job(change, loop.create_future(), time.monotonic() + patience)
        if can_wait:
            self._waiting.append(job)
            loop.call_later(SHARING_SECONDS, self._call_writer_for, job)
        else:
            self._queue(job)
        return job.result

    def _queue(self, job: _Job) -> None:
        self._waiting.append(job)
        self._writer.submit(self._commit_waiting)

    def _call_writer_for(self, job: _Job) -> None:
        is_made = job.result.done() and not job.result.cancelled()
        if self._waiting and not is_made:
            self._writer.submit(self._commit_waiting)

    def _commit_waiting(self) -> None:
        jobs = [self._waiting.popleft() for _job in range(len(self._waiting))]
        # On PostgreSQL, row locks held across a batch could deadlock with another process's batch.
        batches = [jobs] if self.path and jobs else [[job] for job in jobs]
        for batch in batches:
            outcomes = self._commit([job.change for job in batch])
            pairs = zip(batch, outcomes, strict=True)
            for loop, of_loop in itertools.groupby(pairs, key=lambda pair: pair[0].result.get_loop()):
                with contextlib.suppress(RuntimeError):  # the loop has closed, so nobody waits
                    loop.call_soon_threadsafe(self._report, list(of_loop))

    def _commit(self, changes: list[Change]) -> list[Outcome]:
        """One failure undoes the batch, and its changes are then made one by one. So a change must touch only SQL."""
        has_begun = False
        try:
            with self.transaction() as connection:
                has_begun = True
                return [(change(connection), None) for change in changes]
        except DeadlockError:
            return self._commit(changes)
        except Exception as error:
            if has_begun and len(changes) > 1:
                return [self._commit([change])[0] for change in changes]
            return [(None, error)] * len(changes)  # or each change would wait for a locked database in turn

    def _report(self, finished: list[tuple[_Job, Outcome]]) -> None:
        for job, (value, error) in finished:
            if job.result.cancelled():
                continue
            may_pass = isinstance(error, UnavailableError) and not isinstance(error, DamagedError)
            if may_pass and time.monotonic() < job.retry_until:
                job.result.get_loop().call_later(RETRY_SECONDS, self._retry, job)
            elif isinstance(error, StopIteration):  # a future refuses it
                job.result.set_exception(RuntimeError("A change raised StopIteration."))
            elif error:
                job.result.set_exception(error)
            else:
                job.result.set_result(value)

    def _retry(self, job: _Job) -> None:
        if job.result.cancelled():
            return
        try:
            self._queue(job)
        except RuntimeError as error:  # the database has been closed
            job.result.set_exception(error)
