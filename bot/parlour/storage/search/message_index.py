"""Searches one owner's messages.

A search walks that owner's rows from the newest, and a small Bloom filter in the index spares it the words of nearly
all that do not match. So other owners' messages cost it nothing, and a deleted message takes its words with it.
A shared full-text index would keep them until the whole of it was rewritten.
"""

import re
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from sqlalchemy import Connection, Select, select

from parlour.storage.search import fulltext
from parlour.storage.search.tables import SKETCH, message_words, passage_terms
from parlour.storage.search.words import fold, is_unspaced, words
from parlour.storage.tables import conversations, messages

DERIVED = frozenset({message_words.name, passage_terms.name})
"""The tables that `rebuild` fills."""

MAX_QUERY_CHARACTERS = 200
PREFIX = 4  # a query word this long also finds the words that it begins
SNIPPET_CHARACTERS = 120
SNIPPET_LEAD = 30
BLOCK = 16
BATCH = 200

_INSERT = message_words.insert()


@dataclass(frozen=True, slots=True)
class Hit:
    conversation_id: int
    message_id: int
    snippet: str


def add(connection: Connection, owner: str, entries: Sequence[tuple[int, str]]) -> None:
    """Indexes (message id, text) pairs."""
    if rows := [_row(owner, message_id, text) for message_id, text in entries if text]:
        connection.execute(_INSERT, rows)


def find(connection: Connection, owner: str, query: str, limit: int, offset: int = 0) -> list[Hit]:
    """Of each conversation, the newest message that holds every word of the query. The newest hits come first."""
    wanted = list(dict.fromkeys(words(query[:MAX_QUERY_CHARACTERS])))
    if not wanted:
        return []
    newest = _newest_by_conversation(connection, _matching(owner, wanted), offset + limit)
    shown = select(messages.c.conversation_id, messages.c.id, messages.c.text).where(messages.c.id.in_(newest[offset:]))
    rows = connection.execute(shown.order_by(messages.c.id.desc()))
    return [Hit(row.conversation_id, row.id, _snippet(row.text, max(wanted, key=len))) for row in rows]


def purge(connection: Connection) -> None:
    """Makes sure that nothing members deleted can be read from an index. Their messages need no work."""
    fulltext.renew_secrets(connection, "conversation:")


def rebuild(connection: Connection) -> None:
    """Fills both indexes anew from the plain tables."""
    connection.execute(message_words.delete())
    said = select(conversations.c.owner, messages.c.id, messages.c.text).join_from(messages, conversations)
    said = said.where(messages.c.role.in_(("user", "assistant")), messages.c.text != "")
    said = said.where(conversations.c.owner.startswith("user:"))  # nobody can search the other kinds
    for batch in connection.execute(said.execution_options(yield_per=BATCH)).partitions():
        connection.execute(_INSERT, [_row(*message) for message in batch])
    fulltext.rebuild(connection)


def _row(owner: str, message_id: int, text: str) -> dict[str, Any]:
    distinct = dict.fromkeys(words(text))
    sketch = dict(zip(SKETCH, _sketch(distinct), strict=True))
    return {"message_id": message_id, "owner": owner, "words": f" {' '.join(distinct)} ", **sketch}


def _sketch(distinct: Iterable[str]) -> list[int]:
    """Each key sets three bits of one column. The keys are what a match is sure to share with the query."""
    keys: set[str] = set()
    for word in distinct:
        if is_unspaced(word):
            keys.update(word)
        else:
            keys.add(word[:PREFIX])
    columns = [0] * len(SKETCH)
    for key in keys:
        code = zlib.crc32(key.encode())
        columns[code % len(SKETCH)] |= 1 << (code >> 4) % 63 | 1 << (code >> 12) % 63 | 1 << (code >> 20) % 63
    return columns


def _matching(owner: str, wanted: list[str]) -> Select[int, int]:
    # Under a name of its own, the filter is read from the index alone on PostgreSQL too.
    sketches = message_words.alias("sketches")
    masks = zip(SKETCH, _sketch(wanted), strict=True)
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


def _newest_by_conversation(connection: Connection, matching: Select[int, int], count: int) -> list[int]:
    """Reads in batches, so that a common word stops early."""
    newest: dict[int, int] = {}
    remaining, size = matching, count * 3
    while True:
        rows = connection.execute(remaining.limit(size)).all()
        for message_id, conversation_id in rows:
            newest.setdefault(conversation_id, message_id)
        if len(rows) < size or len(newest) >= count:
            return list(newest.values())[:count]
        remaining, size = matching.where(matching.selected_columns.message_id < rows[-1].message_id), size * 2


def _snippet(text: str, word: str) -> str:
    text = " ".join(text.split())
    start = max(0, min(_position(text, word) - SNIPPET_LEAD, len(text) - SNIPPET_CHARACTERS))
    end = start + SNIPPET_CHARACTERS
    return ("…" if start else "") + text[start:end].strip() + ("…" if end < len(text) else "")


def _position(text: str, word: str) -> int:
    """Roughly where the word is. Folding changes lengths, so its place in the folded text is not enough."""
    folded = fold(text)
    before, after = "" if is_unspaced(word) else r"(?<![^\W_])", r"(?![^\W_])" if _pattern(word).endswith(" %") else ""
    match = re.search(before + re.escape(word) + after, folded)
    position = match.start() if match else max(folded.find(word), 0)
    if text.isascii():
        return position
    ends = accumulate(len(fold(text[start : start + BLOCK])) for start in range(0, len(text), BLOCK))
    return bisect_right(list(ends), position) * BLOCK
