"""Searches what a member and their agents have said."""

import asyncio
import heapq
import re
from collections.abc import Awaitable, Callable
from datetime import UTC, tzinfo

from parlour.memory import excerpts, keywords
from parlour.memory.context import in_context
from parlour.memory.forgotten import about_deleted_notes
from parlour.memory.meaning import MessageMeanings, Nearest
from parlour.retrieval.query import Query
from parlour.storage import Connection, Database
from parlour.storage.memory import recollections
from parlour.storage.memory.recollections import Said
from parlour.storage.search import fulltext, message_blocks
from parlour.storage.search.words import words

TOKENS = 1975  # with the line before the excerpts, 2,000
HITS = 30
MAX_CHECKED = 400
MEANING_WEIGHT = 0.8
EVERYDAY_SHARE = 0.05

_WORD = re.compile(r"(\w+)(?:['\u2019]s\b)?")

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
        while await self._make_block(owner):
            pass
        scores = await self._scores(owner, query)
        ranked = in_context(scores, await self._quotable(owner, scores, may_quote))
        return await asyncio.to_thread(excerpts.lay_out, ranked, query, zone, tokens)

    async def prepare_some(self, owner: str) -> bool:
        """Does a little of the work that later searches need, and returns whether there may be more."""
        if await self._make_block(owner):
            return True
        return bool(self._meanings and await self._meanings.embed_batch(owner))

    async def _make_block(self, owner: str) -> bool:
        block = await self._database.read(message_blocks.make_next, owner)
        if block:
            await self._database.write_bulk(message_blocks.put, block)
        return block is not None

    async def _scores(self, owner: str, query: Query) -> dict[int, float]:
        matching = self._database.read(keywords.rank, owner, query)
        if not self._meanings:
            return (await matching).scores
        (by_keywords, shares), signs = await asyncio.gather(matching, self._meanings.signs(owner))
        nearest = await self._meanings.nearest(signs, _without_everyday_names(query.question, shares))
        if not nearest or not (by_keywords or nearest.fits):
            return by_keywords
        return _fused(by_keywords, nearest)

    async def _quotable(self, owner: str, scores: dict[int, float], may_quote: MayQuote) -> dict[int, Said]:
        """Of the best messages and those around them, the ones that may be quoted."""
        best = heapq.nlargest(MAX_CHECKED, scores, key=scores.__getitem__)
        quotable: dict[int, Said] = {}
        for start in range(0, len(best), HITS):
            found = await self._database.read(_recallable, owner, best[start : start + HITS])
            quotable |= {key: said for key, said in found.items() if await may_quote(said)}
            if len(quotable.keys() & best[: start + HITS]) > HITS // 2:
                break
        return quotable


def _recallable(connection: Connection, owner: str, ids: list[int]) -> dict[int, Said]:
    found = recollections.with_neighbours(connection, owner, ids)
    forgotten = about_deleted_notes(connection, owner, found)
    return {key: said for key, said in found.items() if key not in forgotten}


def _fused(by_keywords: dict[int, float], nearest: Nearest) -> dict[int, float]:
    best = max(by_keywords.values(), default=1)
    scores = {key: score / best for key, score in by_keywords.items()}
    for key in scores:
        if key < nearest.oldest_id:  # it has no vector, so its keywords stand in for one
            scores[key] *= 1 + MEANING_WEIGHT
    lowest = min(nearest.scores.values())
    spread = max(nearest.scores.values()) - lowest
    for key, score in nearest.scores.items():
        nearness = (score - lowest) / spread if spread else 1
        scores[key] = scores.get(key, 0) + MEANING_WEIGHT * nearness
    return scores


def _without_everyday_names(question: str, shares: dict[str, float]) -> str:
    """A name that is in many of the member's messages, such as their own, would make all of those seem near."""

    def kept(match: re.Match[str]) -> str:
        share = min((shares.get(term, 0) for term in fulltext.terms(words(match[1]))), default=0)
        if match[1].istitle() and share > EVERYDAY_SHARE:
            return ""
        return match[0]

    rest = _WORD.sub(kept, question)
    return rest if words(rest) else question
