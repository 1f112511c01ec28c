"""Where a database is, and how connections to it are set up."""

import contextlib
import sqlite3
import uuid
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from parlour.errors import SetupError, StorageError
from parlour.storage.db.sql import JSON_CODEC

BUSY_SECONDS = 10
PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")
RETURNS_BYTES = {"returns_bytes": True}
"""Options for a query that returns many bytes. PostgreSQL would otherwise spell them out in hexadecimal."""
BINARY_FORMAT = 1
# Both ends notice within half a minute that the other's host has died, which frees its locks.
CLIENT_KEEPALIVE = {"keepalives_idle": 15, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 30_000}
SERVER_KEEPALIVE = "SET tcp_keepalives_idle=15; SET tcp_keepalives_interval=5; SET tcp_keepalives_count=3"


class Location:
    """A checked DATABASE_URL. It has a `path` only if it names a SQLite file."""

    def __init__(self, url: str) -> None:
        self.url = _parse(url)
        self.path: Path | None = None
        if self.url.get_backend_name() == "sqlite":
            self.path = Path(self.url.database or "").absolute()

    def __str__(self) -> str:
        """Without a password, wherever in the URL it was."""
        return str(self.path or self.url.set(drivername="postgresql", query={}).render_as_string(hide_password=True))

    def engine(self) -> Engine:
        """Creates a SQLite file that is missing."""
        if not self.path:
            return _postgres(self.url)
        create_file(self.path)
        return _sqlite(self.url)


class InMemory(Location):
    """A SQLite database that no file holds. It takes up to 1 GiB, and lasts until `close`."""

    def __init__(self) -> None:
        name = f"file:/parlour-{uuid.uuid4().hex}"
        super().__init__(f"sqlite:///{name}?vfs=memdb&uri=true")
        # SQLite frees the database when its last connection closes.
        self._keeper = sqlite3.connect(f"{name}?vfs=memdb", uri=True, check_same_thread=False)

    def __str__(self) -> str:
        return "The database in memory"

    def engine(self) -> Engine:
        return _sqlite(self.url)

    def close(self) -> None:
        self._keeper.close()


def sqlite_url(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def create_file(path: Path) -> None:
    """Only its owner can read it. SQLite gives the log the same mode."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Never open an existing file here: closing it would drop this process's SQLite locks on it.
        with contextlib.suppress(FileExistsError):
            path.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise StorageError(f"{path} cannot be created: {error.strerror}.") from None


def _parse(url: str) -> URL:
    advice = "Use sqlite:///path/to/parlour.db or postgresql://user@host/database."
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise SetupError(f"DATABASE_URL is not a URL. {advice}") from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise SetupError(f"DATABASE_URL names no database that Parlour can keep data in. {advice}")
    return parsed.set(drivername="sqlite")


def _engine(url: URL, **options: Any) -> Engine:
    return create_engine(url, hide_parameters=True, pool_use_lifo=True, **JSON_CODEC, **options)


def _sqlite(url: URL) -> Engine:
    engine = _engine(url, connect_args={"timeout": BUSY_SECONDS})

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _record: object) -> None:
        for pragma in PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: URL) -> Engine:
    try:
        engine = _engine(url, pool_pre_ping=True, connect_args={"connect_timeout": BUSY_SECONDS, **CLIENT_KEEPALIVE})
    except ImportError:
        raise SetupError('PostgreSQL needs an extra. In the Parlour folder, run: pip install ".[postgres]"') from None

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        # With JIT, a query that only looks costly is first compiled, which takes half a second.
        connection.execute(f"SET lock_timeout='{BUSY_SECONDS}s'; SET jit=off; {SERVER_KEEPALIVE}")
        connection.commit()

    @event.listens_for(engine, "before_cursor_execute")
    def choose_format(_connection: object, cursor: Any, _sql: str, _values: object, context: Any, _many: bool) -> None:
        if context.execution_options.get("returns_bytes"):
            cursor.format = BINARY_FORMAT

    return engine
