"""Ranks passages by BM25. PostgreSQL has none, and FTS5's would mix every library's statistics and score every match.

The index names the passages that hold each of the query's rarer terms. The most promising are then read and scored.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from parlour.storage import Connection, fulltext, passages
from parlour.storage.passages import Extent

MAX_TERMS = 64
COMMON = 3_000  # a term in this many passages costs too much to follow by itself
CANDIDATES = 30
SATURATION = 1.2  # BM25's k1
LENGTH_WEIGHT = 0.75  # BM25's b


def rank(connection: Connection, extents: Sequence[Extent], query: str) -> list[int]:
    """Passage ids, the best first."""
    terms = list(dict.fromkeys(fulltext.terms(query)))[:MAX_TERMS]
    holders = {term: found for term in terms if (found := _holding(connection, extents, [term], COMMON))}
    total = sum(extent.passages for extent in extents)
    common = [term for term, found in holders.items() if len(found) >= COMMON]
    weights = {term: _weight(total // 4 if term in common else len(found), total) for term, found in holders.items()}

    promise: defaultdict[int, float] = defaultdict(float)
    for term, found in holders.items():
        weight = weights[term]
        for key in found:
            promise[key] += weight
    candidates = heapq.nlargest(CANDIDATES, promise, key=promise.__getitem__)
    if common:
        candidates += _holding(connection, extents, list(holders), CANDIDATES // 3)

    texts = passages.fetch(connection, [extent.name for extent in extents], candidates)
    return _by_bm25({key: Counter(fulltext.terms(passage.text)) for key, passage in texts.items()}, weights)


def _holding(connection: Connection, extents: Sequence[Extent], terms: list[str], most: int) -> list[int]:
    return [key for extent in extents for key in fulltext.holding(connection, extent.secret, terms, most)]


def _weight(holders: int, total: int) -> float:
    return math.log(1 + (max(total - holders, 0) + 0.5) / (holders + 0.5))


def _by_bm25(counts: dict[int, Counter[str]], weights: dict[str, float]) -> list[int]:
    mean_length = sum(count.total() for count in counts.values()) / max(len(counts), 1)

    def score(key: int) -> float:
        count = counts[key]
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * count.total() / mean_length)
        return sum(weight * count[term] / (count[term] + damping) for term, weight in weights.items())

    return sorted(counts, key=score, reverse=True)
