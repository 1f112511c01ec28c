"""Searches what a member and their agents have said."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Awaitable, Callable
from datetime import UTC, tzinfo

from parlour.memory import excerpts, keywords
from parlour.memory.meaning import MessageMeanings
from parlour.retrieval.query import Query
from parlour.retrieval.ranking import NOTHING
from parlour.storage import Connection, Database
from parlour.storage.memory import recollections
from parlour.storage.memory.recollections import Said

TOKENS = 1950  # with the lines around the excerpts, 2,000
HITS = 40
MAX_CHECKED = 400
MEANING_WEIGHT = 0.5
# An answer often lacks the words of its question, so a message passes shares of its score to those around it.
NEXT_SHARES = (0.6, 0.3)
PREVIOUS_SHARES = (0.4, 0.3)

MayQuote = Callable[[Said], Awaitable[bool]]


async def anything(said: Said) -> bool:
    return True


class Recall:
    """Finds a member's earlier messages by keywords and, if there is a local embedding model, by meaning."""

    def __init__(self, database: Database, meanings: MessageMeanings | None) -> None:
        self._database = database
        self._meanings = meanings

    async def search(
        self, owner: str, question: str, may_quote: MayQuote = anything, zone: tzinfo = UTC, tokens: int = TOKENS
    ) -> excerpts.Excerpts:
        """The best matches with the messages around them, by date."""
        query = Query(question)
        scores = await self._scores(owner, query)
        hits = await self._hits(owner, scores, may_quote)
        around = await self._database.read(_around, owner, hits)
        quotable = hits | {key: said for key, said in around.items() if await may_quote(said)}
        shared = _shared({key: scores.get(key, 0) for key in quotable}, quotable)
        ranked = [quotable[key] for key in sorted(shared, key=lambda key: (shared[key], key), reverse=True)]
        return await asyncio.to_thread(excerpts.lay_out, ranked, query, zone, tokens)

    async def _scores(self, owner: str, query: Query) -> dict[int, float]:
        by_keywords = await self._database.read(keywords.rank, owner, query)
        by_meaning = NOTHING
        if self._meanings:
            by_meaning = await self._meanings.rank(owner, query.question)
        if not by_meaning.scores or not (by_keywords or by_meaning.fits):
            return by_keywords
        best = max(by_keywords.values(), default=1)
        scores = {key: score / best for key, score in by_keywords.items()}
        lowest = min(by_meaning.scores.values())
        spread = max(by_meaning.scores.values()) - lowest
        for key, score in by_meaning.scores.items():
            nearness = (score - lowest) / spread if spread else 1
            scores[key] = scores.get(key, 0) + MEANING_WEIGHT * nearness
        return scores

    async def _hits(self, owner: str, scores: dict[int, float], may_quote: MayQuote) -> dict[int, Said]:
        """The best messages that may be quoted."""
        best = heapq.nlargest(MAX_CHECKED, scores, key=scores.__getitem__)
        hits: dict[int, Said] = {}
        for start in range(0, len(best), HITS):
            found = await self._database.read(recollections.fetch, owner, best[start : start + HITS])
            hits |= {key: said for key, said in found.items() if await may_quote(said)}
            if len(hits) > HITS // 2:
                break
        return hits


def _around(connection: Connection, owner: str, hits: dict[int, Said]) -> dict[int, Said]:
    around: dict[int, Said] = {}
    reached = hits
    for _step in NEXT_SHARES:
        neighbours = {key for said in reached.values() for key in (said.previous_id, said.next_id) if key}
        reached = recollections.fetch(connection, owner, neighbours - hits.keys() - around.keys())
        around |= reached
    return around


def _shared(scores: dict[int, float], messages: dict[int, Said]) -> dict[int, float]:
    following = {key: said.next_id for key, said in messages.items() if said.next_id in messages}
    preceding = {key: said.previous_id for key, said in messages.items() if said.previous_id in messages}
    shared: defaultdict[int, float] = defaultdict(float)
    for key, score in scores.items():
        if not score:
            continue
        shared[key] += score
        for links, shares in ((following, NEXT_SHARES), (preceding, PREVIOUS_SHARES)):
            reached = key
            for share in shares:
                if not (reached := links.get(reached) or 0):
                    break
                shared[reached] += share * score
    return shared
