"""Keeps the message index's words in blocks too, so that a search need not walk a long history.

A block holds a Bloom filter for each of some thousand messages of one owner. It is stored as one row for each bit of
the filter, and that row says which of the messages have the bit. So a term is looked up in three rows of each block.

The database deletes a block together with any of its messages. It is then made again from those that are left.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2s
from itertools import accumulate
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select, text

from parlour.storage.db import direct
from parlour.storage.db.location import RETURNS_BYTES
from parlour.storage.search import date_terms, fulltext
from parlour.storage.search.tables import block_bits, message_blocks, message_words
from parlour.storage.tables import messages

MAX_MESSAGES = 4096
MAX_LOOSE = 500  # the newest messages are in no block until there are this many
FILTER_BITS = 4096
KEY_LETTERS = 5  # "paint" must find "painting", whose own term has six letters
LENGTH_UNIT = 16  # a message's length is stored in one byte
DISTANCE = struct.Struct("<I")  # a message's id is stored as its distance from the end of the block
NO_END = 2**63 - 1
BATCH = 200
REMEMBERED_WORDS = 10_000

_SPANS = (
    select(*message_blocks.c["after_id", "last_id", "size"])
    .where(message_blocks.c.owner == bindparam("owner"))
    .order_by(message_blocks.c.after_id)
)
_BLOCKS = _SPANS.add_columns(*message_blocks.c["id", "distances", "lengths"])
# With a plain join, PostgreSQL would read every row of a block while its statistics are out of date.
_BITS = """
    WITH wanted (bit) AS (VALUES {})
    SELECT id, wanted.bit, (SELECT holders FROM block_bits WHERE block_id = id AND block_bits.bit = wanted.bit)
    FROM message_blocks, wanted WHERE owner = :owner
"""
_IN_SPAN = (
    select(message_words.c.message_id)
    .where(message_words.c.owner == bindparam("owner"))
    .where(message_words.c.message_id > bindparam("after_id"), message_words.c.message_id <= bindparam("last_id"))
    .order_by(message_words.c.message_id)
)
_COUNT_LOOSE = select(func.count()).select_from(_IN_SPAN.limit(bindparam("most")).subquery())


class Span(NamedTuple):
    """The messages of an owner with ids above `after_id`, up to and including `last_id`."""

    owner: str
    after_id: int
    last_id: int


@dataclass(frozen=True, slots=True)
class Block:
    """A block that is ready to be stored."""

    span: Span
    message_ids: list[int]
    lengths: bytes
    holders: list[bytearray]
    """For each bit of the filter, one bit for each message."""


@dataclass(frozen=True, slots=True)
class Packed:
    """All of an owner's blocks, joined. A message has a position in them. A few positions are only padding."""

    count: int
    starts: list[int]
    """The first position of each block."""
    last_ids: list[int]
    distances: bytes
    lengths: bytes
    holders: dict[str, int]
    """For each term, a bit for each position whose message seems to hold it."""

    def id_at(self, position: int) -> int:
        distance: int = DISTANCE.unpack_from(self.distances, position * DISTANCE.size)[0]
        return self.last_ids[bisect_right(self.starts, position) - 1] - distance


def look_up(connection: Connection, owner: str, terms: Iterable[str]) -> Packed:
    blocks = connection.execute(_BLOCKS, {"owner": owner}, execution_options=RETURNS_BYTES).all()
    bits = {term: _bits(term) for term in terms}
    widths = {block.id: _width(block.size) for block in blocks}
    rows = {}
    if blocks and bits:
        query = text(_BITS.format(", ".join(f"({bit:d})" for bit in set().union(*bits.values()))))
        found = connection.execute(query, {"owner": owner}, execution_options=RETURNS_BYTES).all()
        rows = {(key, bit): holders for key, bit, holders in found}

    def having(bit: int) -> int:
        parts = [rows.get((block_id, bit)) or bytes(width) for block_id, width in widths.items()]
        return int.from_bytes(b"".join(parts), "little")

    return Packed(
        count=sum(block.size for block in blocks),
        starts=[8 * start for start in accumulate(widths.values(), initial=0)],
        last_ids=[block.last_id for block in blocks],
        distances=b"".join(block.distances.ljust(widths[block.id] * 8 * DISTANCE.size, b"\0") for block in blocks),
        lengths=b"".join(block.lengths.ljust(widths[block.id] * 8, b"\0") for block in blocks),
        holders={term: having(one) & having(two) & having(three) for term, (one, two, three) in bits.items()},
    )


