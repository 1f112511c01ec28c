"""Ranks passages by BM25.

The databases' own ranking is not used. PostgreSQL has no BM25, and that of FTS5 would mix the statistics of all
libraries and score every match. Instead the index names the passages that hold the query's terms, the rarest term
first, until a budget is spent. The most promising passages are then read and scored on every term.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from parlour.retrieval.query import Query, held_keys, is_piece
from parlour.retrieval.ranking import NOTHING, Ranking
from parlour.storage import Connection
from parlour.storage.search import fulltext, passages
from parlour.storage.search.passages import Extent, Passage

MAX_TERMS = 128
BUDGET = 20_000  # passage ids that one search takes from the index
CANDIDATES = 40
SAMPLE = 1_000  # passages read to learn which terms are common in a large library
KEPT_SAMPLES = 16
SATURATION = 1.2  # BM25's k1
LENGTH_WEIGHT = 0.75  # BM25's b
HEADING_WEIGHT = 2  # a word of the nearest heading counts as so many more words of the text

# A passage fits when it holds a share of the weight of the question's weightiest keys. In a small library any shared
# word is a sign, but a large one has most words by chance. So the share grows with the library, up to a limit.
COUNTED_KEYS = 4
FITTING_SHARE = 0.35
LARGE_LIBRARY = 1_000
PIECES_THAT_ARE_WORDS = 0.5  # where words are cut into pieces, the others span two words and match nothing


class _Candidate:
    """A passage's words, as scoring needs them."""

    def __init__(self, passage: Passage) -> None:
        self.words = fulltext.searchable_words("\n".join([passage.path, *passage.headings, passage.excerpt]))
        self.counts = Counter(fulltext.terms(self.words))
        self.length = self.counts.total()
        for heading in passage.headings[-1:]:
            self.counts.update(fulltext.terms(fulltext.searchable_words(heading)) * HEADING_WEIGHT)

    def score(self, weights: dict[str, float], mean_length: float) -> float:
        damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.length / mean_length)
        shared = weights.keys() & self.counts.keys()
        return sum(weights[term] * self.counts[term] / (self.counts[term] + damping) for term in sorted(shared))


class KeywordRanker:
    """Searches by keywords. It remembers which terms are common in the large libraries that it last searched."""

    def __init__(self) -> None:
        self._samples: dict[tuple[bytes, int], dict[str, int]] = {}

    def rank(self, connection: Connection, extents: Sequence[Extent], query: Query) -> Ranking:
        """Passages that share only common words with the query are left out."""
        total = sum(extent.passages for extent in extents)
        expected = self._expect(connection, extents, list(query.weights)[:MAX_TERMS])
        holders = _follow(connection, extents, expected, query.weights)
        frequencies = expected | {term: max(len(found), expected[term]) for term, found in holders.items()}
        rarities = {term: _rarity(frequency, total) for term, frequency in frequencies.items()}
        weights = {term: rarities[term] * query.weights[term] for term in rarities if frequencies[term]}

        ids = _most_promising(holders, weights)
        if weights.keys() - holders.keys():
            asked = [term for term in weights if query.weights[term] >= 1] or list(weights)
            ids += _holding(connection, extents, asked, CANDIDATES // 4)
        found = passages.fetch(connection, [extent.name for extent in extents], ids)
        candidates = {key: _Candidate(passage) for key, passage in found.items()}
        if not candidates:
            return NOTHING

        mean_length = max(sum(candidate.length for candidate in candidates.values()) / len(candidates), 1)
        shares = _shares(candidates, query.topics, rarities)
        scores = {key: candidate.score(weights, mean_length) for key, candidate in candidates.items() if shares[key]}
        needed = FITTING_SHARE * min(1, math.log(total, LARGE_LIBRARY)) ** 2
        return Ranking(scores, fits=bool(scores) and max(shares.values()) >= needed)

    def _expect(self, connection: Connection, extents: Sequence[Extent], terms: list[str]) -> dict[str, int]:
        """About how many passages hold each term. 0 means few enough to look up."""
        expected = dict.fromkeys(terms, 0)
        for extent in extents:
            common = self._common_terms(connection, extent)
            sealer = fulltext.Sealer(extent.secret)
            for term in expected:
                expected[term] += common.get(sealer[term], 0)
        return expected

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


def _follow(
    connection: Connection, extents: Sequence[Extent], expected: dict[str, int], importance: dict[str, float]
) -> dict[str, list[int]]:
    """The passages that hold each term, as far as the budget goes. Rare and important terms come first."""
    holders: dict[str, list[int]] = {}
    left = BUDGET
    for term in sorted(expected, key=lambda term: expected[term] / importance[term]):
        if twin := _twin(term, holders, expected[term]):
            holders[term] = twin
        elif expected[term] <= left or left == BUDGET:
            holders[term] = _holding(connection, extents, [term], BUDGET)
            left = max(left - len(holders[term]), 0)
    return holders


def _twin(term: str, holders: dict[str, list[int]], count: int) -> list[int] | None:
    """A word's two stems are often in much the same passages, and then one look-up does for both."""
    stems = (found for other, found in holders.items() if other.startswith(term) or term.startswith(other))
    return next((found for found in stems if count / 1.5 < len(found) < count * 1.5), None)


def _holding(connection: Connection, extents: Sequence[Extent], terms: list[str], most: int) -> list[int]:
    return [key for extent in extents for key in fulltext.holding(connection, extent.secret, terms, most)]


def _rarity(frequency: int, total: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (max(total - frequency, 0) + 0.5) / (frequency + 0.5))


def _most_promising(holders: dict[str, list[int]], weights: dict[str, float]) -> list[int]:
    promise: defaultdict[int, float] = defaultdict(float)
    for term, weight in weights.items():
        for key in holders.get(term, ()):
            promise[key] += weight
    return heapq.nlargest(CANDIDATES, promise, key=promise.__getitem__)


def _shares(candidates: dict[int, _Candidate], topics: list[list[str]], rarities: dict[str, float]) -> dict[int, float]:
    """How much of what is asked about each passage holds."""
    shares = dict.fromkeys(candidates, 0.0)
    for keys in topics:
        terms = {key: fulltext.terms_of(key)[-1] for key in keys}
        weights = {key: rarities[term] for key, term in terms.items() if term in rarities}
        whole = sum(heapq.nlargest(COUNTED_KEYS, weights.values()))
        if any(map(is_piece, keys)):
            whole *= PIECES_THAT_ARE_WORDS
        for passage_id, candidate in candidates.items():
            if held := sum(weights[key] for key in held_keys(list(weights), candidate.words, candidate.counts)):
                shares[passage_id] = max(shares[passage_id], held / whole)
    return shares
