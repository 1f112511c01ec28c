"""The servers that the bot is in, their settings and their admins' agents."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select

from parlour.messages import Json
from parlour.storage.sql import upsert
from parlour.storage.tables import guild_agents, guilds


def put(connection: Connection, /, guild_id: int, **values: Any) -> None:
    connection.execute(upsert(connection, guilds, replace=tuple(values)), {"id": guild_id, **values})


def mark_present(connection: Connection, guild_ids: Sequence[int]) -> None:
    if guild_ids:
        rows = [{"id": guild_id, "removed_at": None} for guild_id in guild_ids]
        connection.execute(upsert(connection, guilds, replace=("removed_at",)), rows)


def present(connection: Connection) -> list[int]:
    """The servers that the bot is in, whichever process holds their shard."""
    return list(connection.scalars(select(guilds.c.id).where(guilds.c.removed_at.is_(None)).order_by(guilds.c.id)))


def was_served(connection: Connection, guild_id: int) -> bool:
    return bool(connection.scalar(select(guilds.c.served).where(guilds.c.id == guild_id)))


def settings(connection: Connection, guild_id: int) -> Json:
    return connection.scalar(select(guilds.c.settings).where(guilds.c.id == guild_id)) or {}


def agents(connection: Connection, guild_id: int) -> dict[int, Json]:
    """The definitions of a server's agents, by row id."""
    query = select(guild_agents.c.id, guild_agents.c.definition).order_by(guild_agents.c.id)
    rows = connection.execute(query.where(guild_agents.c.guild_id == guild_id, guild_agents.c.definition.is_not(None)))
    return {row.id: row.definition for row in rows}
