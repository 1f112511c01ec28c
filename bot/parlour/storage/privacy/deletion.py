"""Deletes what may be large in many small transactions, so that other members' turns never wait long."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Column, Connection, RowMapping, Table, Text, and_, bindparam, cast, or_, select

from parlour.messages import Json
from parlour.storage import conversations as conversation_store
from parlour.storage import ledger, markers
from parlour.storage.conversations import COLUMNS, Conversation
from parlour.storage.db.database import Database
from parlour.storage.db.schema import all_tables
from parlour.storage.helpdesk import saved_posts
from parlour.storage.privacy import owned_rows, ownership
from parlour.storage.privacy.ownership import By, Condition
from parlour.storage.search.tables import documents, libraries, passages
from parlour.storage.tables import assistants, conversations, files, guilds, images, messages, places, waiting_questions

HIDDEN = "discarded"
"""The owner of a conversation that is being deleted. What a kill leaves under it is deleted later."""

CONVERSATIONS = 50  # at a time


async def delete_rows(database: Database, table: Table, condition: Condition) -> None:
    """Deletes the chosen rows of any table, and their child rows before them."""
    await _change_rows(database, table, condition, {})


async def _change_rows(database: Database, table: Table, condition: Condition, blank: Mapping[str, object]) -> None:
    """Deletes the rows, or gives them the `blank` values. A reader looks for them, which holds up no write."""
    query = select(*_identifying_columns(table)).where(condition).limit(ownership.of(table).batch)

    def find(connection: Connection) -> Sequence[RowMapping]:
        return connection.execute(query).mappings().all()

    if not await database.read(find):
        return
    for child in owned_rows.children(table):
        has_one_row_each = child.primary_key.columns.keys() == [ownership.of(child).parent]
        if not has_one_row_each:
            await delete_rows(database, child, owned_rows.under(child, table, condition))
    while rows := await database.read(find):
        started = time.monotonic()
        await database.write_bulk(_change_batch, table, rows, blank)
        await asyncio.sleep(time.monotonic() - started)  # lets another process take SQLite's write lock


def _identifying_columns(table: Table) -> list[Column[Any]]:
    """The key and the owners. SQLite may give the key of a deleted row to someone else's new row."""
    declared = ownership.of(table)
    names = {declared.parent, *(by.column for by in (declared.member, declared.server) if by)}
    return [column for column in table.c if column.primary_key or column.name in names]


def _change_batch(
    connection: Connection, table: Table, rows: Sequence[RowMapping], blank: Mapping[str, object]
) -> None:
    is_found = []
    for column in _identifying_columns(table):
        found = bindparam(f"found_{column.name}", type_=column.type)
        is_found.append(column == found if column.primary_key else column.is_not_distinct_from(found))
    chosen = and_(*is_found)
    values = [{f"found_{name}": value for name, value in row.items()} for row in rows]
    if blank:
        for child in owned_rows.children(table):
            connection.execute(child.delete().where(owned_rows.under(child, table, chosen)), values)
        connection.execute(table.update().where(chosen).values(dict(blank)), values)
    else:
        connection.execute(table.delete().where(chosen), values)
    markers.mark_overwrite_due(connection)


async def _delete_owned(database: Database, table: Table, by: By | None, owner_id: int) -> None:
    if by is None:
        return
    is_theirs = by.matches(table, owner_id)
    if not by.blank:
        await delete_rows(database, table, is_theirs)
        return
    if by.delete_if:
        await delete_rows(database, table, is_theirs & by.delete_if(table))
    is_filled = or_(*(_differs(table.c[name], value) for name, value in by.blank.items()))
    await _change_rows(database, table, is_theirs & is_filled, by.blank)


def _differs(column: Column[Any], value: object) -> Condition:
    if value is None:
        return column.is_not(None)
    return column.is_distinct_from(value)


async def delete_expired(database: Database) -> None:
    for table in all_tables():
        if expires := ownership.of(table).expires:
            await delete_rows(database, table, expires(table))


# Documents


async def delete_documents(database: Database, document_ids: Sequence[int]) -> None:
    """Deletes documents from libraries that stay."""
    if not document_ids:
        return
    is_chosen = documents.c.id.in_(document_ids)
    names = await database.read(_values, documents.c.library, is_chosen)
    await delete_rows(database, passages, passages.c.document_id.in_(document_ids))
    await database.write(_mark_removals, names)
    await delete_rows(database, documents, is_chosen)


