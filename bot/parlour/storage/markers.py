"""Small named facts that must survive a restart."""

import secrets

from sqlalchemy import Connection, select

from parlour.storage.db.sql import upsert
from parlour.storage.tables import markers

OVERWRITE_DUE = "scrub-due"
"""The marker that stands from a deletion until its leftovers are overwritten. Each deletion gives it a new value."""


def get(connection: Connection, name: str) -> str | None:
    return connection.scalars(select(markers.c.value).where(markers.c.name == name)).first()


def put(connection: Connection, name: str, value: str = "") -> bool:
    """Whether this changed it, so that of several processes only one acts on the news."""
    row = {"name": name, "value": value}
    if connection.execute(upsert(connection, markers, returning=True), row).first():
        return True
    changed = markers.update().where(markers.c.name == name, markers.c.value != value).values(value=value)
    return bool(connection.execute(changed).rowcount)


def remove(connection: Connection, name: str) -> None:
    connection.execute(markers.delete().where(markers.c.name == name))


def remove_outdated(connection: Connection, prefix: str, current: str) -> None:
    connection.execute(markers.delete().where(markers.c.name.startswith(prefix), markers.c.value != current))


def mark_overwrite_due(connection: Connection) -> None:
    """Call it in the transaction that deletes, so that a kill cannot come between the two."""
    put(connection, OVERWRITE_DUE, secrets.token_hex(8))
