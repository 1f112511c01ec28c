"""Summaries. Each sums up its branch from the start to one message, and serves every branch that has that message."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Boolean, Column, Connection, Double, Integer, Table, Text, bindparam, or_, select

from parlour.storage import markers
from parlour.storage.db.sql import storable, upsert
from parlour.storage.messages import Status, Stored
from parlour.storage.privacy.ownership import belongs_to
from parlour.storage.tables import child_of, conversations, messages, metadata

summaries = Table(
    "summaries",
    metadata,
    child_of("messages", "message_id", primary_key=True, autoincrement=False),
    Column("text", Text, nullable=False),
    Column("from_web", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    info=belongs_to(parent="message_id", quotes_conversation=True),
)

# An attempt is counted before its call, so that one which is cut off by a kill counts too. A summary clears the row.
summary_attempts = Table(
    "summary_attempts",
    metadata,
    child_of("conversations", "conversation_id", primary_key=True, autoincrement=False),
    Column("failures", Integer, nullable=False),
    Column("tried_at", Double, nullable=False),
    info=belongs_to(parent="conversation_id", exported=False),
)


@dataclass(frozen=True, slots=True)
class StoredSummary:
    """What was said up to and including one message."""

    message_id: int
    text: str
    from_web: bool
    """Whether any of what it sums up came from the web."""
    created_at: float


@dataclass(frozen=True, slots=True)
class Attempts:
    """The attempts at a summary since a conversation last got one."""

    failures: int = 0
    tried_at: float = 0.0


_BETWEEN = (
    select(summaries)
    .join(messages)
    .where(messages.c.conversation_id == bindparam("conversation_id"), summaries.c.message_id >= bindparam("first_id"))
    .order_by(summaries.c.message_id)
)


def of_branch(connection: Connection, history: Sequence[Stored]) -> list[StoredSummary]:
    """Those that end within `history`, which is the end of a branch, or else the last before it. Oldest first."""
    first = history[0]
    ids = {first.parent_id, *(message.id for message in history)}
    bounds = {"conversation_id": first.conversation_id, "first_id": first.parent_id or first.id}
    found = [StoredSummary(*row) for row in connection.execute(_BETWEEN, bounds) if row.message_id in ids]
    if found or not first.parent_id:
        return found
    return _last_before(connection, first)


def _last_before(connection: Connection, message: Stored) -> list[StoredSummary]:
    if not connection.execute(_BETWEEN.limit(1), {"conversation_id": message.conversation_id, "first_id": 0}).first():
        return []  # which spares the walk along the whole branch
    step = select(messages.c.id, messages.c.parent_id)
    path = step.where(messages.c.id == message.parent_id).cte("path", recursive=True)
    has_summary = select(summaries.c.message_id).where(summaries.c.message_id == path.c.id).exists()
    path = path.union_all(step.join(path, messages.c.id == path.c.parent_id).where(~has_summary))
    query = select(summaries).join(path, summaries.c.message_id == path.c.id)
    return [StoredSummary(*row) for row in connection.execute(query)]


def add(connection: Connection, text: str, earlier: StoredSummary | None, sources: Sequence[Stored]) -> bool:
    """Stores what was made of an earlier summary and some messages. False if any of them was deleted meanwhile."""
    ids = [message.id for message in sources]
    is_sent = or_(messages.c.status.is_(None), messages.c.status == Status.CUT)
    still_sent = select(messages.c.id).where(messages.c.id.in_(ids), is_sent).with_for_update(read=True)
    if len(connection.execute(still_sent).all()) < len(ids):
        return False
    if earlier:
        is_same = (summaries.c.message_id == earlier.message_id) & (summaries.c.created_at == earlier.created_at)
        if not connection.execute(select(summaries.c.message_id).where(is_same).with_for_update(read=True)).first():
            return False
    from_web = any(source.from_web for source in sources) or bool(earlier and earlier.from_web)
    summary = StoredSummary(ids[-1], storable(text), from_web, time.time())
    connection.execute(upsert(connection, summaries), asdict(summary))
    is_of_conversation = summary_attempts.c.conversation_id == sources[-1].conversation_id
    connection.execute(summary_attempts.delete().where(is_of_conversation))
    return True


def copy(connection: Connection, start: Sequence[Stored], copy_ids: Mapping[int, int]) -> None:
    """Gives the summaries of a branch's start to its copy. `copy_ids` maps the ids of messages to those of copies."""
    if not start:
        return
    for summary in of_branch(connection, start):
        if copy_id := copy_ids.get(summary.message_id):
            connection.execute(summaries.insert(), asdict(replace(summary, message_id=copy_id)))


def delete(connection: Connection, conversation_id: int, message_ids: Collection[int]) -> None:
    """Deletes the summaries that end at these messages."""
    found = connection.execute(_BETWEEN, {"conversation_id": conversation_id, "first_id": min(message_ids)}).all()
    if doomed := [row.message_id for row in found if row.message_id in message_ids]:
        connection.execute(summaries.delete().where(summaries.c.message_id.in_(doomed)))
        markers.mark_overwrite_due(connection)


def attempts(connection: Connection, conversation_id: int) -> Attempts:
    rows = summary_attempts.c
    query = select(rows.failures, rows.tried_at).where(rows.conversation_id == conversation_id)
    return Attempts(*connection.execute(query).first() or ())


def count_attempt(connection: Connection, conversation_id: int) -> bool:
    """False if the conversation has been deleted."""
    if not connection.scalar(select(conversations.c.id).where(conversations.c.id == conversation_id)):
        return False
    row = {"conversation_id": conversation_id, "failures": 1, "tried_at": time.time()}
    connection.execute(upsert(connection, summary_attempts, replace=("tried_at",), add=("failures",)), row)
    return True