def make_next(connection: Connection, owner: str) -> Block | None:
    """The oldest block that is missing, if there is one. It only reads."""
    span = _missing(connection, owner)
    if not span:
        return None
    bits_of = lru_cache(REMEMBERED_WORDS)(_bits_of_word)  # it ends with this call, so no word stays in memory
    query = _IN_SPAN.add_columns(message_words.c.words, messages.c.created_at).join_from(message_words, messages)
    rows = connection.execute(query.limit(MAX_MESSAGES).execution_options(yield_per=BATCH), span._asdict())
    message_ids = []
    lengths = bytearray()
    holders = [bytearray(_width(MAX_MESSAGES)) for _bit in range(FILTER_BITS)]
    for position, (message_id, words, created_at) in enumerate(rows):
        message_ids.append(message_id)
        lengths.append(min(round(len(words) / LENGTH_UNIT), 255))
        byte = position // 8
        mask = 1 << position % 8
        for bit in set().union(*map(bits_of, words.split()), *map(_bits, date_terms.of_time(created_at))):
            holders[bit][byte] |= mask
    if len(message_ids) == MAX_MESSAGES or (message_ids and span.last_id == NO_END):
        span = span._replace(last_id=message_ids[-1])
    return Block(span, message_ids, bytes(lengths), holders)


def put(connection: Connection, block: Block) -> None:
    """Stores nothing if one of its messages was deleted while it was being made."""
    span = block.span
    # The locks make a deletion in another process wait, and then find this block.
    if connection.scalars(_IN_SPAN.with_for_update(), span._asdict()).all() != block.message_ids:
        return
    own = message_blocks.c.owner == span.owner
    if not block.message_ids:  # the next block takes over the span
        following = message_blocks.update().where(own, message_blocks.c.after_id == span.last_id)
        connection.execute(following.values(after_id=span.after_id))
        return
    overlaps = (message_blocks.c.last_id > span.after_id) & (message_blocks.c.after_id < span.last_id)
    connection.execute(message_blocks.delete().where(own, overlaps))
    size = len(block.message_ids)
    distances = b"".join(DISTANCE.pack(span.last_id - message_id) for message_id in block.message_ids)
    row = {"size": size, "distances": distances, "lengths": block.lengths}
    block_id = connection.scalar(message_blocks.insert().returning(message_blocks.c.id), row | span._asdict())
    width = _width(size)
    rows = [{"block_id": block_id, "bit": bit, "holders": each[:width]} for bit, each in enumerate(block.holders)]
    connection.execute(block_bits.insert(), rows)


def _missing(connection: Connection, owner: str) -> Span | None:
    """A gap that a deletion has left, or else the newest messages if too many of them are loose."""
    reached = 0
    start = 0
    for after_id, last_id, size in direct.execute(connection, _SPANS, {"owner": owner}):
        if after_id > reached:
            return Span(owner, reached, after_id)
        reached = last_id
        start = last_id if size >= MAX_MESSAGES else after_id  # a last block with room is made again
    loose = Span(owner, reached, NO_END)
    [(count,)] = direct.execute(connection, _COUNT_LOOSE, loose._asdict() | {"most": MAX_LOOSE})
    if count < MAX_LOOSE:
        return None
    return Span(owner, start, NO_END)


def _width(size: int) -> int:
    """The bytes that hold one bit for each message."""
    return (size + 7) // 8


def _bits_of_word(word: str) -> list[int]:
    return [bit for term in fulltext.terms_of(word) for bit in _bits(term)]


def _bits(term: str) -> list[int]:
    key = term[:KEY_LETTERS] if term.isalpha() else term
    return [code % FILTER_BITS for code in struct.unpack("<3H", blake2s(key.encode(), digest_size=6).digest())]
