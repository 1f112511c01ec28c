"""Takes from the message index the messages that are worth scoring for a question.

`message_index.find` wants every word of a query. A question shares only some of its words with the answer to it.
"""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, bindparam, select, text

from parlour.storage.search.message_index import sketch_of
from parlour.storage.search.tables import SKETCH, message_words

MAX_MATCHES = 12_000  # the walk through the index ends after this many
FULLNESS_PROBES = 10
HIGH_BITS = 1 << 58  # a column is at least this if one of its five highest bits is set
EMPTY_FULLNESS = 4
WEIGHT_SCALE = 10_000  # PostgreSQL is slow with decimal constants

_FULLNESS = " + ".join(f"CASE WHEN {name} >= {HIGH_BITS} THEN 1 ELSE 0 END" for name in SKETCH[:FULLNESS_PROBES])
_NEWEST = (
    select(message_words.c.message_id, message_words.c.words)
    .where(message_words.c.owner == bindparam("owner"))
    .order_by(message_words.c.message_id.desc())
    .limit(bindparam("count"))
)


def newest(connection: Connection, owner: str, count: int) -> dict[int, str]:
    """By message id, its distinct words. Each word has a space on both sides."""
    return dict(connection.execute(_NEWEST, {"owner": owner, "count": count}).all())


def promising(
    connection: Connection, owner: str, weights: Mapping[str, float], needed: Sequence[str], before: int, count: int
) -> dict[int, str]:
    """Like `newest`, for the messages below the id `before` that seem to hold the most weight of words.

    Only those that seem to hold one of the `needed` words are weighed. The Bloom filter of a long message seems to hold
    many words that the message lacks, so a full filter counts for less.
    """
    # The statement differs for every question, and SQLAlchemy would take 3 ms to build it. Only numbers go into it.
    weight = " + ".join(
        f"CASE WHEN {_holds(word)} THEN {round(value * WEIGHT_SCALE)} ELSE 0 END" for word, value in weights.items()
    )
    query = text(f"""
        SELECT message_id, words FROM message_words WHERE message_id IN (
            SELECT message_id FROM (
                SELECT message_id, ({weight}) / ({_FULLNESS} + {EMPTY_FULLNESS}) AS promise FROM message_words
                WHERE owner = :owner AND message_id < :before AND ({" OR ".join(map(_holds, needed))})
                ORDER BY message_id DESC LIMIT {MAX_MATCHES}
            ) AS matches ORDER BY promise DESC, message_id DESC LIMIT :count
        )
    """)
    rows = connection.execute(query, {"owner": owner, "before": before, "count": count}).all()
    return {row[0]: row[1] for row in rows}


def _holds(word: str) -> str:
    masks = zip(SKETCH, sketch_of([word]), strict=True)
    return " AND ".join(f"({name} & {mask}) = {mask}" for name, mask in masks if mask)
