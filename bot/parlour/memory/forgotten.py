"""Finds the messages that would bring a deleted note back: those of the turns that saved it and deleted it."""

import json
from collections.abc import Collection

from parlour.memory.note_tools import FORGET, REMEMBER
from parlour.memory.notebook import on_one_line
from parlour.messages import ToolCall
from parlour.storage import Connection, conversations
from parlour.storage.memory import member_notes, turn_calls


def about_deleted_notes(connection: Connection, owner: str, ids: Collection[int]) -> set[int]:
    """A deleted note leaves no trace. It is known by the call that saved a text which no note has any more."""
    notes = member_notes.of_member(connection, owner.removeprefix(conversations.user("")))
    kept = {note.text for note in notes}
    return {message_id for message_id, call in turn_calls.of_messages(connection, ids) if _is_forgotten(call, kept)}


def _is_forgotten(call: ToolCall, kept: Collection[str]) -> bool:
    if call.name != REMEMBER.name:
        return call.name == FORGET.name
    try:
        text = str(json.loads(call.arguments)["note"])
    except (ValueError, KeyError, TypeError, RecursionError):  # such a call saved nothing
        return False
    return on_one_line(text) not in kept
