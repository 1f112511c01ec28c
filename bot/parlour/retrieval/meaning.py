"""Ranks passages by meaning, and keeps their vectors."""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence

from parlour.background import Tasks
from parlour.retrieval import similarity
from parlour.retrieval.embeddings import Embedder
from parlour.retrieval.query import Query
from parlour.retrieval.ranking import NOTHING, Ranking
from parlour.retrieval.similarity import Vector
from parlour.storage import Connection, Database
from parlour.storage.search import passages, vectors
from parlour.storage.search.passages import Extent, Passage
from parlour.usage import Meter, unmetered

BATCH = 32
CALLS_AT_ONCE = 8  # to a provider
SHORTLIST = 200
CACHED_PASSAGES = 250_000
EARLIER_WEIGHT = 0.5


class MeaningRanker:
    """Searches by embeddings. It keeps the vectors' signs in memory for the libraries that it last searched."""

    def __init__(self, embedder: Embedder, database: Database) -> None:
        self._embedder = embedder
        self._database = database
        self._signs: dict[str, tuple[Extent, dict[int, int]]] = {}  # by library, the least recently used first
        self._tasks = Tasks()
        self._filling: Counter[str] = Counter()  # by library, how many calls of `fill` are running

    async def fill(self, library: str, meter: Meter, document_id: int | None = None, most: int | None = None) -> None:
        """Embeds passages that have no vector from the current model."""
        self._filling[library] += 1
        try:
            await self._fill(library, meter, document_id, most)
        finally:
            self._filling -= Counter([library])

    async def _fill(self, library: str, meter: Meter, document_id: int | None, most: int | None) -> None:
        missing = (await self._database.read(vectors.missing, library, self._embedder.name, document_id))[:most]
        batches = deque(missing[start : start + BATCH] for start in range(0, len(missing), BATCH))

        async def work() -> None:
            try:
                while batches:
                    await self._embed(library, batches.popleft(), meter)
            finally:
                batches.clear()  # after a failure, no further call begins

        workers = 1 if self._embedder.is_local else CALLS_AT_ONCE
        # Calls that have begun are paid for, so they may finish before an error is raised.
        for error in await asyncio.gather(*(work() for _worker in range(workers)), return_exceptions=True):
            if error:
                raise error

    async def _embed(self, library: str, passage_ids: list[int], meter: Meter) -> None:
        if found := await self._database.read(passages.fetch_any, passage_ids):
            made = await self._embedder.embed([_described(passage) for passage in found.values()], meter)
            rows = await asyncio.to_thread(_rows, list(found), made)
            await self._database.write_bulk(vectors.put, self._embedder.name, rows)
            self._signs.pop(library, None)

    async def fill_new(self, library: str, meter: Meter, document_id: int | None = None) -> None:
        """A local model is slow, so whoever adds a document waits for one batch only. `catch_up` does the rest."""
        await self.fill(library, meter, document_id, most=BATCH if self._embedder.is_local else None)

    def catch_up(self, library: str) -> None:
        """With a local model, which costs nothing, embeds what is missing in the background."""
        if self._embedder.is_local:
            self._tasks.start(self._fill_unless_busy(library, unmetered))

    async def _fill_unless_busy(self, library: str, meter: Meter, most: int | None = None) -> None:
        if library not in self._filling:
            await self.fill(library, meter, most=most)

    async def close(self) -> None:
        await self._tasks.cancel()

    async def rank(self, extents: Sequence[Extent], query: Query, meter: Meter) -> Ranking:
        """A search also helps a library whose vectors are missing, as they are after a change of model."""
        signs = []
        for extent in extents:
            if len(await self._signs_of(extent)) < extent.passages:
                self.catch_up(extent.name)
                if not self._embedder.is_local:
                    await self._fill_unless_busy(extent.name, meter, most=BATCH)
            signs.append(await self._signs_of(extent))
        if not any(signs):  # the model may still be downloading
            return NOTHING
        scores = await self._database.read(_nearest, signs, await self._vector_of(query, meter))
        return Ranking(scores, fits=max(scores.values(), default=0) >= self._embedder.related)

    async def _vector_of(self, query: Query, meter: Meter) -> Vector:
        """The question's vector, drawn a little towards that of the exchange before it."""
        texts = [query.question]
        if query.is_follow_up:
            texts.append(f"{query.earlier_question}\n{query.earlier_answer}")
        vector, *earlier = map(similarity.unit, await self._embedder.embed(texts, meter, are_queries=True))
        for other in earlier:
            vector = [own + EARLIER_WEIGHT * value for own, value in zip(vector, other, strict=True)]
        return similarity.unit(vector)

    async def _signs_of(self, extent: Extent) -> dict[int, int]:
        seen, signs = self._signs.pop(extent.name, (None, {}))
        if seen != extent:
            signs = await self._database.read(vectors.signs, extent.name, self._embedder.name)
        # Each library counts as at least one batch, so that many empty ones cannot pile up.
        while self._signs and sum(len(kept) + BATCH for _, kept in self._signs.values()) + len(signs) > CACHED_PASSAGES:
            del self._signs[next(iter(self._signs))]
        self._signs[extent.name] = extent, signs
        return signs


def _described(passage: Passage) -> str:
    return " › ".join([passage.path, *passage.headings]) + f"\n{passage.excerpt}"


def _rows(ids: list[int], made: Sequence[Vector]) -> list[vectors.Row]:
    return [(key, similarity.signs(vector), similarity.pack(vector)) for key, vector in zip(ids, made, strict=True)]


def _nearest(connection: Connection, libraries: list[dict[int, int]], vector: Vector) -> dict[int, float]:
    candidates = (entry for signs in libraries for entry in signs.items())
    packed = vectors.fetch(connection, similarity.shortlist(vector, candidates, SHORTLIST))
    return {key: similarity.cosine(vector, stored) for key, stored in packed.items()}
