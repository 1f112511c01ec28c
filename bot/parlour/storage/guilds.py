"""The servers that the bot is in, their settings and their admins' agents."""

import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from parlour.messages import Json
from parlour.storage.characters.guests import guests
from parlour.storage.db.sql import upsert
from parlour.storage.tables import conversations, guild_agents, guilds, messages, places


class AgentRow(NamedTuple):
    """A server's agent as it is stored."""

    id: int
    revision: int
    definition: Json


def put(connection: Connection, /, guild_id: int, **values: Any) -> None:
    connection.execute(upsert(connection, guilds, replace=tuple(values)), {"id": guild_id, **values})


def mark_present(connection: Connection, guild_ids: Sequence[int]) -> None:
    if guild_ids:
        rows = [{"id": guild_id, "removed_at": None} for guild_id in guild_ids]
        connection.execute(upsert(connection, guilds, replace=("removed_at",)), rows)


def mark_joined(connection: Connection, guild_id: int) -> bool:
    """Returns whether the server is new. Discord may announce a join twice."""
    was_present = connection.scalar(select(guilds.c.id).where(guilds.c.id == guild_id, guilds.c.removed_at.is_(None)))
    mark_present(connection, [guild_id])
    return not was_present


def mark_removed(connection: Connection, guild_ids: Collection[int]) -> None:
    gone = guilds.update().where(guilds.c.id.in_(guild_ids), guilds.c.removed_at.is_(None))
    connection.execute(gone.values(removed_at=time.time()))


def present(connection: Connection) -> list[int]:
    """The servers that the bot is in, whichever process holds their shard."""
    return list(connection.scalars(select(guilds.c.id).where(guilds.c.removed_at.is_(None)).order_by(guilds.c.id)))


def was_served(connection: Connection, guild_id: int) -> bool:
    return bool(connection.scalar(select(guilds.c.served).where(guilds.c.id == guild_id)))


def settings(connection: Connection, guild_id: int) -> Json:
    return connection.scalar(select(guilds.c.settings).where(guilds.c.id == guild_id)) or {}


def agent_rows(connection: Connection, guild_id: int, without: Collection[int] = ()) -> list[AgentRow]:
    row = guild_agents.c
    query = select(row.id, row.revision, row.definition).order_by(row.id)
    query = query.where(row.guild_id == guild_id, row.definition.is_not(None), row.id.not_in(without))
    return [AgentRow(*found) for found in connection.execute(query)]


def add_agent(connection: Connection, guild_id: int, definition: Json) -> int:
    insert = guild_agents.insert().values(guild_id=guild_id, definition=definition, changed_at=time.time())
    return int(connection.execute(insert.returning(guild_agents.c.id)).scalar_one())


def change_agent(connection: Connection, row_id: int, definition: Json | None, previous: Json | None) -> None:
    """Without a definition, the agent is deleted. `previous` is what Undo restores."""
    row = guild_agents.c
    values = {"definition": definition, "previous": previous, "revision": row.revision + 1}
    connection.execute(guild_agents.update().where(row.id == row_id).values(changed_at=time.time(), **values))


def forget_previous_version(connection: Connection, row_id: int) -> None:
    connection.execute(guild_agents.update().where(guild_agents.c.id == row_id).values(previous=None))


def previous_version(connection: Connection, guild_id: int, row_id: int, revision: int) -> Json | None:
    """None if the agent has changed since that revision."""
    row = guild_agents.c
    query = select(row.previous).where(row.guild_id == guild_id, row.id == row_id, row.revision == revision)
    previous: Json | None = connection.scalar(query)
    return previous


def deleted_agents(connection: Connection, guild_id: int) -> dict[int, Json]:
    """The last definitions of those that can still be brought back, by row id."""
    row = guild_agents.c
    rows = connection.execute(select(row.id, row.previous).where(row.guild_id == guild_id, row.definition.is_(None)))
    return {found.id: found.previous for found in rows}


def delete_agents(connection: Connection, row_ids: Collection[int]) -> None:
    connection.execute(guild_agents.delete().where(guild_agents.c.id.in_(row_ids)))


def follow_rename(connection: Connection, guild_id: int, channel_ids: Collection[int], old: str, new: str) -> None:
    """Renames an agent in a server's conversations, in members' choices of it, and where it was a guest."""
    here = conversations.c.guild_id == guild_id
    connection.execute(conversations.update().where(here, conversations.c.agent == old).values(agent=new))
    connection.execute(conversations.update().where(here, conversations.c.chosen_agent == old).values(chosen_agent=new))
    asked_here = select(messages.c.id).join(conversations).where(here, messages.c.id == guests.c.question_id)
    connection.execute(guests.update().where(guests.c.agent == old, asked_here.exists()).values(agent=new))
    channel = places.c.channel_id  # a place does not record its server, so it is found by its channel
    in_server = channel.in_(channel_ids) | channel.in_(select(conversations.c.home).where(here))
    connection.execute(places.update().where(places.c.agent == old, in_server).values(agent=new))
