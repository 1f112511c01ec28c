"""Questions that were put to a guest: an agent other than the one that the member has in that channel."""

from sqlalchemy import Column, Connection, Table, Text, select

from parlour.storage.db.sql import upsert
from parlour.storage.privacy.ownership import belongs_to
from parlour.storage.tables import child_of, metadata

guests = Table(
    "guests",
    metadata,
    child_of("messages", "question_id", primary_key=True, autoincrement=False),
    Column("agent", Text, nullable=False),
    info=belongs_to(parent="question_id", exported=False),
)


def put(connection: Connection, question_id: int, agent: str) -> None:
    connection.execute(upsert(connection, guests, replace=("agent",)), {"question_id": question_id, "agent": agent})


def get(connection: Connection, question_id: int) -> str | None:
    return connection.scalars(select(guests.c.agent).where(guests.c.question_id == question_id)).first()
