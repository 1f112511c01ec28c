"""Conversations: their owners, titles and lists. Their messages are in `messages`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, or_, select

from parlour.messages import Json
from parlour.storage.db import direct
from parlour.storage.db.sql import storable, upsert
from parlour.storage.search import passages
from parlour.storage.tables import conversations, owners

TITLE_LENGTH = 80
MAX_NUMBER_DIGITS = 15


def user(user_id: int | str) -> str:
    """The owner key of a member, which is also that of the Python user with the same id."""
    return f"user:{user_id}"


def thread(thread_id: int) -> str:
    return f"thread:{thread_id}"


def library(conversation_id: int) -> str:
    """Where a conversation's long documents are indexed."""
    return f"conversation:{conversation_id}"


@dataclass(frozen=True, slots=True)
class Conversation:
    """A conversation's row, without its messages."""

    id: int
    owner: str
    key: str
    title: str
    agent: str
    home: int | None
    guild_id: int | None
    head: int | None
    created_at: float
    updated_at: float
    extra: Json | None
    has_documents: bool = False
    chosen_agent: str | None = None

    @property
    def is_shared(self) -> bool:
        """Whether it is a thread's, and not one member's."""
        return self.owner.startswith("thread:")


COLUMNS = [conversations.c[name] for name in Conversation.__dataclass_fields__]
_ALL = select(*COLUMNS)
_NEWEST_FIRST = (conversations.c.updated_at.desc(), conversations.c.id.desc())
_INSERT = conversations.insert().returning(conversations.c.id)
_UPDATE = conversations.update().where(conversations.c.id == bindparam("target"))


def title_from(text: str) -> str:
    line = " ".join(text[: TITLE_LENGTH * 10].split())
    return line if len(line) <= TITLE_LENGTH else line[: TITLE_LENGTH - 1].rstrip() + "…"


def create(
    connection: Connection,
    owner: str,
    title: str,
    agent: str = "",
    *,
    home: int | None = None,
    guild_id: int | None = None,
    key: str | None = None,
    created_at: float | None = None,
    extra: Json | None = None,
) -> Conversation:
    """Gives it the owner's next number, unless it brings a `key` of its own, which must be free."""
    key = take_key(connection, owner, key)
    at = time.time() if created_at is None else created_at
    title = storable(title)
    row: Json = {"owner": owner, "key": key, "title": title, "agent": agent, "home": home, "guild_id": guild_id}
    row |= {"head": None, "created_at": at, "updated_at": at, "extra": extra}
    [[conversation_id]] = direct.execute(connection, _INSERT, row | {"folded_title": title.casefold()})
    return Conversation(conversation_id, **row)


def take_key(connection: Connection, owner: str, key: str | None) -> str:
    """The owner's next number, or else `key`. No later number will be the same."""
    counter = upsert(connection, owners, add=("last_number",), returning=True)
    [[_owner, last]] = direct.execute(connection, counter, {"owner": owner, "last_number": int(key is None)})
    if key and key.isdecimal() and len(key) <= MAX_NUMBER_DIGITS and int(key) > last:
        connection.execute(counter, {"owner": owner, "last_number": int(key) - last})
    return str(last) if key is None else key


def lock_owner(connection: Connection, owner: str) -> None:
    """Other processes that lock the same owner wait until this transaction ends."""
    take_key(connection, owner, "0")


def _find(
    connection: Connection, *where: ColumnElement[bool], offset: int = 0, limit: int | None = None
) -> list[Conversation]:
    rows = connection.execute(_ALL.where(*where).order_by(*_NEWEST_FIRST).offset(offset).limit(limit))
    return [Conversation(*row) for row in rows]


def get(connection: Connection, conversation_id: int) -> Conversation | None:
    return next(iter(by_ids(connection, [conversation_id])), None)


def by_ids(connection: Connection, ids: Sequence[int]) -> list[Conversation]:
    return _find(connection, conversations.c.id.in_(ids))


def by_key(connection: Connection, owner: str, key: str) -> Conversation | None:
    row = connection.execute(_ALL.where(conversations.c.owner == owner, conversations.c.key == storable(key))).first()
    return Conversation(*row) if row else None


def page(
    connection: Connection,
    owner: str,
    *,
    first: int | None = None,
    title: str = "",
    offset: int = 0,
    limit: int | None = None,
) -> list[Conversation]:
    """An owner's conversations whose title holds `title`, newest first, with those of the channel `first` ahead."""
    where = [conversations.c.owner == owner]
    where += [
        conversations.c.folded_title.contains(w, autoescape=True) for w in storable(title).casefold().split()[:10]
    ]
    if first is None:
        return _find(connection, *where, offset=offset, limit=limit)

    here = _find(connection, *where, conversations.c.home == first, offset=offset, limit=limit)
    if len(here) == limit:
        return here
    skipped = 0 if here or not offset else offset - _count(connection, *where, conversations.c.home == first)
    elsewhere = or_(conversations.c.home != first, conversations.c.home.is_(None))
    return here + _find(connection, *where, elsewhere, offset=skipped, limit=limit and limit - len(here))


def _count(connection: Connection, *where: ColumnElement[bool]) -> int:
    return connection.scalar(select(func.count()).select_from(conversations).where(*where)) or 0


def count(connection: Connection, owner: str) -> int:
    return _count(connection, conversations.c.owner == owner)


def update(connection: Connection, /, conversation_id: int, **values: Any) -> None:
    if "title" in values:
        values["title"] = storable(values["title"])
        values["folded_title"] = values["title"].casefold()
    direct.execute(connection, _UPDATE, {"target": conversation_id, **values})


def delete(connection: Connection, ids: Sequence[int]) -> None:
    """With their messages, files and indexed documents."""
    passages.clear(connection, [library(conversation_id) for conversation_id in ids])
    connection.execute(conversations.delete().where(conversations.c.id.in_(ids)))
