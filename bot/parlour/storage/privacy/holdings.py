"""Lists what the store holds of one member, for their export and their transcripts."""

from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, LargeBinary, Table, func, or_, select

from parlour.messages import Json
from parlour.storage import conversations as conversation_store
from parlour.storage import members
from parlour.storage.conversations import COLUMNS, Conversation
from parlour.storage.db.schema import all_tables
from parlour.storage.privacy import owned_rows, ownership
from parlour.storage.tables import conversations, files, messages, places


class HeldFile(NamedTuple):
    """A stored file, without its bytes."""

    id: int
    conversation_id: int
    name: str


def conversations_of(connection: Connection, user_id: int) -> dict[int, tuple[Conversation, int]]:
    """Their own and the shared threads that they spoke in, by id in order, each with its length in tokens."""
    tokens = select(func.sum(messages.c.tokens)).where(messages.c.conversation_id == conversations.c.id)
    spoken_in = select(messages.c.conversation_id).where(messages.c.author == str(user_id))
    query = select(*COLUMNS, tokens.scalar_subquery())
    own = query.where(conversations.c.owner == conversation_store.user(user_id))
    shared = query.where(conversations.c.id.in_(spoken_in), conversations.c.owner.startswith("thread:"))
    rows = sorted([*connection.execute(own), *connection.execute(shared)], key=lambda row: row.id)
    return {row.id: (Conversation(*row[:-1]), int(row[-1] or 0)) for row in rows}


def files_of(connection: Connection, user_id: int) -> list[HeldFile]:
    query = select(files.c.id, messages.c.conversation_id, files.c.name).join_from(files, messages)
    return [HeldFile(*row) for row in connection.execute(query.where(files.c.author == str(user_id)).order_by("id"))]


def file_names(connection: Connection, conversation_id: int) -> dict[int, list[str]]:
    """By the id of the message that has the files."""
    query = select(files.c.message_id, files.c.name).join_from(files, messages).order_by(files.c.id)
    names: dict[int, list[str]] = {}
    for message_id, name in connection.execute(query.where(messages.c.conversation_id == conversation_id)):
        names.setdefault(message_id, []).append(name)
    return names


def profile(connection: Connection, user_id: int) -> Json:
    """Ids are text, since they are too large for JavaScript's numbers."""
    member = members.get(connection, user_id)
    chosen = select(places.c.channel_id, places.c.agent).where(places.c.owner == conversation_store.user(user_id))
    return {
        "userId": str(user_id),
        "language": member.locale,
        "admittingServer": member.guild_id and str(member.guild_id),
        "rolesThere": [str(role_id) for role_id in member.role_ids or ()],
        "agentByChannel": {str(channel_id): agent for channel_id, agent in connection.execute(chosen) if agent},
    }


def declared_rows(connection: Connection, user_id: int) -> dict[str, list[Json]]:
    """The member's rows in each table that is declared as exported, by the table's name."""
    found = {table.name: _rows(connection, table, user_id) for table in all_tables() if ownership.of(table).exported}
    return {name: rows for name, rows in found.items() if rows}


def _rows(connection: Connection, table: Table, user_id: int) -> list[Json]:
    declared = ownership.of(table)
    owners = [conversations] if declared.quotes_conversation else owned_rows.lineage(table)
    conditions = [
        owned_rows.under(table, owner, by.matches(owner, user_id))
        for owner in owners
        if (by := ownership.of(owner).member)
    ]
    if not conditions:
        return []
    columns = [each for each in table.c if each.name not in declared.secret and not isinstance(each.type, LargeBinary)]
    as_text = {column.name for column in columns if isinstance(column.type, BigInteger)}
    rows = connection.execute(select(*columns).where(or_(*conditions)).order_by(*table.primary_key)).mappings()
    return [dict(row) | {name: str(row[name]) for name in as_text if row[name] is not None} for row in rows]
