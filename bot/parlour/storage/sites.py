"""The documentation sites that admins have added to their agents."""

import time
from dataclasses import dataclass

from sqlalchemy import BigInteger, Column, Connection, Double, Table, Text, func, select

from parlour.storage.db.sql import storable
from parlour.storage.privacy.ownership import DAY_SECONDS, belongs_to
from parlour.storage.tables import RowId, child_of, guild_agents, metadata

READING_SECONDS = 1800  # a reading is stopped after this long, so an older one that has not ended has died

sites = Table(
    "sites",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("guild_id", BigInteger, nullable=False, index=True),
    child_of("guild_agents", "agent_id", index=True),
    Column("address", Text, nullable=False),
    Column("started_at", Double),  # set while it is being read
    Column("read_at", Double),
    Column("problem", Text),  # why the latest reading stopped early
    sqlite_autoincrement=True,
    info=belongs_to(server="guild_id"),
)


@dataclass(frozen=True, slots=True)
class Site:
    """A site whose pages are among an agent's documents."""

    id: int
    guild_id: int
    agent_id: int
    address: str
    started_at: float | None = None
    read_at: float | None = None
    problem: str | None = None


_busy_until = func.coalesce(sites.c.started_at, 0) + READING_SECONDS


def add(connection: Connection, guild_id: int, agent_id: int, address: str) -> Site:
    insert = sites.insert().values(guild_id=guild_id, agent_id=agent_id, address=address)
    return Site(connection.execute(insert.returning(sites.c.id)).scalar_one(), guild_id, agent_id, address)


def remove(connection: Connection, site_id: int) -> None:
    connection.execute(sites.delete().where(sites.c.id == site_id))


def of_agent(connection: Connection, agent_id: int) -> list[Site]:
    rows = connection.execute(select(sites).where(sites.c.agent_id == agent_id).order_by(sites.c.id))
    return [Site(*row) for row in rows]


def is_reading_any(connection: Connection, guild_id: int) -> bool:
    query = select(sites.c.id).where(sites.c.guild_id == guild_id, _busy_until > time.time())
    return connection.scalar(query.limit(1)) is not None


def due(connection: Connection) -> list[Site]:
    """Those that were last read a day ago, and those that have never been read to the end."""
    now = time.time()
    query = select(sites).join(guild_agents).where(guild_agents.c.definition.is_not(None), _busy_until <= now)
    query = query.where(func.coalesce(sites.c.read_at, 0) <= now - DAY_SECONDS)
    return [Site(*row) for row in connection.execute(query.order_by(sites.c.id))]


def make_due(connection: Connection, site_id: int) -> None:
    connection.execute(sites.update().where(sites.c.id == site_id).values(read_at=None))


def begin_reading(connection: Connection, site_id: int) -> bool:
    """False if it is already being read, or has been removed."""
    now = time.time()
    update = sites.update().where(sites.c.id == site_id, _busy_until <= now).values(started_at=now)
    return bool(connection.execute(update).rowcount)


def started_before(connection: Connection, moment: float) -> list[Site]:
    return [Site(*row) for row in connection.execute(select(sites).where(sites.c.started_at < moment))]


def abandon_reading(connection: Connection, site_id: int) -> None:
    connection.execute(sites.update().where(sites.c.id == site_id).values(started_at=None))


def end_reading(connection: Connection, site_id: int, problem: str) -> None:
    values = {"started_at": None, "read_at": time.time(), "problem": storable(problem) or None}
    connection.execute(sites.update().where(sites.c.id == site_id).values(values))
