"""Searches one owner's messages.

A search walks that owner's rows from the newest, and a small Bloom filter in the index spares it the words of nearly
all that do not match. So other owners' messages cost it nothing, and a deleted message takes its words with it.
A shared full-text index would keep them until the whole of it was rewritten.
"""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import filterfalse, islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, func, literal_column, or_, select

from parlour.storage.db import direct
from parlour.storage.search import fulltext
from parlour.storage.search.snippets import PREFIX, snippet
from parlour.storage.search.tables import SKETCH, block_bits, message_blocks, message_words, passage_terms
from parlour.storage.search.words import fold, is_unspaced, words
from parlour.storage.tables import conversations, messages

DERIVED = frozenset({message_words.name, passage_terms.name, message_blocks.name, block_bits.name})
"""The tables that need no copying. `rebuild` fills the first two, and blocks are made when they are needed."""

MAX_QUERY_CHARACTERS = 200
BATCH = 200
FEW_CONVERSATIONS = 200  # so few are quicker to read than all of an owner's filters

_INSERT = message_words.insert()
_NOT_ASCII: dict[str, ColumnElement[bool]] = {
    "sqlite": literal_column("length(folded_title) < length(CAST(folded_title AS BLOB))"),
    "postgresql": literal_column("length(folded_title) < octet_length(folded_title)"),
}


@dataclass(frozen=True, slots=True)
class Hit:
    """A conversation that a search found."""

    conversation_id: int
    message_id: int
    """The message that the snippet is from, or 0 if only the title matches."""
    snippet: str


def add(connection: Connection, owner: str, entries: Sequence[tuple[int, str]]) -> None:
    """Indexes (message id, text) pairs."""
    if rows := [_row(owner, message_id, text) for message_id, text in entries if text]:
        direct.execute(connection, _INSERT, *rows)


def find(connection: Connection, owner: str, query: str, limit: int, offset: int = 0) -> list[Hit]:
    """The conversations that have every word of the query.

    First come those with all the words in the title, then those with all in one message, then those where the words
    are spread out. In each group, the newest come first.
    """
    wanted = sorted(dict.fromkeys(words(query[:MAX_QUERY_CHARACTERS])), key=len, reverse=True)
    if not wanted:
        return []
    count = offset + limit
    titles = _titles_with(connection, owner, wanted, count)
    found = dict.fromkeys(titles, 0) | _newest_in(connection, wanted, list(titles))
    if len(found) < count:
        for conversation_id, message_id in _newest(connection, _matching(owner, wanted), count + len(found)).items():
            found.setdefault(conversation_id, message_id)
    if len(found) < count and len(wanted) > 1:
        for conversation_id, message_id in _spread_out(connection, owner, wanted).items():
            found.setdefault(conversation_id, message_id)

    page = list(found.items())[offset:count]
    shown = select(messages.c.id, messages.c.text).where(messages.c.id.in_([message_id for _id, message_id in page]))
    texts = {row.id: row.text for row in connection.execute(shown)}
    hits = []
    for conversation_id, message_id in page:
        text = texts.get(message_id, "") if message_id else titles.get(conversation_id, "")
        hits.append(Hit(conversation_id, message_id, snippet(text, wanted)))
    return hits


def _titles_with(connection: Connection, owner: str, wanted: list[str], most: int | None = None) -> dict[int, str]:
    """The newest titles that have every word, by conversation."""
    # The stored form keeps its accents, so SQL can rule out only the titles that are plain ASCII.
    may_match = and_(*(conversations.c.folded_title.contains(word) for word in wanted))
    query = select(conversations.c.id, conversations.c.title).order_by(conversations.c.updated_at.desc())
    query = query.where(conversations.c.owner == owner, or_(may_match, _NOT_ASCII[connection.dialect.name]))
    with connection.execute(query) as rows:
        return dict(islice(((key, title) for key, title in rows if _has_all(title, wanted)), most))


def _has_all(title: str, wanted: list[str]) -> bool:
    folded = fold(title)
    if not all(word in folded for word in wanted):
        return False
    spaced = f" {' '.join(words(folded))} "
    return all(_pattern(word).strip("%") in spaced for word in wanted)


