"""The posts of help desks, and how far each has got. No text of theirs is kept here."""

import time
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, ColumnElement, Connection, Double, Index, Table, Text, select

from parlour.storage import conversations, messages, places
from parlour.storage.db.sql import upsert
from parlour.storage.privacy.ownership import By, belongs_to
from parlour.storage.tables import metadata

help_posts = Table(
    "help_posts",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # of its thread, and of its first message
    Column("guild_id", BigInteger, nullable=False),
    Column("desk_id", BigInteger, nullable=False),  # the forum or the text channel
    Column("poster_id", BigInteger, index=True),
    Column("created_at", Double, nullable=False),
    Column("was_answered", Boolean, nullable=False),
    Column("has_others", Boolean, nullable=False),
    Column("lacks_documents", Boolean, nullable=False),
    Column("hand_over", Text),
    Column("ping_tried_at", Double),
    Column("was_pinged", Boolean, nullable=False),
    Column("solved_by", Text),
    Index("help_posts_by_desk", "guild_id", "desk_id", "created_at"),
    # The row outlives its poster's data, so that the bot stays quiet there and never pings a second time.
    info=belongs_to(member=By("poster_id", blank={"poster_id": None}), server="guild_id"),
)


class HandOver(StrEnum):
    """Why a post went to people."""

    ASKED = "asked"
    AGENT = "agent"
    BUDGET = "budget"
    FAULT = "fault"


class Solver(StrEnum):
    """Who gets the credit for a solved post."""

    BOT = "bot"
    PEOPLE = "people"


@dataclass(frozen=True, slots=True)
class Post:
    """One question to a help desk, in a thread of its own."""

    id: int
    guild_id: int
    desk_id: int
    poster_id: int | None
    """None once they have deleted their data."""
    created_at: float
    was_answered: bool = False
    has_others: bool = False
    """Whether anyone except the poster has written there."""
    lacks_documents: bool = False
    """Whether the documents had nothing on its question."""
    hand_over: str | None = None
    ping_tried_at: float | None = None
    was_pinged: bool = False
    solved_by: str | None = None

    @property
    def is_quiet(self) -> bool:
        """Whether the bot speaks there only when it is mentioned."""
        return bool(self.has_others or self.hand_over or self.solved_by)

    @property
    def is_left_to_people(self) -> bool:
        """Whether a person has written there, or was asked for."""
        return self.has_others or self.hand_over == HandOver.ASKED

    @property
    def url(self) -> str:
        return url(self.guild_id, self.id)


def url(guild_id: int, post_id: int | str) -> str:
    return f"https://discord.com/channels/{guild_id}/{post_id}"


def _find(connection: Connection, *where: ColumnElement[bool]) -> list[Post]:
    rows = connection.execute(select(help_posts).where(*where).order_by(help_posts.c.id.desc()))
    return [Post(*row) for row in rows]


def get(connection: Connection, post_id: int) -> Post | None:
    return next(iter(_find(connection, help_posts.c.id == post_id)), None)


def of_message(connection: Connection, message_id: int) -> Post | None:
    """The post that a Discord message began, or in which it was asked."""
    if post := get(connection, message_id):
        return post
    asked = messages.by_event(connection, message_id)
    conversation = conversations.get(connection, asked.conversation_id) if asked else None
    if not (conversation and conversation.home):
        return None
    return get(connection, conversation.home)


def latest_of_poster(connection: Connection, desk_id: int, poster_id: int, until: float) -> Post | None:
    rows = help_posts.c
    query = select(help_posts).where(rows.poster_id == poster_id, rows.desk_id == desk_id, rows.created_at <= until)
    row = connection.execute(query.order_by(rows.id.desc()).limit(1)).first()
    return Post(*row) if row else None


def of_desks(connection: Connection, guild_id: int, desk_ids: list[int], since: float = 0) -> list[Post]:
    """The newest first."""
    is_chosen = (help_posts.c.guild_id == guild_id) & help_posts.c.desk_id.in_(desk_ids)
    return _find(connection, is_chosen, help_posts.c.created_at >= since)


def awaiting_ping(connection: Connection, guild_id: int) -> list[Post]:
    return _find(connection, help_posts.c.guild_id == guild_id, _AWAITS_PING)


def add(connection: Connection, post: Post) -> None:
    """Also makes its thread a shared conversation. A post that is already there stays as it is."""
    connection.execute(upsert(connection, help_posts), asdict(post))
    places.put(connection, conversations.thread(post.id), post.id)


def update(connection: Connection, /, post_id: int, *where: ColumnElement[bool], **values: Any) -> bool:
    """Whether there was such a post. Of several processes that try at once, only one meets a condition first."""
    changed = connection.execute(help_posts.update().where(help_posts.c.id == post_id, *where).values(values))
    return bool(changed.rowcount)


def hand_over(connection: Connection, post_id: int, reason: HandOver) -> bool:
    """False if it was handed over or solved before."""
    is_with_bot = help_posts.c.hand_over.is_(None) & help_posts.c.solved_by.is_(None)
    return update(connection, post_id, is_with_bot, hand_over=reason)


def solve(connection: Connection, post_id: int, solver: Solver) -> bool:
    """False if it was solved before."""
    return update(connection, post_id, help_posts.c.solved_by.is_(None), solved_by=solver)


def claim_ping(connection: Connection, post: Post) -> bool:
    """True for the one caller who may now try to send the ping, of all who read the post in this state."""
    is_unchanged = help_posts.c.ping_tried_at.is_not_distinct_from(post.ping_tried_at)
    return update(connection, post.id, _AWAITS_PING, is_unchanged, ping_tried_at=time.time())


def remove(connection: Connection, post_ids: list[int]) -> None:
    for post_id in post_ids:
        connection.execute(help_posts.delete().where(help_posts.c.id == post_id))


_AWAITS_PING = help_posts.c.hand_over.is_not(None) & ~help_posts.c.was_pinged & help_posts.c.solved_by.is_(None)
