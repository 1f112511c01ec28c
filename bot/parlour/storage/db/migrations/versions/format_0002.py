"""Adds what memory, summaries, help desks, characters, the clock and docs sites store.

It imports nothing of Parlour's, so it does the same whatever later formats change.
"""

import math
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, Double, Integer, LargeBinary, Text

revision = "0002"
down_revision = "0001"

RowId = BigInteger().with_variant(Integer, "sqlite")
Document = sa.JSON(none_as_null=True)

NEW_COLUMNS: dict[str, dict[str, Any]] = {
    "conversations": {"chosen_agent": Text, "copied_from": RowId, "copied_head": RowId},
    "documents": {"layout": Integer},
    "files": {"text_tokens": Integer},
    "passages": {"inner_path": Text, "headings": Text, "anchor": Text, "table_header": Text},
    "posts": {"webhook_id": BigInteger},
    "reservations": {"agent": Text, "output": BigInteger},
}
DELETE_BLOCK = """
    DELETE FROM message_blocks WHERE owner = old.owner AND last_id >= old.message_id AND after_id < old.message_id;
"""
BYTES_PER_TOKEN = 4
PAGE_LABEL_BYTES = 16
SEARCH_TOOL = "search_documents"
RECORDED_RESULT = "(Passages are shown only in the turn that found them. Search again if you need them later.)"


def upgrade() -> None:
    for table, columns in NEW_COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    if op.get_bind().dialect.name == "postgresql":
        op.create_index("messages_in_order", "messages", ["conversation_id", "id"])
    _create_turn_tables()
    _create_memory_tables()
    _create_block_tables()
    _create_clock_tables()
    _create_server_tables()
    delete_copied_passages(op.get_bind())
    measure_attached_documents(op.get_bind())


def _create_turn_tables() -> None:
    _create_numbered(
        "waiting_questions",
        *_required(user_id=BigInteger, channel_id=BigInteger, text=Text, context=Text, lost_files=Document),
        *_optional(guild_id=BigInteger, event_id=BigInteger, left_in=RowId),
    )
    op.create_table(
        "failures",
        _key("reference", Text),
        sa.Column("conversation_id", RowId, _parent("conversations")),
        *_required(failed_at=Double, agent=Text, provider=Text, model=Text, words=Text),
        *_optional(user_id=BigInteger, guild_id=BigInteger, status=Integer),
    )
    _index_each("failures", "conversation_id", "failed_at", "user_id")
    op.create_table("guests", _key("question_id", RowId, _parent("messages")), *_required(agent=Text))
    op.create_table("copied_turns", _key("message_id", RowId, _parent("messages")), *_required(event_id=BigInteger))
    _index_each("copied_turns", "event_id")
    op.create_table("talk_opt_outs", _key("id_hash", Text))


def _create_memory_tables() -> None:
    _create_numbered(
        "member_notes",
        *_required(user_id=Text, text=Text, was_posted=Boolean, is_for_everywhere=Boolean, changed_at=Double),
        *_optional(guild_id=BigInteger, channel_id=BigInteger, asked_by=BigInteger),
    )
    _index_each("member_notes", "user_id")
    op.create_table(
        "memory_settings", _key("user_id", Text), *_optional(instructions=Text, time_zone=Text, is_off=Boolean)
    )
    op.create_table(
        "message_vectors",
        _key("message_id", RowId, _parent("messages")),
        *_required(owner=Text, model=Text, signs=LargeBinary, vector=LargeBinary),
    )
    op.create_index("message_vectors_by_owner", "message_vectors", ["owner", "message_id", "model", "signs"])
    op.create_table(
        "summaries",
        _key("message_id", RowId, _parent("messages")),
        *_required(text=Text, from_web=Boolean, created_at=Double),
    )
    op.create_table(
        "summary_attempts",
        _key("conversation_id", RowId, _parent("conversations")),
        *_required(failures=Integer, tried_at=Double),
    )


def _create_block_tables() -> None:
    _create_numbered(
        "message_blocks",
        *_required(owner=Text, after_id=RowId, last_id=RowId, size=Integer),
        *_required(distances=LargeBinary, lengths=LargeBinary),
    )
    op.create_index("message_blocks_by_owner", "message_blocks", ["owner", "last_id", "after_id"])
    op.create_table(
        "block_bits",
        _key("block_id", RowId, _parent("message_blocks")),
        _key("bit", Integer),
        *_required(holders=LargeBinary),
        sqlite_with_rowid=False,
    )
    trigger = "CREATE TRIGGER message_removed AFTER DELETE ON message_words"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{trigger} BEGIN {DELETE_BLOCK} END")
    else:
        function = "CREATE FUNCTION delete_block() RETURNS trigger LANGUAGE plpgsql"
        op.execute(f"{function} AS $$BEGIN {DELETE_BLOCK} RETURN NULL; END$$")
        op.execute(f"{trigger} FOR EACH ROW EXECUTE FUNCTION delete_block()")


def _create_clock_tables() -> None:
    own_columns = {
        "reminders": [*_required(locale=Text), *_optional(question_id=BigInteger)],
        "schedules": [*_required(agent=Text, is_digest=Boolean), *_optional(read_until=Double, is_running=Boolean)],
    }
    for table, columns in own_columns.items():
        _create_numbered(
            table,
            *_required(user_id=BigInteger, text=Text, due_at=Double, shard_key=BigInteger),
            *_optional(guild_id=BigInteger, channel_id=BigInteger, series=Document),
            *_optional(wake_at=Double, started_at=Double, paused_for=Text),
            *columns,
        )
        _index_each(table, "guild_id", "user_id", "wake_at")
    _create_numbered("alarm_drafts", *_required(user_id=BigInteger, data=Document, created_at=Double))
    _index_each("alarm_drafts", "user_id")


