"""Ranks a member's messages by the words that they share with a question.

The newest messages are all read. They also show how rare each word is. Of the older ones, the index names those that
are most likely to match.
"""

import heapq
import math

from parlour.retrieval.common_words import COMMON
from parlour.retrieval.query import Query
from parlour.storage import Connection
from parlour.storage.search import fulltext, message_candidates
from parlour.storage.search.fulltext import SHORT_STEM
from parlour.storage.search.words import is_unspaced

NEWEST = 1000
OLDER = 300
MAX_TERMS = 40
MAX_WEIGHED_WORDS = 6
MAX_NEEDED_WORDS = 3
RARE_SHARE = 0.03
LENGTH_WEIGHT = 0.3  # how much less a long message counts for each word that it shares


def rank(connection: Connection, owner: str, query: Query) -> dict[int, float]:
    """Scores by message id."""
    newest = message_candidates.newest(connection, owner, NEWEST)
    if not newest:
        return {}
    terms = _terms(query)
    holders = {term: _holders(term, newest) for term in terms}
    counts = {term: len(ids) for term, ids in holders.items()}
    weights = {term: _rarity(counts[term], len(newest)) for term in terms}
    candidates = newest
    if len(newest) == NEWEST and terms:
        older = _older(connection, owner, counts, weights, before=min(newest))
        candidates = newest | older
        for term in terms:
            holders[term] += _holders(term, older)

    scores: dict[int, float] = {}
    for term, ids in holders.items():
        for message_id in ids:
            scores[message_id] = scores.get(message_id, 0) + weights[term]
    mean_length = sum(map(len, newest.values())) / len(newest)
    for message_id in scores:
        scores[message_id] /= 1 - LENGTH_WEIGHT + LENGTH_WEIGHT * len(candidates[message_id]) / mean_length
    return scores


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


def _holders(term: str, messages: dict[int, str]) -> list[int]:
    pattern = pattern_of(term)
    return [message_id for message_id, words in messages.items() if pattern in words]


def _rarity(count: int, total: int) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (total - count + 0.5) / (count + 0.5))


def _older(
    connection: Connection, owner: str, counts: dict[str, int], weights: dict[str, float], before: int
) -> dict[int, str]:
    """The index knows a word by its first letters only, so terms that start alike are one word to it."""
    by_word: dict[str, float] = {}
    for term, weight in weights.items():
        by_word[term[:SHORT_STEM]] = by_word.get(term[:SHORT_STEM], 0) + weight
    weightiest = heapq.nlargest(MAX_WEIGHED_WORDS, by_word, key=by_word.__getitem__)
    rare = [word for word in weightiest if counts.get(word, 0) <= RARE_SHARE * NEWEST]
    needed = rare[:MAX_NEEDED_WORDS] or weightiest[:1]
    weighed = {word: by_word[word] for word in weightiest}
    return message_candidates.promising(connection, owner, weighed, needed, before, OLDER)
