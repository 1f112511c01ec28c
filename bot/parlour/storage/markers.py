"""Small named facts that must survive a restart."""

import secrets

from sqlalchemy import Connection, select

from parlour.storage.db.sql import upsert
from parlour.storage.tables import notes

OVERWRITE_DUE = "scrub-due"
"""The marker that stands from a deletion until its leftovers are overwritten. Each deletion gives it a new value."""


def get(connection: Connection, name: str) -> str | None:
    return connection.scalars(select(notes.c.value).where(notes.c.name == name)).first()


def put(connection: Connection, name: str, value: str = "") -> bool:
    """Whether this changed it, so that of several processes only one acts on the news."""
    row = {"name": name, "value": value}
    if connection.execute(upsert(connection, notes, returning=True), row).first():
        return True
    changed = notes.update().where(notes.c.name == name, notes.c.value != value).values(value=value)
    return bool(connection.execute(changed).rowcount)


def remove(connection: Connection, name: str) -> None:
    connection.execute(notes.delete().where(notes.c.name == name))


def remove_outdated(connection: Connection, prefix: str, current: str) -> None:
    connection.execute(notes.delete().where(notes.c.name.startswith(prefix), notes.c.value != current))


def mark_overwrite_due(connection: Connection) -> None:
    """Call it in the transaction that deletes, so that a kill cannot come between the two."""
    put(connection, OVERWRITE_DUE, secrets.token_hex(8))
