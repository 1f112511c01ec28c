"""Copies every row of one database into an empty one, of either kind, and checks the copy before keeping it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from hashlib import blake2b
from typing import Any

from sqlalchemy import Connection, LargeBinary, Row, Table, func, literal, select, text

from parlour.errors import StorageError
from parlour.storage.db import schema
from parlour.storage.db.database import Database
from parlour.storage.db.faults import about, explained
from parlour.storage.db.location import Location
from parlour.storage.search import message_index

BATCH = 500
BATCH_OF_BYTES = 8  # for tables whose rows hold files


def copy(source: Location, target: Database) -> int:
    """The number of rows. On any error the target stays empty. The source may be in use, and is only read."""
    tables = [table for table in schema.all_tables() if table.name not in {*message_index.DERIVED, schema.version.name}]
    with _frozen(source) as reading, about(f"{source} to {target.name}"), target.transaction() as writing:
        if any(writing.scalar(select(literal(1)).select_from(table).limit(1)) for table in tables):
            raise StorageError("The second database already holds data, and is never overwritten. Use an empty one.")
        rows = sum(_copy_table(table, reading, writing) for table in tables)
        message_index.rebuild(writing)
        return rows


@contextmanager
def _frozen(location: Location) -> Iterator[Connection]:
    """The database as it is at one moment."""
    with ExitStack() as stack:
        engine = location.engine()
        stack.callback(engine.dispose)
        with about(location), explained():
            connection = stack.enter_context(engine.connect())
            connection.exec_driver_sql("BEGIN" if location.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            schema.require_current(connection)
        yield connection


def _copy_table(table: Table, reading: Connection, writing: Connection) -> int:
    rows = digest = 0
    for batch in _batches(reading, table):
        writing.execute(table.insert(), [row._asdict() for row in batch])
        rows += len(batch)
        digest += _digest(batch)
    if sum(map(_digest, _batches(writing, table))) != digest:
        raise StorageError(f'The copy of the table "{table.name}" differs from the original, so nothing was kept.')
    if table.autoincrement_column is not None and (last := _last_id(reading, table)):
        _set_last_id(writing, table, last)
    return rows


def _batches(connection: Connection, table: Table) -> Iterator[Sequence[Row[Any]]]:
    size = BATCH_OF_BYTES if any(isinstance(column.type, LargeBinary) for column in table.c) else BATCH
    return connection.execute(select(table).execution_options(yield_per=size)).partitions()


def _digest(rows: Sequence[Row[Any]]) -> int:
    """A sum, since the two databases return rows in different orders."""
    return sum(int.from_bytes(blake2b(ascii(tuple(row)).encode(), digest_size=16).digest()) for row in rows)


def _last_id(connection: Connection, table: Table) -> int:
    """Deleted rows count too: an id is never used twice."""
    if connection.dialect.name == "postgresql":
        return connection.scalar(select(func.pg_sequence_last_value(_sequence(table)))) or 0
    counted = connection.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
    return counted or connection.scalar(select(func.max(table.autoincrement_column))) or 0


def _set_last_id(connection: Connection, table: Table, last: int) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.setval(_sequence(table), last)))
    elif table.dialect_options["sqlite"]["autoincrement"]:
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :seq)"), {"name": table.name, "seq": last})


def _sequence(table: Table) -> Any:
    assert table.autoincrement_column is not None
    return func.pg_get_serial_sequence(table.name, table.autoincrement_column.name)
