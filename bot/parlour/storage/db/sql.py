"""The little that SQLite and PostgreSQL spell differently."""

from collections.abc import Callable
from functools import cache
from typing import Any

import orjson
from sqlalchemy import Connection, Table
from sqlalchemy.dialects import sqlite

JSON_CODEC: dict[str, Any] = {
    "json_serializer": lambda value: orjson.dumps(value).decode(),
    "json_deserializer": orjson.loads,
}


def storable(text: str) -> str:
    """Without the NULs that PostgreSQL refuses and the lone surrogates that UTF-8 cannot hold."""
    return text.encode(errors="replace").decode().replace("\0", "\ufffd")


def upsert(
    connection: Connection,
    table: Table,
    *,
    replace: tuple[str, ...] = (),
    add: tuple[str, ...] = (),
    returning: bool = False,
) -> sqlite.Insert:
    """An insert that, where the primary key exists, replaces some columns and adds to others."""
    return _upsert(connection.dialect.name, table, replace, add, returning)


@cache
def _upsert(
    dialect: str, table: Table, replace: tuple[str, ...], add: tuple[str, ...], returning: bool
) -> sqlite.Insert:
    insert: Callable[[Table], Any] = sqlite.insert
    if dialect == "postgresql":
        from sqlalchemy.dialects import postgresql

        insert = postgresql.insert
    statement: sqlite.Insert = insert(table)
    new = statement.excluded
    changes = {name: new[name] for name in replace} | {name: table.c[name] + new[name] for name in add}
    if changes:
        statement = statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
    else:
        statement = statement.on_conflict_do_nothing()
    return statement.returning(*table.c) if returning else statement  # type: ignore[return-value]
