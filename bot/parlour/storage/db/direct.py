"""Runs the statements of every turn on SQLite's own driver. SQLAlchemy's way there takes twice as long as the SQL."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, cast

from sqlalchemy import Connection, Select
from sqlalchemy.dialects import sqlite
from sqlalchemy.sql.dml import UpdateBase

from parlour.storage.db.sql import JSON_CODEC

SQLITE = sqlite.dialect(paramstyle="named", **JSON_CODEC)

Statement = Select[*tuple[Any, ...]] | UpdateBase
Convert = Callable[[Any], Any]


class _Compiled(NamedTuple):
    sql: str
    constants: dict[str, Any]
    """The values that are part of the statement, and the defaults of the columns that it leaves out."""
    encoders: dict[str, Convert]
    decoders: dict[int, Convert]


def execute(connection: Connection, statement: Statement, *runs: Mapping[str, Any]) -> Sequence[Sequence[Any]]:
    """Runs it with each set of values, and returns its rows, whose columns have no names.

    Each statement is remembered, so build it only once.
    """
    if connection.dialect.name == "sqlite":
        return [row for values in runs for row in _on_sqlite(connection, statement, values)]
    result = connection.execute(statement, runs)
    return result.all() if result.returns_rows else []


def driver_of(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def _on_sqlite(connection: Connection, statement: Statement, values: Mapping[str, Any]) -> list[Any]:
    compiled = _compile(statement, tuple(values))
    bound = {**compiled.constants, **values}
    for name, encode in compiled.encoders.items():
        bound[name] = encode(bound[name])
    rows = driver_of(connection).execute(compiled.sql, bound).fetchall()
    if compiled.decoders:
        rows = [list(row) for row in rows]
        for row in rows:
            for index, decode in compiled.decoders.items():
                row[index] = decode(row[index])
    return rows


@cache
def _compile(statement: Statement, names: tuple[str, ...]) -> _Compiled:
    compiled = statement.compile(dialect=SQLITE, column_keys=list(names))
    binds = {name: bind for bind, name in compiled.bind_names.items()}
    constants = {name: bind.value for name, bind in binds.items() if not bind.required}
    defaults: list[Any] = list(compiled.insert_prefetch)
    constants |= {column.key: column.default.arg for column in defaults}
    encoders = {name: bind.type.dialect_impl(SQLITE).bind_processor(SQLITE) for name, bind in binds.items()}
    columns = statement.exported_columns
    decoders = [column.type.dialect_impl(SQLITE).result_processor(SQLITE, None) for column in columns]
    return _Compiled(
        compiled.string,
        constants,
        {name: encode for name, encode in encoders.items() if encode},
        {index: decode for index, decode in enumerate(decoders) if decode},
    )
