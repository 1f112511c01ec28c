"""The notes that members have asked to have kept."""

import time
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Connection, Double, Table, Text, bindparam, select

from parlour.storage import markers
from parlour.storage.db import direct
from parlour.storage.privacy.ownership import Condition, belongs_to
from parlour.storage.tables import RowId, metadata

member_notes = Table(
    "member_notes",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("user_id", Text, nullable=False, index=True),
    Column("text", Text, nullable=False),
    Column("guild_id", BigInteger),
    Column("channel_id", BigInteger),
    Column("was_posted", Boolean, nullable=False),
    Column("is_for_everywhere", Boolean, nullable=False),
    Column("asked_by", BigInteger),
    Column("changed_at", Double, nullable=False),
    sqlite_autoincrement=True,  # so that an old Undo button cannot come to mean another note
    info=belongs_to(member="user_id", secret=("asked_by",)),
)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a note is made. The default stands for the terminal and Python."""

    guild_id: int | None = None
    channel_id: int | None = None
    was_posted: bool = False
    """Whether that channel showed the note to everyone in it."""
    asked_by: int | None = None
    """The Discord message that asked for the note, or else the stored question."""


@dataclass(frozen=True, slots=True)
class Note:
    """One thing that a member has asked to have kept."""

    id: int
    text: str
    source: Source
    is_for_everywhere: bool
    changed_at: float


_OF_MEMBER = (
    select(*member_notes.c["id", "text", "is_for_everywhere", "changed_at"])
    .add_columns(*member_notes.c["guild_id", "channel_id", "was_posted", "asked_by"])
    .where(member_notes.c.user_id == bindparam("user_id"))
    .order_by(member_notes.c.id)
)


def of_member(connection: Connection, user_id: str) -> list[Note]:
    """The oldest comes first."""
    notes = []
    for row in direct.execute(connection, _OF_MEMBER, {"user_id": user_id}):
        note_id, text, is_for_everywhere, changed_at, *source = row
        notes.append(Note(note_id, text, Source(*source), is_for_everywhere, changed_at))
    return notes


def add(connection: Connection, user_id: str, text: str, source: Source, is_for_everywhere: bool) -> Note:
    now = time.time()
    row = {"user_id": user_id, "text": text, "is_for_everywhere": is_for_everywhere, "changed_at": now}
    note_id = connection.execute(member_notes.insert().returning(member_notes.c.id), row | asdict(source)).scalar_one()
    return Note(note_id, text, source, is_for_everywhere, now)


def change(connection: Connection, /, user_id: str, note_id: int, **values: Any) -> None:
    chosen = member_notes.update().where(member_notes.c.user_id == user_id, member_notes.c.id == note_id)
    connection.execute(chosen.values(changed_at=time.time(), **values))
    if "text" in values:
        markers.mark_overwrite_due(connection)


def delete(connection: Connection, user_id: str, note_ids: Collection[int]) -> int:
    """Returns how many there were."""
    return _delete(connection, member_notes.c.user_id == user_id, member_notes.c.id.in_(note_ids))


def delete_unchanged(connection: Connection, since: float, guild_id: int | None = None) -> int:
    """Deletes the notes that nobody has changed since then: all of them, or those made in one server."""
    conditions = [member_notes.c.changed_at < since]
    if guild_id:
        conditions.append(member_notes.c.guild_id == guild_id)
    return _delete(connection, *conditions)


def _delete(connection: Connection, *conditions: Condition) -> int:
    count = connection.execute(member_notes.delete().where(*conditions)).rowcount
    if count:
        markers.mark_overwrite_due(connection)
    return count


def mark_unposted(connection: Connection, user_id: str, event_id: int) -> None:
    """For when the message that asked for a note is deleted. The note stays, but it is no longer public."""
    chosen = member_notes.update().where(member_notes.c.user_id == user_id, member_notes.c.asked_by == event_id)
    connection.execute(chosen.values(was_posted=False))
