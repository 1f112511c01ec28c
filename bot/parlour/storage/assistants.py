"""Assistants and their threads. A thread is a conversation that an assistant owns, apart from any user's."""

import secrets
from dataclasses import asdict, dataclass, replace

from sqlalchemy import ColumnElement, Connection, select

from parlour.errors import NotFoundError
from parlour.messages import Json
from parlour.storage import conversations, markers, tables
from parlour.storage.conversations import Conversation
from parlour.storage.db.sql import storable
from parlour.storage.privacy import deletion
from parlour.storage.tables import assistants

NEW = "NEW"
REUSE = "REUSE"
SETUP_LOCK = "assistants"


@dataclass(frozen=True, slots=True)
class Record:
    """A stored assistant."""

    id: str
    name: str
    definition: Json
    thread_id: str | None


def owner(assistant_id: str) -> str:
    """Whom its threads belong to, and also where its documents are indexed."""
    return f"assistant:{assistant_id}"


def find(connection: Connection, assistant_id: str, name: str) -> Record | None:
    """The assistant that would be used again, if there is one."""
    if assistant_id == NEW:
        return None
    if assistant_id == REUSE:
        return _one(connection, assistants.c.name == storable(name))
    if record := _one(connection, assistants.c.id == storable(assistant_id)):
        return record
    raise NotFoundError(f'There is no assistant "{assistant_id}". Give "NEW", "REUSE" or the id of one that exists.')


def set_up(
    connection: Connection, assistant_id: str, name: str, thread_id: str, definition: Json
) -> tuple[Record, Conversation]:
    """Each id is NEW, REUSE or an id. If either is unknown, nothing changes.

    What NEW replaces is only put out of reach. `deletion.delete_abandoned` deletes it.
    """
    conversations.lock_owner(connection, SETUP_LOCK)  # so that processes which start together take turns
    thread = None if thread_id in (NEW, REUSE) else _thread(connection, thread_id)
    record = find(connection, assistant_id, name) or _create(connection, storable(name), thread)
    saved = conversations.by_key(connection, owner(record.id), record.thread_id or "")
    if thread_id == NEW and saved:
        deletion.hide(connection, [saved.id])
    if thread:
        thread = _thread(connection, thread_id)  # it may have a new owner
    elif thread_id == REUSE and saved:
        thread = saved
    else:
        thread = conversations.create(connection, owner(record.id), "", key=f"thr-{secrets.token_hex(12)}")
        record = replace(record, thread_id=thread.key)
    record = replace(record, definition=record.definition | definition)
    connection.execute(assistants.update().where(assistants.c.id == record.id).values(asdict(record)))
    return record, thread


def _one(connection: Connection, where: ColumnElement[bool]) -> Record | None:
    row = connection.execute(select(assistants).where(where)).first()
    return Record(*row) if row else None


def _thread(connection: Connection, thread_id: str) -> Conversation:
    holder = connection.scalar(select(assistants.c.id).where(assistants.c.thread_id == storable(thread_id)))
    if holder and (thread := conversations.by_key(connection, owner(holder), thread_id)):
        return thread
    raise NotFoundError(f'There is no thread "{thread_id}". Give "NEW", "REUSE" or the id of one that exists.')


def _create(connection: Connection, name: str, wanted: Conversation | None) -> Record:
    """In place of any assistant of that name. It inherits that one's thread only if the thread is `wanted`."""
    record = Record(f"ast-{secrets.token_hex(12)}", name, {}, None)
    if old := _one(connection, assistants.c.name == name):
        if wanted and wanted.owner == owner(old.id):
            conversations.update(connection, wanted.id, owner=owner(record.id))
            record = replace(record, thread_id=wanted.key)
        deletion.hide(connection, [thread.id for thread in conversations.page(connection, owner(old.id))])
        markers.mark_overwrite_due(connection)
        connection.execute(tables.owners.delete().where(tables.owners.c.owner == owner(old.id)))
        connection.execute(assistants.delete().where(assistants.c.id == old.id))
    connection.execute(assistants.insert(), asdict(record))
    return record
