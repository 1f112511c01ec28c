"""The pictures of the agents that admins make. A definition holds only a picture's key."""

import time

from sqlalchemy import BigInteger, Column, Connection, Double, LargeBinary, Table, Text, func, select, union

from parlour.storage.db.sql import upsert
from parlour.storage.privacy.ownership import Condition, belongs_to, older_than
from parlour.storage.tables import guild_agents, metadata

UNUSED_DAYS = 1 / 24  # a picture is stored a moment before the definition that names it


def _is_unused(table: Table) -> Condition:
    """Undo may bring back an agent's previous definition, so that counts as a use."""
    versions = (guild_agents.c.definition, guild_agents.c.previous)
    used = union(*(select(func.coalesce(version["avatar"].as_string(), "")) for version in versions))
    return older_than("stored_at", days=UNUSED_DAYS)(table) & table.c.key.not_in(used)


pictures = Table(
    "pictures",
    metadata,
    Column("guild_id", BigInteger, primary_key=True, autoincrement=False),
    Column("key", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    Column("stored_at", Double, nullable=False),
    info=belongs_to(server="guild_id", expires=_is_unused, exported=False, batch=10),
)


def put(connection: Connection, guild_id: int, key: str, data: bytes) -> None:
    row = {"guild_id": guild_id, "key": key, "data": data, "stored_at": time.time()}
    connection.execute(upsert(connection, pictures, replace=("stored_at",)), row)


def get(connection: Connection, guild_id: int, key: str) -> bytes | None:
    query = select(pictures.c.data).where(pictures.c.guild_id == guild_id, pictures.c.key == key)
    return connection.scalars(query).first()
