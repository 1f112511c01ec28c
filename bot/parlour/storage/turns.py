"""Turns in flight, and the Discord messages that show their answers."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from parlour.storage.db import direct
from parlour.storage.db.sql import upsert
from parlour.storage.messages import Status
from parlour.storage.tables import messages, open_turns, posts

_CLOSE = open_turns.delete().where(open_turns.c.question_id == bindparam("id"))


def begin(connection: Connection, question_id: int) -> None:
    row = {"question_id": question_id, "began_at": time.time()}
    direct.execute(connection, upsert(connection, open_turns, replace=("began_at",)), row)


def close(connection: Connection, question_id: int) -> None:
    direct.execute(connection, _CLOSE, {"id": question_id})


def still_open(connection: Connection) -> dict[int, float]:
    """When each began, by its question."""
    return {row.question_id: row.began_at for row in connection.execute(select(open_turns))}


def add_posts(connection: Connection, question_id: int, post_ids: Sequence[int], webhook_id: int | None = None) -> None:
    """A post that is already known keeps its webhook."""
    for post_id in post_ids:
        row = {"id": post_id, "question_id": question_id, "webhook_id": webhook_id}
        direct.execute(connection, upsert(connection, posts, replace=("question_id",)), row)


def senders(connection: Connection, post_ids: Sequence[int]) -> dict[int, int | None]:
    """The webhook that sent each post, or None if the bot itself did."""
    rows = connection.execute(select(posts.c.id, posts.c.webhook_id).where(posts.c.id.in_(post_ids)))
    return dict.fromkeys(post_ids) | {row.id: row.webhook_id for row in rows}


def remove_post(connection: Connection, post_id: int) -> None:
    connection.execute(posts.delete().where(posts.c.id == post_id))


def posts_of(connection: Connection, question_id: int) -> list[int]:
    return list(connection.scalars(select(posts.c.id).where(posts.c.question_id == question_id).order_by(posts.c.id)))


def whose_question_is_deleted(connection: Connection, post_ids: Sequence[int]) -> set[int]:
    """Those of the posts that answer a question which was deleted in Discord."""
    if not post_ids:
        return set()
    query = select(posts.c.id).join(messages, messages.c.id == posts.c.question_id)
    return set(connection.scalars(query.where(posts.c.id.in_(post_ids), messages.c.status == Status.DELETED)))


def question_of(connection: Connection, post_id: int) -> int | None:
    return connection.scalars(select(posts.c.question_id).where(posts.c.id == post_id)).first()
