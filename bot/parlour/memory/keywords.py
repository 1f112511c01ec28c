"""Ranks a member's messages by the words and dates that they share with a question.

The blocks of the index say how rare each term is, and which messages seem to match best. Those are then read and
scored, together with the newest messages, which are in no block yet.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from parlour.memory.estimates import Estimates
from parlour.retrieval.common_words import COMMON
from parlour.retrieval.query import Query
from parlour.storage import Connection
from parlour.storage.search import date_terms, fulltext, message_blocks, message_candidates
from parlour.storage.search.fulltext import SHORT_STEM
from parlour.storage.search.message_blocks import LENGTH_UNIT, Packed
from parlour.storage.search.message_candidates import Candidate
from parlour.storage.search.words import is_unspaced

MAX_TERMS = 40
MAX_DATE_TERMS = 4
READ_STEPS = (0, 120, 500, 1500)  # how many messages have been read after each step
ENOUGH = 60  # messages that have proved to match
PROVED_SHARE = 0.7  # estimates are rounded up
REACH = 2  # messages on each side of a match
LENGTH_WEIGHT = 0.5  # how much less a long message counts for each word that it shares
LENGTH_SAMPLE = 2000


class Matches(NamedTuple):
    """What a search by keywords has found."""

    scores: dict[int, float]
    """By message id."""
    shares: dict[str, float]
    """For each term, the share of the member's messages that hold it."""


class _Scorer(NamedTuple):
    terms: list[str]
    dates: list[str]
    weights: dict[str, float]
    mean_length: float

    def bulk(self, length: int) -> float:
        """What the score of a message of this length is divided by."""
        return 1 - LENGTH_WEIGHT + LENGTH_WEIGHT * length / self.mean_length

    def scores(self, candidates: Sequence[Candidate], holders: dict[str, list[int]]) -> dict[int, float]:
        sums: defaultdict[int, float] = defaultdict(float)
        for term, ids in holders.items():
            for key in ids:
                sums[key] += self.weights[term]
        return {key: sums[key] / self.bulk(len(words)) for key, words, _at in candidates}


def rank(connection: Connection, owner: str, query: Query) -> Matches:
    terms = _terms(query)
    dates = date_terms.of_question(query.question)[:MAX_DATE_TERMS]
    packed = message_blocks.look_up(connection, owner, [*terms, *dates])
    loose = message_candidates.newest(connection, owner, max(packed.last_ids, default=0), message_blocks.MAX_LOOSE)
    total = packed.count + len(loose)
    if not (total and terms):
        return Matches({}, {})
    holders = _holders(loose, terms, dates)
    counts = {term: len(ids) + packed.holders[term].bit_count() for term, ids in holders.items()}
    scorer = _Scorer(terms, dates, _weights(counts, total, dates), _mean_length(packed, loose))
    scores = scorer.scores(loose, holders) | _score_blocks(connection, packed, scorer)
    shares = {term: counts[term] / total for term in terms}
    return Matches({key: score for key, score in scores.items() if score}, shares)


def _terms(query: Query) -> list[str]:
    """Those of common words count only if the query has no others."""
    common = set(fulltext.terms(COMMON.intersection(fulltext.searchable_words(query.question))))
    telling = [term for term in query.weights if term not in common]
    return (telling or list(query.weights))[:MAX_TERMS]


def pattern_of(term: str) -> str:
    """What to look for in a list of words that has a space on both sides of each."""
    if is_unspaced(term) or fulltext.is_cut_in_threes(term):
        return term
    if len(term) < SHORT_STEM:
        return f" {term} "
    return f" {term}"


def _holders(candidates: Sequence[Candidate], terms: list[str], dates: list[str]) -> dict[str, list[int]]:
    holders = {}
    for term in terms:
        pattern = pattern_of(term)
        holders[term] = [key for key, words, _at in candidates if pattern in words]
    for term in dates:
        holders[term] = [key for key, _words, at in candidates if term in date_terms.of_time(at)]
    return holders


def _weights(counts: dict[str, int], total: int, dates: list[str]) -> dict[str, float]:
    """The square of BM25's inverse document frequency, so that one rare word beats several frequent ones."""
    rarities = {term: math.log((total + 1) / (count + 0.5)) for term, count in counts.items() if count}
    weights = dict.fromkeys(counts, 0.0) | {term: rarity**2 for term, rarity in rarities.items()}
    for term in dates:
        weights[term] = rarities.get(term, 0) * max(rarities.values(), default=0)
    return weights


def _mean_length(packed: Packed, loose: Sequence[Candidate]) -> float:
    sample = packed.lengths[-LENGTH_SAMPLE:]
    characters = LENGTH_UNIT * sum(sample) + sum(len(words) for _key, words, _at in loose)
    return max(characters / (len(sample) + len(loose)), 1)


def _score_blocks(connection: Connection, packed: Packed, scorer: _Scorer) -> dict[int, float]:
    """Reads the messages that seem best, until enough of them have proved to be as good as they seemed."""
    estimates = Estimates(packed, scorer.weights, [scorer.bulk(length * LENGTH_UNIT) for length in range(256)])
    best = estimates.best(READ_STEPS[-1])
    scores: dict[int, float] = {}
    proved: list[int] = []
    for start, end in pairwise(READ_STEPS):
        ids = {position: packed.id_at(position) for position in best[start:end]}
        read = message_candidates.chosen(connection, list(ids.values()))
        scores |= scorer.scores(read, _holders(read, scorer.terms, scorer.dates))
        proved += [at for at, key in ids.items() if scores.get(key, 0) >= PROVED_SHARE * estimates.at(at)]
        if len(proved) >= ENOUGH:
            break
    # The messages around a match add to its score. An estimate is good enough for those.
    for position in proved[:ENOUGH]:
        for near in range(max(position - REACH, 0), min(position + REACH + 1, len(packed.lengths))):
            scores.setdefault(packed.id_at(near), estimates.at(near))
    return scores
