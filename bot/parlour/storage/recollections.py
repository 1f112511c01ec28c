"""Reads the messages that `recall` may quote, and finds their neighbours."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, ScalarSelect, Select, bindparam, exists, func, or_, select

from parlour.storage.messages import Status
from parlour.storage.tables import conversations, messages

MAX_CHARACTERS = 20_000


class Said(NamedTuple):
    """A question or an answer, with where it was said."""

    id: int
    conversation_id: int
    role: str
    text: str
    created_at: float
    guild_id: int | None
    home: int | None
    author: str | None
    """None in a copy of a conversation. Its channel never showed such a message."""
    previous_id: int | None
    next_id: int | None


def _was_seen(table: FromClause) -> ColumnElement[bool]:
    """Tool calls and results were not seen. Deleted and rejected questions are not to be seen again."""
    is_whole_or_cut = or_(table.c.status.is_(None), table.c.status == Status.CUT)
    return or_(table.c.role == "user", table.c.role == "assistant") & (table.c.text != "") & is_whole_or_cut


def _neighbour(*, is_next: bool) -> ScalarSelect[Any]:
    other = messages.alias()
    query = select(other.c.id).where(other.c.conversation_id == messages.c.conversation_id, _was_seen(other)).limit(1)
    if is_next:
        return query.where(other.c.id > messages.c.id).order_by(other.c.id).scalar_subquery()
    return query.where(other.c.id < messages.c.id).order_by(other.c.id.desc()).scalar_subquery()


def _query() -> Select[Any]:
    question = messages.alias("question")
    version = messages.alias("version")
    was_edited = exists().where(version.c.event_id == question.c.event_id, version.c.id > question.c.id)
    return (
        select(
            *messages.c["id", "conversation_id", "role"],
            func.substr(messages.c.text, 1, MAX_CHARACTERS),
            messages.c.created_at,
            *conversations.c["guild_id", "home"],
            messages.c.author,
            _neighbour(is_next=False),
            _neighbour(is_next=True),
            conversations.c.owner,
        )
        .join_from(messages, conversations)
        .join(question, question.c.id == func.coalesce(messages.c.question_id, messages.c.id))
        .where(messages.c.id.in_(bindparam("ids", expanding=True)))
        .where(_was_seen(messages), ~was_edited, or_(messages.c.question_id.is_(None), ~_was_retried()))
    )


def _was_retried() -> ColumnElement[bool]:
    """Whether another answer to the same question began before the next question came."""
    later = messages.alias("later")
    begins_something = or_(later.c.role == "user", later.c.parent_id == messages.c.question_id)
    following = select(later.c.role).where(
        later.c.conversation_id == messages.c.conversation_id, later.c.id > messages.c.id, begins_something
    )
    return func.coalesce(following.order_by(later.c.id).limit(1).scalar_subquery(), "user") != "user"


_QUERY = _query()


def fetch(connection: Connection, owner: str, ids: Collection[int]) -> dict[int, Said]:
    """Leaves out what was deleted, and what an edit or a Retry has replaced."""
    if not ids:
        return {}
    rows = connection.execute(_QUERY, {"ids": list(ids)}).all()
    # With the owner in the query, SQLite would walk all of their conversations.
    return {row.id: Said._make(row[:-1]) for row in rows if row.owner == owner}
