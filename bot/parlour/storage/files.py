"""The files that members send and tools make, kept as bytes because Discord's links expire."""

from sqlalchemy import Connection, func, select

from parlour.messages import File
from parlour.storage.db.database import Database
from parlour.storage.db.sql import storable
from parlour.storage.tables import file_chunks, files

CHUNK_BYTES = 256 << 10


async def save(database: Database, message_id: int, author: str, file: File) -> None:
    """Writes a chunk per transaction, so that other members' turns never wait behind a whole file."""
    row = {"message_id": message_id, "author": author, "name": storable(file.name), "media_type": file.media_type}
    file_id = await database.write(_begin, row | {"size": len(file.data)})
    for start in range(0, len(file.data), CHUNK_BYTES):
        await database.write_bulk(_add_chunk, file_id, start, file.data[start : start + CHUNK_BYTES])


def _begin(connection: Connection, row: dict[str, object]) -> int:
    file_id: int = connection.execute(files.insert().returning(files.c.id), row).scalar_one()
    return file_id


def _add_chunk(connection: Connection, file_id: int, start: int, data: bytes) -> None:
    connection.execute(file_chunks.insert(), {"file_id": file_id, "start": start, "data": data})


def read(connection: Connection, file_id: int) -> bytes:
    query = select(file_chunks.c.data).where(file_chunks.c.file_id == file_id).order_by(file_chunks.c.start)
    return b"".join(connection.scalars(query))


def bytes_used(connection: Connection, author: str) -> int:
    return int(connection.scalar(select(func.sum(files.c.size)).where(files.c.author == author)) or 0)