async def delete_libraries(database: Database, names: Sequence[str]) -> None:
    await delete_rows(database, libraries, libraries.c.name.in_(names))


def _mark_removals(connection: Connection, names: Sequence[str]) -> None:
    connection.execute(libraries.update().where(libraries.c.name.in_(names)).values(has_removals=True))
    markers.mark_overwrite_due(connection)


def _values(connection: Connection, column: Column[Any], condition: Condition) -> Sequence[Any]:
    return connection.scalars(select(column).where(condition).distinct()).all()


# Conversations


def idle(connection: Connection, since: float, guild_id: int | None = None) -> list[Conversation]:
    """Some of the members' and shared conversations that nobody has added to, anywhere or in one server."""
    owner = conversations.c.owner
    query = select(*COLUMNS).where(conversations.c.updated_at < since).limit(CONVERSATIONS)
    query = query.where(or_(owner.startswith("user:"), owner.startswith("thread:")))
    if guild_id:
        query = query.where(conversations.c.guild_id == guild_id)
    return [Conversation(*row) for row in connection.execute(query)]


def hide(connection: Connection, ids: Sequence[int]) -> None:
    """Takes conversations out of everyone's reach at once, so that nobody meets one that is half deleted."""
    hidden = {"owner": HIDDEN, "key": cast(conversations.c.id, Text)}
    connection.execute(conversations.update().where(conversations.c.id.in_(ids)).values(hidden))
    connection.execute(places.update().where(places.c.conversation_id.in_(ids)).values(conversation_id=None))


async def delete_conversations(database: Database, ids: Sequence[int]) -> None:
    """Deletes conversations that are hidden, with their documents."""
    await delete_libraries(database, [conversation_store.library(conversation_id) for conversation_id in ids])
    await delete_rows(database, conversations, conversations.c.id.in_(ids))


async def delete_attachments(database: Database, conversation_id: int) -> None:
    """Deletes what is large in a conversation, so that one transaction can then delete its messages."""
    await delete_libraries(database, [conversation_store.library(conversation_id)])
    for table in (files, images):
        await delete_rows(
            database, table, owned_rows.under(table, conversations, conversations.c.id == conversation_id)
        )


async def delete_abandoned(database: Database) -> None:
    """Deletes the conversations that are hidden, and the documents of assistants that no longer exist."""
    hidden = await database.read(_values, conversations.c.id, conversations.c.owner == HIDDEN)
    for start in range(0, len(hidden), CONVERSATIONS):
        await delete_conversations(database, hidden[start : start + CONVERSATIONS])
    in_use = select("assistant:" + assistants.c.id)
    await delete_rows(database, libraries, libraries.c.name.startswith("assistant:") & libraries.c.name.not_in(in_use))


# Members


async def delete_waiting_questions(database: Database, user_id: int) -> None:
    await delete_rows(database, waiting_questions, waiting_questions.c.user_id == user_id)


async def delete_member(database: Database, user_id: int) -> None:
    """Deletes what is left of a member once their own conversations are gone."""
    await database.write(ledger.release_member, user_id)
    spoken_in = await database.read(_values, messages.c.conversation_id, messages.c.author == str(user_id))
    await _delete_quotes(database, spoken_in)
    sent = await database.read(_values, documents.c.id, documents.c.stamp == conversation_store.user(user_id))
    await delete_documents(database, sent)
    await delete_documents(database, await database.read(saved_posts.documents_quoting, user_id))
    for table in all_tables():
        await _delete_owned(database, table, ownership.of(table).member, user_id)
    await _delete_quotes(database, spoken_in)  # one may have been written meanwhile


async def _delete_quotes(database: Database, conversation_ids: Sequence[int]) -> None:
    is_chosen = conversations.c.id.in_(conversation_ids)
    for table in all_tables():
        if ownership.of(table).quotes_conversation:
            await delete_rows(database, table, owned_rows.under(table, conversations, is_chosen))


# Servers


def removed_servers(connection: Connection, before: float) -> Sequence[int]:
    return _values(connection, guilds.c.id, guilds.c.removed_at < before)


def all_settings(connection: Connection) -> dict[int, Json]:
    rows = connection.execute(select(guilds.c.id, guilds.c.settings).where(guilds.c.settings.is_not(None)))
    return {row.id: row.settings for row in rows}


async def delete_server(database: Database, guild_id: int) -> None:
    """Its own row goes last, so that a deletion that is cut off is found again."""
    for table in sorted(all_tables(), key=lambda table: table is guilds):
        await _delete_owned(database, table, ownership.of(table).server, guild_id)
