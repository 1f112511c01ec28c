"""Adds the conversations of a user file to the store."""

import json
from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import Connection

from parlour.errors import InputError
from parlour.messages import Json
from parlour.storage import conversations, markers, messages
from parlour.storage.conversations import MAX_NUMBER_DIGITS, Conversation, title_from
from parlour.storage.db.database import Database
from parlour.storage.db.sql import storable
from parlour.storage.messages import Stored
from parlour.storage.user_files import exporting
from parlour.storage.user_files.codec import KEPT, seconds

MAX_KEY_LENGTH = 64
MAX_CONVERSATIONS = 20_000
MAX_MESSAGES = 20_000  # in one conversation, which is written in one transaction
BATCH_MESSAGES = 2_000


async def add(database: Database, user_id: str, document: Json) -> int:
    """Returns how many conversations were new. One whose id is taken gets the user's next number.

    It writes in batches, so that other people's turns never wait long. An import that is cut off can be repeated.
    """
    entries = document["conversations"]
    if len(entries) > MAX_CONVERSATIONS or any(len(entry["messages"]) > MAX_MESSAGES for entry in entries):
        raise InputError(f"A user file holds at most {MAX_CONVERSATIONS:,} conversations of {MAX_MESSAGES:,} messages.")
    await database.write(_begin, user_id, document)
    added = 0
    matched: set[int] = set()
    for batch in _batches(entries):
        count, matched = await database.write_bulk(_add_batch, conversations.user(user_id), batch, matched)
        added += count
    return added


def _begin(connection: Connection, user_id: str, document: Json) -> None:
    """Keeps the file's own fields, and moves the counter past its ids so that a new number takes none of them."""
    marker = exporting.fields_marker(user_id)
    markers.put(
        connection, marker, json.dumps(json.loads(markers.get(connection, marker) or "{}") | _without_list(document))
    )
    keys = filter(None, map(_key, document["conversations"]))
    if numbers := [key for key in keys if key.isdecimal() and len(key) <= MAX_NUMBER_DIGITS]:
        conversations.take_key(connection, conversations.user(user_id), max(numbers, key=int))


def _without_list(fields: Json, emptied: str = "conversations") -> Json:
    return fields | {emptied: []}


def _batches(entries: list[Json]) -> Iterator[list[Json]]:
    start = size = 0
    for end, entry in enumerate(entries, 1):
        size += len(entry["messages"]) + 1
        if size >= BATCH_MESSAGES or end == len(entries):
            yield entries[start:end]
            start = end
            size = 0


def _add_batch(connection: Connection, owner: str, entries: list[Json], matched: set[int]) -> tuple[int, set[int]]:
    """`matched` holds the conversations that earlier entries stand for, so that twins in one file both arrive."""
    conversations.lock_owner(connection, owner)  # so that two imports take turns
    owned = conversations.page(connection, owner)
    taken = {conversation.key for conversation in owned}
    # An entry with no id is found by its title: reading every other conversation for each would take hours.
    by_key = defaultdict[str, list[Conversation]](list)
    by_title = defaultdict[str, list[Conversation]](list)
    for conversation in reversed(owned):
        by_key[conversation.key].append(conversation)
        if conversation.extra and (former := _key(json.loads(conversation.extra[KEPT]))) != conversation.key:
            if former:
                by_key[former].append(conversation)
            else:
                by_title[conversation.extra.get("title", "")].append(conversation)

    added = 0
    matched = set(matched)
    for entry in entries:
        key = _key(entry)
        alike = by_key[key] if key else by_title[_title(entry)]
        same = next((each for each in alike if each.id not in matched and _holds(connection, each, entry)), None)
        if not same:
            same = _create(connection, owner, None if key in taken else key, entry)
            taken.add(same.key)
            added += 1
        matched.add(same.id)
    return added, matched


def _key(entry: Json) -> str | None:
    """None if the entry has no id that could be typed."""
    given = entry.get("conversationId")
    key = str(given) if type(given) in (str, int, float) else ""
    return key if key.strip() and len(key) <= MAX_KEY_LENGTH and storable(key) == key else None


def _holds(connection: Connection, conversation: Conversation, entry: Json) -> bool:
    """Whether the conversation is this entry, perhaps renamed or continued since."""
    stored = exporting.entry(connection, conversation, lambda _conversation, _prompt: None)
    said = [(m["role"], m["content"]) for m in entry["messages"] if m["role"] != "system"]
    same_start = [(m["role"], m["content"]) for m in stored["messages"][: len(said)]] == said
    return same_start and str(entry.get("timestamp", stored["timestamp"])) == str(stored["timestamp"])


def _title(entry: Json) -> str:
    said = (m["content"] for role in ("user", "system") for m in entry["messages"] if m["role"] == role)
    names = (storable(name) for name in (entry.get("name"), *said) if isinstance(name, str))
    return title_from(next(filter(str.strip, names), ""))


def _create(connection: Connection, owner: str, key: str | None, entry: Json) -> Conversation:
    chain = [_message(fields) for fields in entry["messages"]]
    title = _title(entry)
    extra = {KEPT: json.dumps(_without_list(entry, "messages")), "title": title}
    at = seconds(entry.get("timestamp"))
    conversation = conversations.create(connection, owner, title, key=key, created_at=at, extra=extra)
    messages.append(connection, conversation, None, chain, at=at)
    return conversation


def _message(fields: Json) -> Stored:
    text = storable(fields["content"] or "")
    is_plain = list(fields.items()) == [("role", fields["role"]), ("content", text)]
    return Stored(fields["role"], text, extra=None if is_plain else {KEPT: json.dumps(fields)})