def _spread_out(connection: Connection, owner: str, wanted: list[str]) -> dict[int, int]:
    """The conversations that have each word somewhere, with their newest message that has any."""
    found: dict[int, int] | None = None
    for word in wanted:  # the longest first, since it is likely to be the rarest
        in_titles = dict.fromkeys(_titles_with(connection, owner, [word]), 0)
        if found is None or len(found) > FEW_CONVERSATIONS:
            holding = in_titles | _newest_of_each(connection, _matching(owner, [word]))
        else:
            holding = in_titles | _newest_in(connection, [word], list(found))
        if found is not None:
            holding = {key: max(found[key], message_id) for key, message_id in holding.items() if key in found}
        found = holding
        if not found:
            break
    return dict(sorted((found or {}).items(), key=lambda pair: pair[1], reverse=True))


def _newest_in(connection: Connection, wanted: list[str], conversation_ids: list[int]) -> dict[int, int]:
    """In each of these conversations, the newest message that has every word."""
    query = select(message_words.c.message_id, messages.c.conversation_id).join_from(messages, message_words)
    query = query.where(messages.c.conversation_id.in_(conversation_ids))
    return _newest_of_each(connection, query.where(*(message_words.c.words.like(_pattern(word)) for word in wanted)))


def _newest_of_each(connection: Connection, matching: Select[int, int]) -> dict[int, int]:
    rows = matching.order_by(None).subquery()
    query = select(rows.c.conversation_id, func.max(rows.c.message_id)).group_by(rows.c.conversation_id)
    return dict(connection.execute(query).all())


def rebuild(connection: Connection) -> None:
    """Fills both indexes again from the plain tables."""
    connection.execute(message_words.delete())
    said = select(conversations.c.owner, messages.c.id, messages.c.text).join_from(messages, conversations)
    said = said.where(messages.c.role.in_(("user", "assistant")), messages.c.text != "")
    said = said.where(conversations.c.owner.startswith("user:"))  # nobody can search the other kinds
    for batch in connection.execute(said.execution_options(yield_per=BATCH)).partitions():
        connection.execute(_INSERT, [_row(*message) for message in batch])
    fulltext.rebuild(connection)


def _row(owner: str, message_id: int, text: str) -> dict[str, Any]:
    distinct = dict.fromkeys(words(text))
    sketch = dict(zip(SKETCH, sketch_of(distinct), strict=True))
    return {"message_id": message_id, "owner": owner, "words": f" {' '.join(distinct)} ", **sketch}


def sketch_of(distinct: Collection[str]) -> list[int]:
    """Each key sets three bits of one column. The keys are what a match is sure to share with the query."""
    keys = {word[:PREFIX] for word in distinct if word.isascii()}
    for word in filterfalse(str.isascii, distinct):
        keys.update(word if is_unspaced(word) else [word[:PREFIX]])
    columns = [0] * len(SKETCH)
    for key in keys:
        code = zlib.crc32(key.encode())
        columns[code % len(SKETCH)] |= 1 << (code >> 4) % 63 | 1 << (code >> 12) % 63 | 1 << (code >> 20) % 63
    return columns


def _matching(owner: str, wanted: list[str]) -> Select[int, int]:
    # Under a name of its own, the filter is read from the index alone on PostgreSQL too.
    sketches = message_words.alias("sketches")
    masks = zip(SKETCH, sketch_of(wanted), strict=True)
    return (
        select(sketches.c.message_id, messages.c.conversation_id)
        .join_from(sketches, message_words, message_words.c.message_id == sketches.c.message_id)
        .join(messages, messages.c.id == message_words.c.message_id)
        .where(sketches.c.owner == owner)
        .where(*(sketches.c[name].bitwise_and(mask) == mask for name, mask in masks if mask))
        .where(*(message_words.c.words.like(_pattern(word)) for word in wanted))
        .order_by(sketches.c.message_id.desc())
    )


def _pattern(word: str) -> str:
    """A word holds neither of LIKE's wildcards."""
    if is_unspaced(word):
        return f"%{word}%"
    return f"% {word}%" if len(word) >= PREFIX else f"% {word} %"


def _newest(connection: Connection, matching: Select[int, int], count: int) -> dict[int, int]:
    """The newest matching message of the first conversations. It reads in batches, so a common word stops early."""
    newest: dict[int, int] = {}
    remaining = matching
    size = count * 3
    while True:
        rows = connection.execute(remaining.limit(size)).all()
        for message_id, conversation_id in rows:
            newest.setdefault(conversation_id, message_id)
        if len(rows) < size or len(newest) >= count:
            return newest
        remaining = matching.where(matching.selected_columns.message_id < rows[-1].message_id)
        size *= 2
