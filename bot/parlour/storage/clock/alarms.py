"""Reminders and schedules. Both are alarms: rows that wait for their time."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Connection, Double, Table, Text, func, select

from parlour.messages import Json
from parlour.storage import markers
from parlour.storage.db.sql import storable
from parlour.storage.privacy.ownership import By, Condition, belongs_to, older_than
from parlour.storage.tables import Document, RowId, metadata

UNDELIVERED_DAYS = 30

Kind = Table
"""`reminders` or `schedules`."""


def _columns() -> list[Column[Any]]:
    return [
        Column("id", RowId, primary_key=True),
        Column("user_id", BigInteger, nullable=False, index=True),
        Column("guild_id", BigInteger, index=True),
        Column("channel_id", BigInteger),
        Column("text", Text, nullable=False),
        Column("due_at", Double, nullable=False),
        Column("series", Document),
        Column("shard_key", BigInteger, nullable=False),
        Column("wake_at", Double, index=True),  # when to try next; empty while it is paused
        Column("started_at", Double),
        Column("paused_for", Text),
    ]


def _is_long_undelivered(table: Table) -> Condition:
    return table.c.wake_at.is_(None) & older_than("due_at", days=UNDELIVERED_DAYS)(table)


reminders = Table(
    "reminders",
    metadata,
    *_columns(),
    Column("locale", Text, nullable=False),
    Column("question_id", BigInteger),
    sqlite_autoincrement=True,
    info=belongs_to(
        member="user_id",
        server=By("guild_id", blank={"guild_id": None, "channel_id": None}),  # it is the member's, and comes by DM
        expires=_is_long_undelivered,
    ),
)

schedules = Table(
    "schedules",
    metadata,
    *_columns(),
    Column("agent", Text, nullable=False),
    Column("is_digest", Boolean, nullable=False),
    Column("read_until", Double),
    Column("is_running", Boolean),
    sqlite_autoincrement=True,
    info=belongs_to(member="user_id", server="guild_id"),
)


@dataclass(frozen=True, slots=True)
class Alarm:
    """A row of either table."""

    user_id: int
    """A reminder's owner, or the admin with whose rights a schedule runs."""
    guild_id: int | None
    channel_id: int | None
    """None for a reminder that comes by DM."""
    text: str
    id: int = 0
    due_at: float = 0
    series: Json | None = None
    shard_key: int = 0
    """Modulo the number of shards, the shard whose process starts it."""
    wake_at: float | None = None
    started_at: float | None = None
    """When a process first took it up for this due time. It may have been posted since."""
    paused_for: str | None = None
    locale: str = "en"
    question_id: int | None = None
    """For a reminder that an agent set: the question that asked for it."""
    agent: str = ""
    """For a schedule: the name of an operator's agent, or the library of a server's own, which outlasts a rename."""
    is_digest: bool = False
    read_until: float | None = None
    """For a digest: the talk up to this time has been covered."""
    is_running: bool | None = None
    """Whether a schedule's agent has been asked. A run that a kill cut off is reported, and not repeated."""


@dataclass(frozen=True, slots=True)
class Share:
    """The alarms that one process may start now."""

    shard_ids: Collection[int]
    shard_count: int
    running_ids: Collection[int]

    def of(self, table: Table) -> Condition:
        is_own = (table.c.shard_key % self.shard_count).in_(self.shard_ids)
        return is_own & table.c.id.not_in(self.running_ids)


def add(connection: Connection, table: Table, alarm: Alarm, limit: int) -> Alarm | None:
    """None if the member has `limit` reminders, or the server that many schedules."""
    owner = "user_id" if table is reminders else "guild_id"
    count = connection.execute(select(func.count()).where(table.c[owner] == getattr(alarm, owner))).scalar_one()
    if count >= limit:
        return None
    values = {name: value for name, value in asdict(alarm).items() if name in table.c and name != "id"}
    values |= {"text": storable(alarm.text), "wake_at": alarm.due_at}
    return Alarm(**connection.execute(table.insert().returning(table), values).one()._mapping)


def find(connection: Connection, table: Table, /, **wanted: object) -> list[Alarm]:
    """The next to come first."""
    query = select(table).filter_by(**wanted).order_by(table.c.due_at, table.c.id)
    return [Alarm(**row._mapping) for row in connection.execute(query)]


def delete(connection: Connection, table: Table, /, **wanted: object) -> bool:
    return bool(connection.execute(table.delete().filter_by(**wanted)).rowcount)


def delete_on_request(connection: Connection, table: Table, /, **wanted: object) -> bool:
    """Its text is also overwritten in the database's files, within the hour."""
    is_deleted = delete(connection, table, **wanted)
    if is_deleted:
        markers.mark_overwrite_due(connection)
    return is_deleted


def update(connection: Connection, table: Table, alarm: Alarm, /, **values: object) -> bool:
    """False if it has been deleted, or has moved on to its next time."""
    return bool(connection.execute(table.update().filter_by(id=alarm.id, due_at=alarm.due_at), values).rowcount)


def next_wake(connection: Connection, table: Table, share: Share) -> float | None:
    """Reads the start of one index, however many alarms wait."""
    waiting = select(table.c.wake_at).where(table.c.wake_at.is_not(None), share.of(table))
    wake_at: float | None = connection.scalar(waiting.order_by(table.c.wake_at).limit(1))
    return wake_at


def take_due(connection: Connection, table: Table, share: Share, now: float, limit: int) -> list[Alarm]:
    """Notes that they have been started, and returns them as they were before."""
    query = select(table).where(table.c.wake_at <= now, share.of(table)).order_by(table.c.wake_at).limit(limit)
    due = [Alarm(**row._mapping) for row in connection.execute(query)]
    if fresh_ids := [alarm.id for alarm in due if alarm.started_at is None]:
        connection.execute(table.update().where(table.c.id.in_(fresh_ids)), {"started_at": now})
    return due
