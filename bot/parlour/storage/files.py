"""The files that members send and tools make, kept as bytes because Discord's links expire."""

import asyncio
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Any

from sqlalchemy import Connection, Select, and_, func, select

from parlour.messages import File
from parlour.storage.db.database import Database
from parlour.storage.db.sql import storable
from parlour.storage.tables import file_chunks, files, images, messages

CHUNK_BYTES = 256 << 10
TRANSACTION_BYTES = 4 * CHUNK_BYTES


@dataclass(frozen=True, slots=True)
class NewFile:
    """A file that is about to be stored. Its bytes need not be in memory."""

    name: str
    media_type: str
    size: int
    content: IO[bytes]
    text_tokens: int | None = None
    """The size of the text of an attached document. None for any other file."""


@dataclass(frozen=True, slots=True)
class StoredFile:
    """A file that is in the database, without its bytes."""

    id: int
    name: str
    media_type: str
    size: int


@dataclass(frozen=True, slots=True)
class AttachedDocument:
    """A stored file with text in it, that came with a question."""

    id: int
    question_id: int
    author: str
    name: str
    media_type: str
    size: int
    text_tokens: int
    is_in_use: bool
    """False if its question was deleted or rejected, or is on another branch."""


async def save(database: Database, message_id: int, author: str, file: File) -> None:
    await save_new(
        database, message_id, author, NewFile(file.name, file.media_type, len(file.data), io.BytesIO(file.data))
    )


async def save_new(database: Database, message_id: int, author: str, file: NewFile) -> None:
    """Writes a megabyte per transaction, so that other members' turns never wait behind a whole file."""
    row = {"message_id": message_id, "author": author, "name": storable(file.name), "media_type": file.media_type}
    file_id = await database.write(_begin, row | {"size": file.size})
    for start in range(0, file.size, TRANSACTION_BYTES):
        data = await asyncio.to_thread(file.content.read, TRANSACTION_BYTES)
        await database.write_bulk(_add_chunks, file_id, start, data)
    if file.text_tokens:  # last, so that a file which a kill cut short is never read as a document
        await database.write(_set_text_tokens, file_id, file.text_tokens)


def _begin(connection: Connection, row: dict[str, object]) -> int:
    file_id: int = connection.execute(files.insert().returning(files.c.id), row).scalar_one()
    return file_id


def _add_chunks(connection: Connection, file_id: int, start: int, data: bytes) -> None:
    rows = [
        {"file_id": file_id, "start": start + offset, "data": data[offset : offset + CHUNK_BYTES]}
        for offset in range(0, len(data), CHUNK_BYTES)
    ]
    connection.execute(file_chunks.insert(), rows)


def _set_text_tokens(connection: Connection, file_id: int, tokens: int) -> None:
    connection.execute(files.update().where(files.c.id == file_id).values(text_tokens=tokens))


def read(connection: Connection, file_id: int) -> bytes:
    query = select(file_chunks.c.data).where(file_chunks.c.file_id == file_id).order_by(file_chunks.c.start)
    content = io.BytesIO()  # joining the chunks would hold the file in memory twice
    content.writelines(connection.scalars(query))
    return content.getvalue()


def bytes_used(connection: Connection, author: str) -> int:
    return int(connection.scalar(select(func.sum(files.c.size)).where(files.c.author == author)) or 0)


def names_in(connection: Connection, conversation_id: int) -> set[str]:
    query = select(files.c.name).join(messages).where(messages.c.conversation_id == conversation_id)
    return set(connection.scalars(query))


def of_question(connection: Connection, question_id: int) -> list[StoredFile]:
    query = select(*files.c["id", "name", "media_type", "size"]).where(files.c.message_id == question_id)
    return [StoredFile(*row) for row in connection.execute(query.order_by(files.c.id))]


def delete_repeated(connection: Connection, question_id: int, kept_question_id: int) -> None:
    """Deletes those of a question's files that another version of the question has too."""
    kept = {(file.name, file.size) for file in of_question(connection, kept_question_id)}
    repeated = [file.id for file in of_question(connection, question_id) if (file.name, file.size) in kept]
    connection.execute(files.delete().where(files.c.id.in_(repeated)))


def attached_documents(connection: Connection, conversation_id: int, question_id: int) -> list[AttachedDocument]:
    """Those of every branch, the oldest first. `question_id` is the question that is being answered."""
    links = messages.c["id", "parent_id"]
    branch = select(*links).where(messages.c.id == question_id).cte("branch", recursive=True)
    branch = branch.union_all(select(*links).join(branch, messages.c.id == branch.c.parent_id))
    is_sent = and_(messages.c.status.is_(None), messages.c.id.in_(select(branch.c.id)))
    columns = files.c["id", "message_id", "author", "name", "media_type", "size", "text_tokens"]
    query: Select[*tuple[Any, ...]] = select(*columns, is_sent).join_from(files, messages).order_by(files.c.id)
    query = query.where(messages.c.conversation_id == conversation_id, files.c.text_tokens.is_not(None))
    return [AttachedDocument(*row) for row in connection.execute(query)]


def context_of(connection: Connection, document: AttachedDocument) -> str:
    """What went to the model with the question that brought the document."""
    data = connection.scalar(select(messages.c.data).where(messages.c.id == document.question_id))
    return str((data or {}).get("context", ""))


def image_names(connection: Connection, conversation_id: int) -> dict[str, int]:
    """The id of the newest image of each name that a model was shown."""
    query = select(images.c.name, images.c.id).join(messages).order_by(images.c.id)
    query = query.where(messages.c.conversation_id == conversation_id, messages.c.status.is_(None))
    return {row.name: row.id for row in connection.execute(query)}


def read_images(connection: Connection, ids: Sequence[int]) -> list[File]:
    query = select(*images.c["name", "media_type", "data"]).where(images.c.id.in_(ids)).order_by(images.c.id)
    return [File(*row) for row in connection.execute(query)]
