"""Ranks passages by BM25. PostgreSQL has none, and FTS5's would mix every library's statistics and score every match.

The index names the passages that hold the query's terms, the rarest first, until a budget is spent. The most
promising of those are then read and scored on every term.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from parlour.storage import Connection
from parlour.storage.search import fulltext, passages
from parlour.storage.search.passages import Extent

MAX_TERMS = 64
BUDGET = 20_000  # passage ids that one search takes from the index
CANDIDATES = 40
SAMPLE = 1_000  # passages read to learn which terms are common in a large library
KEPT_SAMPLES = 16
SATURATION = 1.2  # BM25's k1
LENGTH_WEIGHT = 0.75  # BM25's b


class Ranker:
    def __init__(self) -> None:
        self._samples: dict[tuple[bytes, int], dict[str, int]] = {}

    def rank(self, connection: Connection, extents: Sequence[Extent], query: str) -> list[int]:
        """Passage ids, the best first."""
        total = sum(extent.passages for extent in extents)
        expected = self._expect(connection, extents, fulltext.terms(query))
        holders = _follow(connection, extents, expected)
        frequencies = expected | {term: max(len(found), expected[term]) for term, found in holders.items()}
        weights = {term: _weight(frequency, total) for term, frequency in frequencies.items() if frequency}
        candidates = _most_promising(holders, weights)
        if weights.keys() - holders.keys():
            candidates += _holding(connection, extents, list(weights), CANDIDATES // 4)
        texts = passages.fetch(connection, [extent.name for extent in extents], candidates)
        return _by_bm25({key: Counter(fulltext.terms(passage.text)) for key, passage in texts.items()}, weights)

    def _expect(self, connection: Connection, extents: Sequence[Extent], terms: list[str]) -> dict[str, int]:
        """About how many passages hold each term, the rarest first. 0 means few enough to look up."""
        expected = dict.fromkeys(terms, 0)
        for extent in extents:
            common = self._common_terms(connection, extent)
            for term in expected:
                expected[term] += common.get(fulltext.seal(extent.secret, [term]), 0)
        return dict(sorted(expected.items(), key=lambda item: item[1])[:MAX_TERMS])

    def _common_terms(self, connection: Connection, extent: Extent) -> dict[str, int]:
        step = extent.passages // SAMPLE
        if not step:
            return {}
        common = self._samples.get((extent.secret, step))
        if common is None:
            counts = fulltext.sample(connection, extent.name, step)
            common = {term: count * step for term, count in counts.items() if count > 3}
            self._samples = dict([*self._samples.items(), ((extent.secret, step), common)][-KEPT_SAMPLES:])
        return common


def _follow(connection: Connection, extents: Sequence[Extent], expected: dict[str, int]) -> dict[str, list[int]]:
    """The passages that hold each term, as far as the budget goes."""
    holders: dict[str, list[int]] = {}
    left = BUDGET
    for term, count in expected.items():
        if twin := _twin(term, holders, count):
            holders[term] = twin
        elif count <= left or left == BUDGET:
            holders[term] = _holding(connection, extents, [term], BUDGET)
            left = max(left - len(holders[term]), 0)
    return holders


def _twin(term: str, holders: dict[str, list[int]], count: int) -> list[int] | None:
    """A word's two stems are often in much the same passages, and then one look-up does for both."""
    stems = (found for other, found in holders.items() if other.startswith(term) or term.startswith(other))
    return next((found for found in stems if count / 1.5 < len(found) < count * 1.5), None)


def _holding(connection: Connection, extents: Sequence[Extent], terms: list[str], most: int) -> list[int]:
    return [key for extent in extents for key in fulltext.holding(connection, extent.secret, terms, most)]


def _weight(frequency: int, total: int) -> float:
    return math.log(1 + (max(total - frequency, 0) + 0.5) / (frequency + 0.5))


def _most_promising(holders: dict[str, list[int]], weights: dict[str, float]) -> list[int]:
    promise: defaultdict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        for key in holders.get(term, ()):
            promise[key] += weight
    return heapq.nlargest(CANDIDATES, promise, key=promise.__getitem__)


def _by_bm25(counts: dict[int, Counter[str]], weights: dict[str, float]) -> list[int]:
    mean_length = sum(count.total() for count in counts.values()) / max(len(counts), 1)

    def score(key: int) -> float:
        count = counts[key]
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * count.total() / mean_length)
        return sum(weight * count[term] / (count[term] + damping) for term, weight in weights.items())

    return sorted(counts, key=score, reverse=True)
