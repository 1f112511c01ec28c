"""Runs SQL off the event loop: one writer thread that commits in batches, and a few readers."""

import asyncio
import contextlib
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import orjson
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from parlour.errors import SetupError, StorageError
from parlour.i18n import _
from parlour.storage import schema

READERS = 3
BUSY_SECONDS = 10

P = ParamSpec("P")
T = TypeVar("T")
Job = tuple[Callable[[Connection], Any], Future[Any]]


class Database:
    """Belongs to no event loop, so one program can use it under several in turn."""

    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.path = Path(self.url.database or "").absolute() if self.url.get_backend_name() == "sqlite" else None
        self._waiting: deque[Job] = deque()
        self._writer = ThreadPoolExecutor(1, "parlour-write")
        self._readers = ThreadPoolExecutor(READERS, "parlour-read")
        self.engine = _sqlite(self.url, self.path) if self.path else _postgres(self.url)
        try:
            with self._transaction() as connection:
                schema.prepare(connection)
        except StorageError as error:
            self.close()
            raise StorageError(f"{self.name}: {error}") from None

    @property
    def name(self) -> str:
        return str(self.path or self.url.render_as_string(hide_password=True))

    async def read(self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            with _explained(), self.engine.connect() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    def write(
        self, change: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Queues an all-or-nothing change, in call order. It happens even if its caller is then cancelled."""
        result = Future[T]()
        self._waiting.append((lambda connection: change(connection, *args, **kwargs), result))

        def run() -> T:
            if not result.done():
                self._commit_waiting()
            return result.result()

        return asyncio.shield(asyncio.get_running_loop().run_in_executor(self._writer, run))

    async def maintain(self, chore: Callable[[Connection], T]) -> T:
        """Runs, between writes, what cannot run inside a transaction: a checkpoint or a vacuum."""

        def run() -> T:
            with _explained(), self.engine.connect() as connection:
                return chore(connection.execution_options(isolation_level="AUTOCOMMIT"))

        return await asyncio.get_running_loop().run_in_executor(self._writer, run)

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self.engine.dispose()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with _explained(), self.engine.begin() as connection:
            if self.path:
                # Taking the write lock first lets SQLite wait for another process instead of failing midway.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _commit_waiting(self) -> None:
        # On PostgreSQL, row locks held across a batch could deadlock with another process's batch.
        batch = [self._waiting.popleft() for _job in range(len(self._waiting) if self.path else 1)]
        if len(batch) == 1 or not self._commit(batch):
            for job in batch:
                self._commit([job])

    def _commit(self, batch: list[Job]) -> bool:
        """One failure undoes the batch, whose changes are then made singly. So a change must touch only SQL."""
        try:
            with self._transaction() as connection:
                values = [change(connection) for change, _result in batch]
        except Exception as error:
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            return False
        for (_change, result), value in zip(batch, values, strict=True):
            result.set_result(value)
        return True


def _parse(url: str) -> URL:
    mend = "Use sqlite:///path/to/parlour.db or postgresql://user@host/database."
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise SetupError(f"DATABASE_URL is not a URL. {mend}") from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise SetupError(f"DATABASE_URL names no database that Parlour can keep data in. {mend}")
    return parsed.set(drivername="sqlite")


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        hide_parameters=True,
        pool_use_lifo=True,
        json_serializer=lambda value: orjson.dumps(value).decode(),
        json_deserializer=orjson.loads,
        **options,
    )


def _sqlite(url: URL, path: Path) -> Engine:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Never open an existing file here: closing it would drop this process's SQLite locks on it.
        with contextlib.suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)  # SQLite gives the log the same mode
    except OSError as error:
        raise StorageError(f"{path} cannot be created: {error.strerror}.") from None
    engine = _engine(url, connect_args={"timeout": BUSY_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: URL) -> Engine:
    try:
        return _engine(url, pool_pre_ping=True, connect_args={"connect_timeout": BUSY_SECONDS})
    except ImportError:
        raise SetupError('PostgreSQL needs an extra. In the Parlour folder, run: pip install ".[postgres]"') from None


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except IntegrityError:
        raise StorageError(_("That was changed or deleted in the meantime. Try again.")) from None
    except DBAPIError as error:
        raise StorageError(_explain(error)) from error


def _explain(error: DBAPIError) -> str:
    code = str(getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None) or "")
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "53100")):
        return _("The database cannot be written: its disk is full or failing. The operator must free some space.")
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
        return _("The database is locked by another program. The operator must close that program.")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX")):
        return _("The database is damaged. The operator must restore a backup.")
    if code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
        return _("The database cannot be opened for writing. The operator must check the file's permissions.")
    if not code or code.startswith(("08", "28", "3D", "57")):
        return _("The database server cannot be reached, or refuses Parlour. The operator must check DATABASE_URL.")
    return _("The database failed with the error {code}.", code=code)
