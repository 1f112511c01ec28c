"""What is known of a member between their messages: their language, and the server that admits their DMs."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, select

from parlour.storage.db import direct
from parlour.storage.db.sql import upsert
from parlour.storage.tables import members


@dataclass(frozen=True, slots=True)
class Member:
    """What is stored about one member."""

    id: int
    locale: str | None = None
    guild_id: int | None = None
    role_ids: list[int] | None = None
    checked_at: float | None = None


_GET = select(members).where(members.c.id == bindparam("id"))


def get(connection: Connection, user_id: int) -> Member:
    rows = direct.execute(connection, _GET, {"id": user_id})
    return Member(*rows[0]) if rows else Member(user_id)


def put(connection: Connection, /, user_id: int, **values: Any) -> None:
    connection.execute(upsert(connection, members, replace=tuple(values)), {"id": user_id, **values})
