"""Deletes what may be large in many small transactions, so that other members' turns never wait long."""

import asyncio
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, RowMapping, Select, Table, Text, bindparam, cast, or_, select

from parlour.messages import Json
from parlour.storage import conversations as conversation_store
from parlour.storage.conversations import COLUMNS, Conversation
from parlour.storage.db.database import Database
from parlour.storage.messages import Status
from parlour.storage.search import passages as passage_store
from parlour.storage.search.tables import documents, filed_passages, passages
from parlour.storage.tables import (
    conversations,
    file_chunks,
    files,
    guild_agents,
    guilds,
    images,
    members,
    messages,
    open_turns,
    owners,
    places,
    posts,
    usage,
    waiting_questions,
)

DISCARDED = "discarded"
"""The owner of a conversation that is being deleted. Whatever a kill leaves under it is deleted later."""

CONVERSATIONS = 50  # at a time
ROWS = {file_chunks: 8, images: 4, passages: 100, messages: 200, usage: 500}  # in one transaction
PAUSE_SECONDS = 0.005  # lets another process take SQLite's write lock


async def _drain(database: Database, table: Table, source: Any, *where: ColumnElement[bool]) -> None:
    """Deletes the rows of `table` that a query finds. The looking is done by a reader, which holds up no write."""
    keys = select(*table.primary_key).select_from(source).where(*where).limit(ROWS[table])
    delete = table.delete().where(*(column == bindparam(column.name) for column in table.primary_key))

    def remove(connection: Connection, rows: Sequence[RowMapping]) -> None:
        connection.execute(delete, [dict(row) for row in rows])

    while rows := await database.read(lambda connection: connection.execute(keys).mappings().all()):
        await database.write_bulk(remove, rows)
        await asyncio.sleep(PAUSE_SECONDS)


# Conversations


def idle(connection: Connection, since: float, guild_id: int | None = None) -> list[Conversation]:
    """Some of the members' and shared threads' conversations that nobody has added to, anywhere or in one server."""
    owner = conversations.c.owner
    query = select(*COLUMNS).where(conversations.c.updated_at < since).limit(CONVERSATIONS)
    if guild_id:
        query = query.where(conversations.c.guild_id == guild_id)
    return [
        Conversation(*row)
        for row in connection.execute(query.where(or_(owner.startswith("user:"), owner.startswith("thread:"))))
    ]


def discard(connection: Connection, ids: Sequence[int]) -> None:
    """Takes conversations out of everyone's reach at once, so that nobody meets one that is half deleted."""
    hidden = {"owner": DISCARDED, "key": cast(conversations.c.id, Text)}
    connection.execute(conversations.update().where(conversations.c.id.in_(ids)).values(hidden))
    connection.execute(places.update().where(places.c.conversation_id.in_(ids)).values(conversation_id=None))


async def shred(database: Database, ids: Sequence[int]) -> None:
    """Deletes conversations that have been discarded."""
    inside, libraries = messages.c.conversation_id.in_(ids), map(conversation_store.library, ids)
    await _drain(database, file_chunks, file_chunks.join(files).join(messages), inside)
    await _drain(database, images, images.join(messages), inside)
    await _drain(database, passages, filed_passages, documents.c.library.in_(list(libraries)))
    await _drain(database, messages, messages, inside)
    await database.write(conversation_store.delete, ids)


# What is left of a member once their own conversations are gone


async def blank_shared_turns(database: Database, user_id: int) -> None:
    """Empties a member's messages in shared threads. The rows stay, since other members' hang from them."""
    author = str(user_id)
    await _drain(database, file_chunks, file_chunks.join(files), files.c.author == author)
    await _drain(database, images, images.join(messages), messages.c.author == author)
    theirs = select(documents.c.id).where(documents.c.stamp == conversation_store.user(user_id))
    for document_id in await database.read(_values, theirs):
        while await database.write_bulk(passage_store.shred, document_id):
            pass
    while await database.write_bulk(_blank_some, author):
        pass


def _values(connection: Connection, query: Select[int]) -> Sequence[int]:
    return connection.scalars(query).all()


def _blank_some(connection: Connection, author: str) -> bool:
    ids = _values(connection, select(messages.c.id).where(messages.c.author == author).limit(ROWS[messages]))
    for link in (files.c.message_id, images.c.message_id, posts.c.question_id, open_turns.c.question_id):
        connection.execute(link.table.delete().where(link.in_(ids)))
    blank = {"text": "", "data": None, "author": None, "event_id": None, "status": Status.ERASED}
    connection.execute(messages.update().where(messages.c.id.in_(ids)).values(blank))
    return bool(ids)


def forget_member(connection: Connection, user_id: int, today: int) -> None:
    """Today's counts stay, like the budgets that they add up to."""
    owner, theirs = conversation_store.user(user_id), usage.c.user_id == user_id
    connection.execute(places.delete().where(places.c.owner == owner))
    connection.execute(waiting_questions.delete().where(waiting_questions.c.user_id == user_id))
    connection.execute(owners.delete().where(owners.c.owner == owner))
    connection.execute(members.delete().where(members.c.id == user_id))
    connection.execute(usage.delete().where(theirs, usage.c.day < today))
    connection.execute(usage.update().where(theirs).values(name=""))


async def forget_members_usage(database: Database, before_day: int) -> None:
    """The agents' rows, which name nobody, stay."""
    await _drain(database, usage, usage, usage.c.user_id != 0, usage.c.day < before_day)


# Servers


def removed_servers(connection: Connection, before: float) -> Sequence[int]:
    return _values(connection, select(guilds.c.id).where(guilds.c.removed_at < before))


def all_settings(connection: Connection) -> dict[int, Json]:
    rows = connection.execute(select(guilds.c.id, guilds.c.settings).where(guilds.c.settings.is_not(None)))
    return {row.id: row.settings for row in rows}


async def forget_server(database: Database, guild_id: int) -> None:
    """Its agents, their documents, its settings and its usage."""
    prefix = f"guild:{guild_id}:"
    await _drain(database, passages, filed_passages, documents.c.library.startswith(prefix))
    await _drain(database, usage, usage, usage.c.guild_id == guild_id)

    def finish(connection: Connection) -> None:
        passage_store.clear_prefix(connection, prefix)
        connection.execute(guild_agents.delete().where(guild_agents.c.guild_id == guild_id))
        connection.execute(members.update().where(members.c.guild_id == guild_id).values(guild_id=None, role_ids=None))
        connection.execute(guilds.delete().where(guilds.c.id == guild_id))

    await database.write(finish)
