"""The embeddings of members' newest messages. Each is deleted with its message."""

from collections.abc import Sequence

from sqlalchemy import Column, Connection, Index, LargeBinary, Table, Text, select

from parlour.storage.db.sql import upsert
from parlour.storage.privacy.ownership import belongs_to
from parlour.storage.search.tables import message_words
from parlour.storage.search.vectors import Row
from parlour.storage.tables import child_of, messages, metadata

message_vectors = Table(
    "message_vectors",
    metadata,
    child_of("messages", "message_id", primary_key=True, autoincrement=False),
    Column("owner", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("signs", LargeBinary, nullable=False),  # one bit a dimension
    Column("vector", LargeBinary, nullable=False),
    Index("message_vectors_by_owner", "owner", "message_id", "model", "signs"),
    info=belongs_to(parent="message_id", exported=False),
)


def missing(connection: Connection, owner: str, model: str, among: int) -> list[int]:
    """Of the owner's newest messages, those that `model` has not embedded. The newest comes first."""
    indexed = select(message_words.c.message_id).where(message_words.c.owner == owner)
    newest = connection.scalars(indexed.order_by(message_words.c.message_id.desc()).limit(among))
    embedded = signs(connection, owner, model, among)
    return [message_id for message_id in newest if message_id not in embedded]


def texts(connection: Connection, ids: Sequence[int]) -> dict[int, str]:
    return dict(connection.execute(select(messages.c.id, messages.c.text).where(messages.c.id.in_(ids))).all())


def put(connection: Connection, owner: str, model: str, rows: Sequence[Row]) -> None:
    """Leaves out messages that were deleted while they were being embedded."""
    indexed = select(message_words.c.message_id).where(message_words.c.message_id.in_([row[0] for row in rows]))
    present = set(connection.scalars(indexed))
    values = [
        {"message_id": message_id, "owner": owner, "model": model, "signs": bits, "vector": vector}
        for message_id, bits, vector in rows
        if message_id in present
    ]
    if values:
        connection.execute(upsert(connection, message_vectors, replace=("model", "signs", "vector")), values)


def signs(connection: Connection, owner: str, model: str, most: int) -> dict[int, int]:
    columns = message_vectors.c
    query = select(columns.message_id, columns.signs).where(columns.owner == owner, columns.model == model)
    rows = connection.execute(query.order_by(columns.message_id.desc()).limit(most)).all()
    return {message_id: int.from_bytes(bits) for message_id, bits in rows}


def fetch(connection: Connection, ids: Sequence[int]) -> dict[int, bytes]:
    query = select(message_vectors.c.message_id, message_vectors.c.vector)
    return dict(connection.execute(query.where(message_vectors.c.message_id.in_(ids))).all())
