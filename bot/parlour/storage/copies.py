"""Copies of conversations. A conversation takes turns only in its home, so elsewhere it goes on as a copy."""

import itertools
import re

from sqlalchemy import Connection, or_, select

from parlour.storage import conversations, messages
from parlour.storage.conversations import COLUMNS, TITLE_LENGTH, Conversation
from parlour.storage.messages import Stored
from parlour.storage.tables import conversations as table


def visible_text(connection: Connection, source: Conversation) -> list[Stored]:
    """What people saw of the current branch: no quotes, files or tool results."""
    seen = [message for message in messages.branch(connection, source.head) if message.is_visible and message.is_sent]
    return [Stored(message.role, message.text, id=message.id, agent=message.agent) for message in seen]


def copy_visible(
    connection: Connection, source: Conversation, title: str, *, home: int | None = None, guild_id: int | None = None
) -> Conversation:
    """A new conversation of the same owner."""
    copy = conversations.create(connection, source.owner, title, source.agent, home=home, guild_id=guild_id)
    messages.append(connection, copy, None, visible_text(connection, source))
    return conversations.get(connection, copy.id) or copy


def copy_to(connection: Connection, source: Conversation, home: int, guild_id: int | None, marker: str) -> Conversation:
    """A conversation in that channel with the same text. It is made only if there is none yet.

    `marker` is the word that tells a copy's title from the original's.
    """
    lineage = select(table.c.copied_from, table.c.copied_head).where(table.c.id == source.id)
    copied_from, copied_head = connection.execute(lineage).first() or (None, None)
    original_head = copied_from if copied_head and copied_head == source.head else source.head
    is_unchanged_copy = (table.c.copied_from == original_head) & (table.c.copied_head == table.c.head)
    here = select(*COLUMNS).where(table.c.owner == source.owner, table.c.home == home)
    if row := connection.execute(here.where(or_(table.c.head == original_head, is_unchanged_copy))).first():
        return Conversation(*row)
    copy = copy_visible(connection, source, _free_title(connection, source, marker), home=home, guild_id=guild_id)
    conversations.update(connection, copy.id, copied_from=original_head, copied_head=copy.head)
    return copy


def _free_title(connection: Connection, source: Conversation, marker: str) -> str:
    stem = re.sub(rf" \({re.escape(marker)}( \d+)?\)$", "", source.title)[: TITLE_LENGTH - len(marker) - 8]
    alike = select(table.c.title).where(table.c.owner == source.owner, table.c.title.startswith(stem, autoescape=True))
    taken = set(connection.scalars(alike))
    numbered = (f"{stem} ({marker} {number})" for number in itertools.count(2))
    return next(title for title in itertools.chain([f"{stem} ({marker})"], numbered) if title not in taken)
