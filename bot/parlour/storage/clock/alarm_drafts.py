"""Reminders and schedules that wait for a member to say which time they meant."""

import time

from sqlalchemy import BigInteger, Column, Connection, Double, Table, select

from parlour.messages import Json
from parlour.storage.privacy.ownership import belongs_to, older_than
from parlour.storage.tables import Document, RowId, metadata

KEPT_PER_MEMBER = 5

alarm_drafts = Table(
    "alarm_drafts",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("user_id", BigInteger, nullable=False, index=True),
    Column("data", Document, nullable=False),
    Column("created_at", Double, nullable=False),
    sqlite_autoincrement=True,
    info=belongs_to(member="user_id", expires=older_than("created_at", days=1)),
)


def add(connection: Connection, user_id: int, data: Json) -> int:
    own = alarm_drafts.c.user_id == user_id
    newest = select(alarm_drafts.c.id).where(own).order_by(alarm_drafts.c.id.desc()).limit(KEPT_PER_MEMBER - 1)
    connection.execute(alarm_drafts.delete().where(own, alarm_drafts.c.id.not_in(newest)))
    values = {"user_id": user_id, "data": data, "created_at": time.time()}
    draft_id: int = connection.execute(alarm_drafts.insert().returning(alarm_drafts.c.id), values).scalar_one()
    return draft_id


def take(connection: Connection, user_id: int, draft_id: int) -> Json | None:
    """Deletes it, so that a button that is pressed twice sets one alarm."""
    deletion = alarm_drafts.delete().filter_by(id=draft_id, user_id=user_id).returning(alarm_drafts.c.data)
    data: Json | None = connection.scalar(deletion)
    return data
