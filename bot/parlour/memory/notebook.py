"""One member's instructions, time zone and notes. Nobody else's are reachable."""

from collections.abc import Collection

from parlour.errors import InputError, NotFoundError
from parlour.i18n import _
from parlour.policy import time_zones
from parlour.storage import Connection, Database, markers
from parlour.storage.db.sql import storable
from parlour.storage.memory import member_notes, memory_settings
from parlour.storage.memory.member_notes import Note, Source
from parlour.storage.memory.memory_settings import Settings

MAX_NOTES = 50
MAX_NOTE_CHARACTERS = 300
MAX_INSTRUCTION_CHARACTERS = 1500
OUTSIDE_DISCORD = Source()


class Notebook:
    """What agents with `memory` are told about one member, who can read and change all of it."""

    def __init__(self, database: Database, user_id: int | str) -> None:
        self._database = database
        self.user_id = str(user_id)

    async def read(self) -> tuple[Settings, list[Note]]:
        """The settings, and the notes from the oldest on."""

        def read(connection: Connection) -> tuple[Settings, list[Note]]:
            return memory_settings.get(connection, self.user_id), member_notes.of_member(connection, self.user_id)

        return await self._database.read(read)

    async def note(self, note_id: int) -> Note:
        for note in await self._database.read(member_notes.of_member, self.user_id):
            if note.id == note_id:
                return note
        raise NotFoundError(_("You have no such note. /memory lists yours."))

    async def add(
        self, text: str, source: Source = OUTSIDE_DISCORD, *, everywhere: bool = False, replacing: Collection[int] = ()
    ) -> Note:
        """Adding the same note twice in one place keeps one."""
        text = _checked_note(text)

        def add(connection: Connection) -> Note:
            member_notes.delete(connection, self.user_id, replacing)
            notes = member_notes.of_member(connection, self.user_id)
            for note in notes:
                if note.text == text and _place(note.source) == _place(source) and note.is_for_everywhere >= everywhere:
                    return note
            if len(notes) >= MAX_NOTES:
                raise InputError(_("You can keep {limit} notes. Delete one with /memory first.", limit=MAX_NOTES))
            return member_notes.add(connection, self.user_id, text, source, everywhere)

        return await self._database.write(add)

    async def edit(self, note_id: int, text: str | None = None, *, everywhere: bool | None = None) -> None:
        """No channel has seen a new text, so it makes the note private unless that is for use everywhere."""
        note = await self.note(note_id)
        changes: dict[str, object] = {}
        if text is not None and (text := _checked_note(text)) != note.text:
            changes |= {"text": text, "was_posted": False, "asked_by": None}
        if everywhere is not None:
            changes["is_for_everywhere"] = everywhere
        await self._database.write(member_notes.change, self.user_id, note_id, **changes)

    async def delete(self, *note_ids: int) -> int:
        """Returns how many of them there were."""
        return await self._database.write(member_notes.delete, self.user_id, note_ids)

    async def set_instructions(self, text: str) -> None:
        """An empty text deletes them."""
        text = storable(text.replace("\r\n", "\n")).strip()
        if len(text) > MAX_INSTRUCTION_CHARACTERS:
            raise InputError(_("Instructions can have at most {limit} characters.", limit=MAX_INSTRUCTION_CHARACTERS))

        def put(connection: Connection) -> None:
            if memory_settings.get(connection, self.user_id).instructions not in ("", text):
                markers.mark_overwrite_due(connection)
            memory_settings.put(connection, self.user_id, instructions=text or None)

        await self._database.write(put)

    async def set_time_zone(self, typed: str) -> None:
        """An empty text deletes it."""
        if typed.strip():
            await time_zones.set_for_member(self._database, self.user_id, typed)
        else:
            await self._database.write(memory_settings.put, self.user_id, time_zone=None)

    async def switch(self, *, on: bool) -> None:
        """While it is off, agents get no instructions, notes or memory tools. Nothing is deleted."""
        await self._database.write(memory_settings.put, self.user_id, is_off=not on)


def _place(source: Source) -> tuple[int | None, bool]:
    return source.channel_id, source.was_posted


def on_one_line(text: str) -> str:
    """As a note is kept, so that it cannot break out of a list or of the line under an answer."""
    return " ".join(storable(text).split())


def _checked_note(text: str) -> str:
    text = on_one_line(text)
    if not text:
        raise InputError(_("A note cannot be empty."))
    if len(text) > MAX_NOTE_CHARACTERS:
        raise InputError(_("A note can have at most {limit} characters.", limit=MAX_NOTE_CHARACTERS))
    return text
