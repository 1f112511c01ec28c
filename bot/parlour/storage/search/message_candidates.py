"""Reads from the message index the messages that are worth scoring for a question."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, select

from parlour.storage.search.tables import message_words
from parlour.storage.tables import messages

Candidate = tuple[int, str, float]
"""A message's id, its distinct words with a space on both sides of each, and when it was said."""

_TIME = select(messages.c.created_at).where(messages.c.id == message_words.c.message_id).scalar_subquery()
_ALL = select(message_words.c.message_id, message_words.c.words, _TIME)
_CHOSEN = _ALL.where(message_words.c.message_id.in_(bindparam("ids", expanding=True)))
_NEWEST = (
    _ALL.where(message_words.c.owner == bindparam("owner"), message_words.c.message_id > bindparam("after_id"))
    .order_by(message_words.c.message_id.desc())
    .limit(bindparam("most"))
)


def newest(connection: Connection, owner: str, after_id: int, most: int) -> list[Candidate]:
    return list(connection.execute(_NEWEST, {"owner": owner, "after_id": after_id, "most": most}).all())


def chosen(connection: Connection, ids: Sequence[int]) -> list[Candidate]:
    if not ids:
        return []
    return list(connection.execute(_CHOSEN, {"ids": ids}).all())
