"""A member's export: ZIP archives that each open alone, made one at a time and only as they are asked for."""

import io
import re
import time
import zipfile
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from parlour.conversations.transcript import as_markdown
from parlour.messages import BYTES_PER_TOKEN, File, Json
from parlour.storage import Connection, Database, conversations, files, messages, reports
from parlour.storage.conversations import Conversation
from parlour.storage.helpdesk import saved_posts
from parlour.storage.privacy import holdings
from parlour.storage.user_files import exporting
from parlour.storage.user_files.codec import encode, timestamp

ACCOUNT, JSON, MARKDOWN, FILES = range(4)
JSON_BYTES = 4 << 20  # of text in one user file, about; further conversations begin another
ENTRY_BYTES = 1024  # at most, for an entry's two headers with its name in each, and the archive's end
DEFLATE_GROWTH = 1.001  # of data that does not compress
NAME_CHARACTERS = 40


class Cursor(NamedTuple):
    """Where an archive begins. It goes by row ids, so it stays true while the member adds and deletes."""

    number: int = 1
    section: int = ACCOUNT
    row_id: int = 0
    piece: int = 0


@dataclass(frozen=True, slots=True)
class Archive:
    """One ZIP file of an export, and where the next one begins."""

    file: File
    next: Cursor | None


@dataclass(frozen=True, slots=True)
class _Entry:
    place: tuple[int, int]
    name: str
    read: Callable[[Connection], bytes]


async def archives(database: Database, user_id: int, size: int, start: Cursor) -> AsyncIterator[Archive]:
    """Each is at most `size` bytes. A file that no archive could hold is cut into `name.001`, `name.002`, …"""
    entries = await database.read(lambda connection: deque(_entries(connection, user_id, start)))
    cursor: Cursor | None = start
    while cursor:
        number = cursor.number
        data, cursor = await database.read(_pack, entries, size, cursor)
        suffix = f"-{number}" if cursor or number > 1 else ""
        yield Archive(File(f"parlour-{user_id}{suffix}.zip", "application/zip", data), cursor)


def _pack(connection: Connection, entries: deque[_Entry], size: int, start: Cursor) -> tuple[bytes, Cursor | None]:
    """Takes from `entries` until the archive is full."""
    buffer = io.BytesIO()
    piece_bytes = int((size - ENTRY_BYTES) / DEFLATE_GROWTH)
    following = None
    reserved = 0
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        while entries and not following:
            entry = entries[0]
            data = entry.read(connection)
            piece = 0
            if entry.place == (start.section, start.row_id):
                piece = start.piece
            name = entry.name
            if len(data) > piece_bytes:
                name += f".{piece + 1:03}"
            content = memoryview(data)[piece * piece_bytes : (piece + 1) * piece_bytes]
            reserved += ENTRY_BYTES
            if buffer.tell() + reserved + len(content) * DEFLATE_GROWTH > size:
                following = Cursor(start.number + 1, *entry.place, piece)
                continue
            archive.writestr(zipfile.ZipInfo(name, time.gmtime()[:6]), content, zipfile.ZIP_DEFLATED)
            if len(data) > (piece + 1) * piece_bytes:
                following = Cursor(start.number + 1, *entry.place, piece + 1)
            else:
                entries.popleft()
    return buffer.getvalue(), following


def _entries(connection: Connection, user_id: int, start: Cursor) -> Iterator[_Entry]:
    """In the order of their places, from `start` on."""
    held = holdings.conversations_of(connection, user_id)

    def is_to_come(section: int, row_id: int) -> bool:
        return (section, row_id) >= (start.section, start.row_id)

    if is_to_come(ACCOUNT, 0):
        yield _Entry((ACCOUNT, 0), "account.json", partial(_account, user_id))
    for group in _groups([each for row_id, each in held.items() if is_to_come(JSON, row_id)]):
        suffix = "" if group[0].id == next(iter(held)) else f"-from-{_label(group[0])}"
        yield _Entry((JSON, group[0].id), f"{user_id}{suffix}.json", partial(_user_file, user_id, group))
    for row_id, (conversation, _tokens) in held.items():
        if is_to_come(MARKDOWN, row_id):
            name = (
                f"conversations/{_label(conversation)}-{_safe(conversation.title[:NAME_CHARACTERS]) or 'untitled'}.md"
            )
            yield _Entry((MARKDOWN, row_id), name, partial(_markdown, user_id, conversation))
    for file in holdings.files_of(connection, user_id):
        if is_to_come(FILES, file.id) and file.conversation_id in held:
            name = f"files/{_label(held[file.conversation_id][0])}/{file.id}-{_safe(file.name[-NAME_CHARACTERS:])}"
            yield _Entry((FILES, file.id), name, partial(files.read, file_id=file.id))


def _groups(held: list[tuple[Conversation, int]]) -> list[list[Conversation]]:
    groups: list[list[Conversation]] = []
    room = 0
    for conversation, tokens in held:
        room -= tokens * BYTES_PER_TOKEN
        if room < 0 or not groups:
            groups.append([])
            room = JSON_BYTES - tokens * BYTES_PER_TOKEN
        groups[-1].append(conversation)
    return groups


def _is_shared(conversation: Conversation) -> bool:
    return not conversation.owner.startswith(conversations.user(""))


def _label(conversation: Conversation) -> str:
    """Unique in one export. An imported conversation's id may be any text."""
    if _is_shared(conversation):
        return f"thread-{conversation.home}"
    if re.fullmatch(r"[0-9]{1,15}", conversation.key):
        return conversation.key
    return f"imported-{conversation.id}"


def _safe(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")


def _account(user_id: int, connection: Connection) -> bytes:
    used = [
        {"date": reports.date_of(row.day).isoformat(), "server": str(row.guild_id), "name": row.name}
        | row.use._asdict()
        for row in reports.rows_of_member(connection, user_id)
    ]
    account = holdings.profile(connection, user_id) | {"usage": used} | holdings.declared_rows(connection, user_id)
    if saved := saved_posts.exported(connection, user_id):
        account["saved_posts"] = saved
    return encode(account)


def _markdown(user_id: int, conversation: Conversation, connection: Connection) -> bytes:
    return as_markdown(connection, conversation, str(user_id) if _is_shared(conversation) else None).encode()


def _user_file(user_id: int, group: list[Conversation], connection: Connection) -> bytes:
    entries = [
        _part_of_thread(connection, each, user_id) if _is_shared(each) else exporting.entry(connection, each, _agent)
        for each in group
    ]
    return encode({"userId": str(user_id), "totalConversations": len(entries), "conversations": entries})


def _agent(conversation: Conversation, _prompt: str | None = None) -> str | None:
    """A prompt is the operator's or an admin's, so its agent's name is exported in its place."""
    return f"Agent: {conversation.agent}" if conversation.agent else None


def _part_of_thread(connection: Connection, thread: Conversation, user_id: int) -> Json:
    said = [m for m in messages.branch(connection, thread.head) if m.is_visible and m.author == str(user_id)]
    return {
        "conversationId": _label(thread),
        "name": "Shared thread",
        "timestamp": timestamp(thread.created_at),
        "messages": [
            {"role": "system", "content": _agent(thread)},
            *({"role": m.role, "content": m.text} for m in said),
        ],
    }
