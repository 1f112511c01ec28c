"""Takes from the message index the messages that are worth scoring for a question.

`message_index.find` wants every word of a query. A question shares only some of its words with the answer to it.
"""

import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, and_, bindparam, case, or_, select

from parlour.storage.search.message_index import sketch_of
from parlour.storage.search.tables import SKETCH, message_words

MAX_MATCHES = 12_000  # the walk through the index ends after this many
FULLNESS_PROBES = 10
HIGH_BITS = 1 << 58  # a column is at least this if one of its five highest bits is set
EMPTY_FULLNESS = 4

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
    sketches = message_words.alias("sketches")
    weight = reduce(operator.add, [case((_holds(sketches, word), value), else_=0.0) for word, value in weights.items()])
    probes = [case((sketches.c[name] >= HIGH_BITS, 1), else_=0) for name in SKETCH[:FULLNESS_PROBES]]
    fullness = reduce(operator.add, probes)
    matches = (
        select(sketches.c.message_id, (weight / (fullness + EMPTY_FULLNESS)).label("promise"))
        .where(sketches.c.owner == owner, sketches.c.message_id < before)
        .where(or_(*(_holds(sketches, word) for word in needed)))
        .order_by(sketches.c.message_id.desc())
        .limit(MAX_MATCHES)
        .subquery()
    )
    best = select(matches.c.message_id).order_by(matches.c.promise.desc(), matches.c.message_id.desc()).limit(count)
    query = select(message_words.c.message_id, message_words.c.words).where(message_words.c.message_id.in_(best))
    return dict(connection.execute(query).all())


def _holds(sketches: FromClause, word: str) -> ColumnElement[Any]:
    masks = zip(SKETCH, sketch_of([word]), strict=True)
    return and_(*(sketches.c[name].bitwise_and(mask) == mask for name, mask in masks if mask))