def _create_server_tables() -> None:
    op.create_table(
        "help_posts",
        _key("id", BigInteger),
        *_required(guild_id=BigInteger, desk_id=BigInteger, created_at=Double),
        *_required(was_answered=Boolean, has_others=Boolean, lacks_documents=Boolean, was_pinged=Boolean),
        *_optional(poster_id=BigInteger, hand_over=Text, ping_tried_at=Double, solved_by=Text),
    )
    op.create_index("help_posts_by_desk", "help_posts", ["guild_id", "desk_id", "created_at"])
    _index_each("help_posts", "poster_id")
    op.create_table("quoted_members", _key("post_id", BigInteger, _parent("help_posts")), _key("user_id", BigInteger))
    _index_each("quoted_members", "user_id")
    op.create_table(
        "pictures", _key("guild_id", BigInteger), _key("key", Text), *_required(data=LargeBinary, stored_at=Double)
    )
    op.create_table(
        "webhooks",
        _key("id", BigInteger),
        *_required(guild_id=BigInteger, channel_id=BigInteger, library=Text, picture=Text),
    )
    _index_each("webhooks", "channel_id", "guild_id")
    _create_numbered(
        "sites",
        sa.Column("agent_id", RowId, _parent("guild_agents"), nullable=False),
        *_required(guild_id=BigInteger, address=Text),
        *_optional(started_at=Double, read_at=Double, problem=Text),
    )
    _index_each("sites", "agent_id", "guild_id")


def delete_copied_passages(connection: sa.Connection) -> None:
    """The first format kept search results in conversations, where they outlived their document.

    Token counts stay as they are, so every window still starts where it did.
    """
    names = ("id", "conversation_id", "role", "text")
    messages = sa.table("messages", *map(sa.column, names), sa.column("data", Document))
    has_search = sa.cast(messages.c.data, Text).contains(SEARCH_TOOL)
    asked = sa.select(messages.c.conversation_id, messages.c.id, messages.c.data)
    for conversation_id, message_id, data in connection.execute(asked.where(has_search)).all():
        calls = data.get("calls", [])
        searches = {call_id for call_id, name, _arguments in calls if name == SEARCH_TOOL}
        results = sa.select(messages.c.id, messages.c.data).where(
            messages.c.conversation_id == conversation_id, messages.c.id > message_id, messages.c.role == "tool"
        )
        following = connection.execute(results.order_by(messages.c.id).limit(len(calls)))
        copies = [row.id for row in following if row.data and row.data.get("call_id") in searches]
        connection.execute(messages.update().where(messages.c.id.in_(copies)).values(text=RECORDED_RESULT))


def measure_attached_documents(connection: sa.Connection) -> None:
    """A file counts as a document once the size of its text is known. The first format did not keep that."""
    files = sa.table("files", *map(sa.column, ("id", "message_id", "name", "text_tokens")))
    messages = sa.table("messages", sa.column("id"), sa.column("conversation_id"), sa.column("data", Document))
    conversations = sa.table("conversations", sa.column("id"), sa.column("has_documents", Boolean))
    for file_id, message_id, name in connection.execute(sa.select(*files.c["id", "message_id", "name"])).all():
        message = connection.execute(sa.select(messages).where(messages.c.id == message_id)).one()
        context = (message.data or {}).get("context", "")
        text = context.partition(f"[File: {name}]\n")[2].partition(f"\n[End of {name}]")[0]
        size = len(text.encode())
        if f"[File: {name}. It is too long" in context:
            size = _indexed_bytes(connection, f"conversation:{message.conversation_id}", name)
        if size:
            tokens = math.ceil(size / BYTES_PER_TOKEN)
            connection.execute(files.update().where(files.c.id == file_id).values(text_tokens=tokens))
            its_conversation = conversations.update().where(conversations.c.id == message.conversation_id)
            connection.execute(its_conversation.values(has_documents=True))


def _indexed_bytes(connection: sa.Connection, library: str, name: str) -> int:
    """Passages overlap, so this is a little more than the text."""
    documents = sa.table("documents", *map(sa.column, ("id", "library", "name")))
    passages = sa.table("passages", sa.column("document_id"), sa.column("text"))
    ids = sa.select(documents.c.id).where(documents.c.library == library, documents.c.name == name)
    texts = connection.scalars(sa.select(passages.c.text).where(passages.c.document_id.in_(ids)))
    return sum(len(text.encode()) + PAGE_LABEL_BYTES for text in texts)


def _create_numbered(table: str, *columns: sa.Column[Any]) -> None:
    """A table whose ids are never used twice."""
    op.create_table(table, sa.Column("id", RowId, primary_key=True), *columns, sqlite_autoincrement=True)


def _index_each(table: str, *columns: str) -> None:
    for column in columns:
        op.create_index(f"ix_{table}_{column}", table, [column])


def _key(name: str, kind: Any, *parent: sa.ForeignKey) -> sa.Column[Any]:
    return sa.Column(name, kind, *parent, primary_key=True, autoincrement=False)


def _parent(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", ondelete="CASCADE")


def _required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]
