"""Copies of conversations. A conversation takes turns only in its home, so elsewhere it goes on as a copy."""

import itertools
import re
from collections.abc import Sequence

from sqlalchemy import BigInteger, Column, Connection, Table, bindparam, or_, select

from parlour.continuation import join_parts
from parlour.storage import conversations, messages, summaries
from parlour.storage.conversations import COLUMNS, TITLE_LENGTH, Conversation
from parlour.storage.messages import Stored
from parlour.storage.privacy.ownership import belongs_to
from parlour.storage.tables import child_of, metadata
from parlour.storage.tables import conversations as table
from parlour.storage.tables import messages as message_rows

MARKED_TITLE = re.compile(r"(?P<stem>.+) \((?P<marker>\w+)( \d+)?\)")

# For a message in a copy, the Discord message that began its turn. Deleting that reaches the copy too.
copied_turns = Table(
    "copied_turns",
    metadata,
    child_of("messages", "message_id", primary_key=True, autoincrement=False),
    Column("event_id", BigInteger, nullable=False, index=True),
    info=belongs_to(parent="message_id", exported=False),
)

_COPIED = select(copied_turns.c.message_id, message_rows.c.conversation_id).join(message_rows)
_OF_EVENT = _COPIED.where(copied_turns.c.event_id == bindparam("event_id"))


def visible_text(connection: Connection, source: Conversation) -> list[Stored]:
    """What people saw of the current branch: no quotes, files or tool results."""
    return _visible(messages.branch(connection, source.head))


def _visible(branch: Sequence[Stored]) -> list[Stored]:
    """An answer and what Continue added become one message, with the id of the last part."""
    seen: list[Stored] = []
    is_continued = False
    for message in branch:
        if message.role == "user":
            is_continued = message.is_continuation
        if not (message.is_visible and message.is_sent):
            continue
        text = message.text
        from_web = message.from_web
        if is_continued and seen and seen[-1].role == "assistant":
            cut = seen.pop()
            text = join_parts([cut.text, text])
            from_web |= cut.from_web
        is_continued = False
        seen.append(Stored(message.role, text, from_web=from_web, id=message.id, agent=message.agent))
    return seen


def copy_visible(
    connection: Connection,
    source: Conversation,
    title: str,
    *,
    is_private: bool,
    home: int | None = None,
    guild_id: int | None = None,
) -> Conversation:
    """A new conversation of the same owner. It `is_private` if nobody else will see its answers."""
    copy = conversations.create(connection, source.owner, title, source.agent, home=home, guild_id=guild_id)
    branch = messages.branch(connection, source.head)
    seen = _visible(branch)
    new_ids = messages.append(connection, copy, None, seen)
    copy_ids = {message.id: new_id for message, new_id in zip(seen, new_ids, strict=True)}
    events = _events(connection, source, branch)
    if rows := [{"message_id": new_id, "event_id": events[old]} for old, new_id in copy_ids.items() if events[old]]:
        connection.execute(copied_turns.insert(), rows)
    if is_private:  # a summary may tell of the channel in which it was made
        summaries.copy(connection, list(itertools.takewhile(_hides_nothing, branch)), copy_ids)
    return conversations.get(connection, copy.id) or copy


def _hides_nothing(message: Stored) -> bool:
    """Whether a summary can have got no more from it than a copy does."""
    return not message.is_sent or message.is_continuation or not (message.context or message.images or message.calls)


def _events(connection: Connection, source: Conversation, branch: Sequence[Stored]) -> dict[int, int | None]:
    """For each message of the branch, the Discord message that began its turn."""
    query = select(copied_turns).join(message_rows).where(message_rows.c.conversation_id == source.id)
    inherited = {row.message_id: row.event_id for row in connection.execute(query)}
    events = {}
    event_id = None
    for message in branch:
        if message.role == "user" and not message.is_continuation:
            event_id = message.event_id
        events[message.id] = inherited.get(message.id, event_id)
    return events


def of_event(connection: Connection, event_id: int) -> dict[int, int]:
    """The copies of the turn that a Discord message began: each message, with its conversation."""
    return {row.message_id: row.conversation_id for row in connection.execute(_OF_EVENT, {"event_id": event_id})}


def copy_to(
    connection: Connection, source: Conversation, home: int, guild_id: int | None, marker: str, *, is_private: bool
) -> Conversation:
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
    title = _free_title(connection, source, marker)
    copy = copy_visible(connection, source, title, is_private=is_private, home=home, guild_id=guild_id)
    conversations.update(connection, copy.id, copied_from=original_head, copied_head=copy.head)
    return copy


def _free_title(connection: Connection, source: Conversation, marker: str) -> str:
    stem = re.sub(rf" \({re.escape(marker)}( \d+)?\)$", "", source.title)[: _stem_length(marker)]
    alike = select(table.c.title).where(table.c.owner == source.owner, table.c.title.startswith(stem, autoescape=True))
    taken = set(connection.scalars(alike))
    numbered = (f"{stem} ({marker} {number})" for number in itertools.count(2))
    return next(title for title in itertools.chain([f"{stem} ({marker})"], numbered) if title not in taken)


def _stem_length(marker: str) -> int:
    return TITLE_LENGTH - len(marker) - 8


def is_same_title(title: str, original: str) -> bool:
    """Whether it is the original title, or the one that a copy gets from it."""
    marked = MARKED_TITLE.fullmatch(title)
    return title == original or bool(marked and marked["stem"] == original[: _stem_length(marked["marker"])])
