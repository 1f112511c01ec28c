"""The tables. A change here needs a migration, and a new `schema.REVISION`."""

import time
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    event,
)

from parlour.storage.privacy.ownership import DAY_SECONDS, By, belongs_to, belongs_to_nobody

MEMBER_USAGE_DAYS = 90

BY_OWNER = By("owner", "user:{}")
# A member's messages in a shared conversation are emptied. The rows stay, since other members' hang from them.
BY_AUTHOR = By("author", blank={"text": "", "data": None, "author": None, "event_id": None, "status": "erased"})

metadata = MetaData()

RowId = BigInteger().with_variant(Integer, "sqlite")
Document = JSON(none_as_null=True)


def child_of(parent: str, name: str, **options: Any) -> Column[int]:
    return Column(name, RowId, ForeignKey(f"{parent}.id", ondelete="CASCADE"), nullable=False, **options)


def _today() -> int:
    return int(time.time() // DAY_SECONDS)


# Owners are "user:<id>", "thread:<id>" for a shared thread, and "assistant:<id>".
owners = Table(
    "owners",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("last_number", BigInteger, nullable=False),
    info=belongs_to(member=BY_OWNER, exported=False),
)

# Ids are never used twice, so a button on an old message cannot come to mean someone else's row.
conversations = Table(
    "conversations",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("key", Text, nullable=False),  # the id that its owner sees
    Column("title", Text, nullable=False),
    Column("folded_title", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("home", BigInteger),
    Column("guild_id", BigInteger, index=True),
    Column("head", RowId),  # the newest message of the current branch
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False, index=True),
    Column("extra", Document),  # what a user file said that has no column
    Column("has_documents", Boolean, nullable=False, default=False),  # some too long to send, so they are searched
    Column("chosen_agent", Text),  # one that its owner picked; `agent` is whichever answered last
    Column("copied_from", RowId),  # on a copy: the original's head at the time
    Column("copied_head", RowId),  # on a copy: its own head at the time
    Index("conversations_by_key", "owner", "key", unique=True),
    Index("conversations_by_age", "owner", "updated_at"),
    Index("conversations_by_home", "owner", "home", "updated_at"),
    sqlite_autoincrement=True,
    info=belongs_to(member=BY_OWNER, exported=False),
)

messages = Table(
    "messages",
    metadata,
    Column("id", RowId, primary_key=True),
    child_of("conversations", "conversation_id", index=True),
    Column("parent_id", RowId),
    Column("question_id", RowId),  # on answers and tool results: the question of their turn
    Column("role", Text, nullable=False),
    Column("author", Text),  # who asked; on an answer too, so that a member's part of a shared thread can be found
    Column("event_id", BigInteger),  # the Discord message that asked
    Column("status", Text),
    Column("tokens", Integer, nullable=False),
    Column("position", BigInteger, nullable=False),  # the tokens before it on its branch
    Column("created_at", Double, nullable=False),
    Column("text", Text, nullable=False),
    Column("data", Document),
    sqlite_autoincrement=True,
    info=belongs_to(parent="conversation_id", member=BY_AUTHOR, exported=False),
)


@event.listens_for(messages, "after_create")
def _create_sparse_indexes(_table: Table, connection: Connection, **_options: Any) -> None:
    """`Index(postgresql_where=…)` would make a bot on SQLite import PostgreSQL's dialect, which takes 3 MB."""
    for column in ("event_id", "author"):
        index = f"messages_by_{column} ON messages ({column})"
        connection.exec_driver_sql(f"CREATE INDEX {index} WHERE {column} IS NOT NULL")


# Images as the model sees them.
images = Table(
    "images",
    metadata,
    Column("id", RowId, primary_key=True),
    child_of("messages", "message_id", index=True),
    Column("name", Text, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
    info=belongs_to(parent="message_id", exported=False, batch=4),
)

# Files as they came, or as a tool made them.
files = Table(
    "files",
    metadata,
    Column("id", RowId, primary_key=True),
    child_of("messages", "message_id", index=True),
    Column("author", Text, nullable=False, index=True),  # whose storage it counts against
    Column("name", Text, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("text_tokens", Integer),  # of an attached document; none for any other file
    sqlite_autoincrement=True,
    info=belongs_to(parent="message_id", member="author", exported=False),
)

file_chunks = Table(
    "file_chunks",
    metadata,
    child_of("files", "file_id", primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("data", LargeBinary, nullable=False),
    info=belongs_to(parent="file_id", exported=False, batch=8),
)

# Turns that have begun and not ended. Rows found at start-up were cut off by a kill.
open_turns = Table(
    "open_turns",
    metadata,
    child_of("messages", "question_id", primary_key=True, autoincrement=False),
    Column("began_at", Double, nullable=False),  # what is older belongs to the attempt that a Retry replaces
    info=belongs_to(parent="question_id", exported=False),
)

# Questions that have been accepted and are not yet in a conversation.
waiting_questions = Table(
    "waiting_questions",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("user_id", BigInteger, nullable=False),
    Column("channel_id", BigInteger, nullable=False),
    Column("guild_id", BigInteger),
    Column("event_id", BigInteger),
    Column("text", Text, nullable=False),
    Column("context", Text, nullable=False),
    Column("lost_files", Document, nullable=False),
    Column("left_in", RowId),
    sqlite_autoincrement=True,
    info=belongs_to(member="user_id", server="guild_id", secret=("context",)),
)

# The Discord messages that show the answer to a question.
posts = Table(
    "posts",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    child_of("messages", "question_id", index=True),
    Column("webhook_id", BigInteger),  # on a character's post, which only that webhook can edit
    info=belongs_to(parent="question_id", exported=False),
)

# An owner's active conversation and chosen agent in a channel.
places = Table(
    "places",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("channel_id", BigInteger, primary_key=True),
    Column("conversation_id", RowId, ForeignKey("conversations.id", ondelete="SET NULL"), index=True),
    Column("agent", Text),
    info=belongs_to(member=BY_OWNER, exported=False),
)

members = Table(
    "members",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("locale", Text),
    Column("guild_id", BigInteger),  # the server that admits their DMs
    Column("role_ids", Document),
    Column("checked_at", Double),
    info=belongs_to(member="id", server=By("guild_id", blank={"guild_id": None, "role_ids": None}), exported=False),
)

guilds = Table(
    "guilds",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("settings", Document),
    Column("served", Boolean),  # whether the application's owner or a team member was in it when last checked
    Column("removed_at", Double),
    info=belongs_to(server="id"),
)

guild_agents = Table(
    "guild_agents",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("guild_id", BigInteger, nullable=False, index=True),
    Column("definition", Document),  # none once deleted
    Column("previous", Document),  # what Undo restores
    Column("revision", Integer, nullable=False, default=0),  # lets Undo notice a later change
    Column("changed_at", Double, nullable=False),
    sqlite_autoincrement=True,
    info=belongs_to(server="guild_id"),
)

assistants = Table(
    "assistants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("definition", Document, nullable=False),
    Column("thread_id", Text),
    info=belongs_to_nobody(),
)

# Running totals for one UTC day, reservations included. Money is in billionths of a dollar.
# Totals and reservations are the operator's bill. They last two days, and deleting a member does not reset them.
spending = Table(
    "spending",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("account", Text, primary_key=True),
    Column("tokens", BigInteger, nullable=False),
    Column("nanos", BigInteger, nullable=False),
    Column("extra_calls", BigInteger, nullable=False),
    sqlite_with_rowid=False,
    info=belongs_to_nobody(),
)

reservations = Table(
    "reservations",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("shard", Integer, nullable=False),  # the first shard of the process that holds it
    Column("made_at", Double, nullable=False),
    Column("day", Integer, nullable=False),
    Column("accounts", Document, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("nanos", BigInteger, nullable=False),
    Column("extra_calls", BigInteger, nullable=False),
    Column("agent", Text),  # with `output`, where /usage counts a call that a kill cut off
    Column("output", BigInteger),
    sqlite_autoincrement=True,
    info=belongs_to_nobody(),
)

# What was used, by day. A row for an agent has user_id 0 and a row for a member has an empty agent, so each of
# /usage's breakdowns reads only its own rows. guild_id is 0 for what no server is billed for.
usage = Table(
    "usage",
    metadata,
    Column("guild_id", BigInteger, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("user_id", BigInteger, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("name", Text, nullable=False),  # the member's, on that day: the bot cannot list a server's members
    Column("calls", BigInteger, nullable=False),
    Column("input", BigInteger, nullable=False),
    Column("cached", BigInteger, nullable=False),
    Column("output", BigInteger, nullable=False),
    Column("nanos", BigInteger, nullable=False),
    Index("usage_by_member", "user_id"),
    sqlite_with_rowid=False,
    info=belongs_to(
        # Today's counts stay, like the budgets that they add up to.
        member=By("user_id", blank={"name": ""}, delete_if=lambda table: table.c.day < _today()),
        server="guild_id",
        expires=lambda table: (table.c.user_id != 0) & (table.c.day < _today() - MEMBER_USAGE_DAYS),
        exported=False,
        batch=500,
    ),
)

# Small facts that must survive a restart: what was synced, imported or already said.
markers = Table(
    "notes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
    info=belongs_to_nobody(),
)
