"""What a member has set with /memory, apart from their notes."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Boolean, Column, Connection, Table, Text, bindparam, select

from parlour.storage.db import direct
from parlour.storage.db.sql import upsert
from parlour.storage.privacy.ownership import belongs_to
from parlour.storage.tables import metadata

memory_settings = Table(
    "memory_settings",
    metadata,
    Column("user_id", Text, primary_key=True),  # text, since a Python program names its users freely
    Column("instructions", Text),
    Column("time_zone", Text),
    Column("is_off", Boolean),
    info=belongs_to(member="user_id"),
)


@dataclass(frozen=True, slots=True)
class Settings:
    """A member's standing instructions and time zone, and whether they have switched memory off."""

    instructions: str = ""
    time_zone: str = ""
    is_off: bool = False


_GET = select(memory_settings).where(memory_settings.c.user_id == bindparam("user_id"))


def get(connection: Connection, user_id: int | str) -> Settings:
    rows = direct.execute(connection, _GET, {"user_id": str(user_id)})
    if not rows:
        return Settings()
    [(_user_id, instructions, time_zone, is_off)] = rows
    return Settings(instructions or "", time_zone or "", bool(is_off))


def put(connection: Connection, /, user_id: int | str, **values: Any) -> None:
    statement = upsert(connection, memory_settings, replace=tuple(values))
    connection.execute(statement, {"user_id": str(user_id), **values})
