"""The members who keep their messages out of what agents read in a channel."""

import hashlib
from collections.abc import Collection

from sqlalchemy import Column, Connection, Table, Text, bindparam, select

from parlour.storage.db.sql import upsert
from parlour.storage.privacy.ownership import belongs_to_nobody
from parlour.storage.tables import messages, metadata, posts

# Deleting a member's data must not let their messages in again. So the row stays, and holds only a hash of their id.
opt_outs = Table("talk_opt_outs", metadata, Column("id_hash", Text, primary_key=True), info=belongs_to_nobody())

_AMONG = select(opt_outs.c.id_hash).where(opt_outs.c.id_hash.in_(bindparam("hashes", expanding=True)))
_ANSWERED = (
    select(posts.c.id, messages.c.id, messages.c.author)
    .join_from(posts, messages, posts.c.question_id == messages.c.id)
    .where(posts.c.id.in_(bindparam("ids", expanding=True)))
)


def put(connection: Connection, user_id: int, is_out: bool) -> None:
    if is_out:
        connection.execute(upsert(connection, opt_outs, replace=("id_hash",)), {"id_hash": _hash(user_id)})
    else:
        connection.execute(opt_outs.delete().where(opt_outs.c.id_hash == _hash(user_id)))


def among(connection: Connection, user_ids: Collection[int]) -> set[int]:
    """Those of them who have opted out."""
    by_hash = {_hash(user_id): user_id for user_id in user_ids}
    return {by_hash[found] for found in connection.scalars(_AMONG, {"hashes": list(by_hash)})}


def questions_answered(connection: Connection, post_ids: Collection[int]) -> dict[int, tuple[int, int]]:
    """For each of the bot's posts that shows an answer: the id of the question, and of the member who asked."""
    rows = connection.execute(_ANSWERED, {"ids": list(post_ids)}) if post_ids else ()
    return {post_id: (question_id, int(author or 0)) for post_id, question_id, author in rows}


def _hash(user_id: int) -> str:
    return hashlib.sha256(str(user_id).encode()).hexdigest()
