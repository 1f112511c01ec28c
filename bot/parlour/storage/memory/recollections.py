"""Reads the messages that `recall` may quote, and finds their neighbours."""

from collections.abc import Collection
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Index,
    ScalarSelect,
    bindparam,
    case,
    func,
    literal_column,
    or_,
    select,
)

from parlour.storage.messages import Status
from parlour.storage.tables import conversations, messages

MAX_CHARACTERS = 20_000

# Finds a message's neighbours without reading its whole conversation. On SQLite, every index ends with the id anyway.
Index("messages_in_order", messages.c.conversation_id, messages.c.id).ddl_if(dialect="postgresql")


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
    from_web: bool | None
    previous_id: int | None
    next_id: int | None
    """None also if the next message was not looked for."""


def _still_stands(message: FromClause) -> ColumnElement[bool]:
    """Whether people saw it, and it has not been deleted or replaced since."""
    is_visible = or_(message.c.role == "user", message.c.role == "assistant") & (message.c.text != "")
    is_whole_or_cut = or_(message.c.status.is_(None), message.c.status == Status.CUT)
    return is_visible & is_whole_or_cut & ~_was_edited(message) & ~_was_retried(message)


def _was_edited(message: FromClause) -> ColumnElement[bool]:
    """Whether the question of its turn has a newer version."""
    question = messages.alias()
    version = messages.alias()
    is_its_question = question.c.id == func.coalesce(message.c.question_id, message.c.id)
    is_newer = (version.c.event_id == question.c.event_id) & (version.c.id > question.c.id)
    return select(version.c.id).where(is_its_question, is_newer).correlate(message).exists()


def _was_retried(message: FromClause) -> ColumnElement[bool]:
    """Whether another answer to the same question began before the next question came."""
    later = messages.alias()
    begins_something = or_(later.c.role == "user", later.c.parent_id == message.c.question_id)
    following = select(later.c.role).where(
        later.c.conversation_id == message.c.conversation_id, later.c.id > message.c.id, begins_something
    )
    next_role = following.order_by(later.c.id).limit(1).correlate(message).scalar_subquery()
    return message.c.question_id.is_not(None) & (func.coalesce(next_role, "user") != "user")


def _neighbour(steps: int) -> ScalarSelect[Any]:
    other = messages.alias()
    query = select(other.c.id).where(other.c.conversation_id == messages.c.conversation_id, _still_stands(other))
    if steps > 0:
        query = query.where(other.c.id > messages.c.id).order_by(other.c.id)
    else:
        query = query.where(other.c.id < messages.c.id).order_by(other.c.id.desc())
    return query.limit(literal_column("1")).offset(literal_column(str(abs(steps) - 1))).scalar_subquery()


_CHOSEN = messages.c.id.in_(bindparam("ids", expanding=True))
_RUNS = select(*map(_neighbour, (-3, -2, -1)), messages.c.id, *map(_neighbour, (1, 2))).where(
    _CHOSEN, _still_stands(messages)
)
_SAID = (
    select(
        *messages.c["id", "conversation_id", "role"],
        func.substr(messages.c.text, 1, MAX_CHARACTERS),
        messages.c.created_at,
        *conversations.c["guild_id", "home"],
        messages.c.author,
        case((messages.c.role == "assistant", messages.c.data["from_web"].as_boolean())),
        conversations.c.owner,
    )
    .join_from(messages, conversations)
    .where(_CHOSEN)
)


def with_neighbours(connection: Connection, owner: str, ids: Collection[int]) -> dict[int, Said]:
    """These messages, and two on each side. Leaves out what was deleted, and what an edit or a Retry has replaced."""
    runs = connection.execute(_RUNS, {"ids": list(ids)}).all()
    following = {one: other for run in runs for one, other in pairwise(run) if one and other}
    preceding = {other: one for one, other in following.items()}
    # The first of a run only shows whether a gap comes before the second.
    rows = connection.execute(_SAID, {"ids": list({key for run in runs for key in run[1:] if key})}).all()
    # With the owner in the query, SQLite would walk all of their conversations.
    own = (row[:-1] for row in rows if row[-1] == owner)
    return {row[0]: Said._make((*row, preceding.get(row[0]), following.get(row[0]))) for row in own}
