"""Passages' embeddings, each with the name of the model that made it."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from parlour.storage.db.sql import upsert
from parlour.storage.search.passages import visible
from parlour.storage.search.tables import documents, filed_passages, passage_vectors, passages

Row = tuple[int, bytes, bytes]
"""A passage's id, its vector's signs, and the vector."""


def missing(connection: Connection, library: str, model: str, document_id: int | None = None) -> list[int]:
    """The passages that `model` has not embedded: of one document, or else of all that are visible."""
    made = select(1).where(passage_vectors.c.passage_id == passages.c.id, passage_vectors.c.model == model).exists()
    chosen = visible if document_id is None else documents.c.id == document_id
    query = select(passages.c.id).select_from(filed_passages).where(documents.c.library == library, chosen, ~made)
    return list(connection.scalars(query))


def put(connection: Connection, model: str, rows: Sequence[Row]) -> None:
    """Leaves out passages that were deleted while they were being embedded."""
    present = set(connection.scalars(select(passages.c.id).where(passages.c.id.in_([row[0] for row in rows]))))
    values = [
        {"passage_id": key, "model": model, "signs": bits, "vector": vector}
        for key, bits, vector in rows
        if key in present
    ]
    if values:
        connection.execute(upsert(connection, passage_vectors, replace=("model", "signs", "vector")), values)


def signs(connection: Connection, library: str, model: str) -> dict[int, int]:
    query = select(passages.c.id, passage_vectors.c.signs).select_from(filed_passages.join(passage_vectors))
    rows = connection.execute(query.where(documents.c.library == library, visible, passage_vectors.c.model == model))
    return {key: int.from_bytes(bits) for key, bits in rows}


def fetch(connection: Connection, ids: Sequence[int]) -> dict[int, bytes]:
    query = select(passage_vectors.c.passage_id, passage_vectors.c.vector)
    return dict(connection.execute(query.where(passage_vectors.c.passage_id.in_(ids))).all())
