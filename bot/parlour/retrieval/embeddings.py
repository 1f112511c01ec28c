"""Ranks passages by meaning.

Only each vector's signs are kept in memory, a thirty-second of its size. They pick a shortlist, whose full vectors
are then read and compared.
"""

import asyncio
import heapq
import math
import operator
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING

from parlour.config.schema import Embeddings
from parlour.messages import estimate_tokens
from parlour.storage import Connection, Database
from parlour.storage.search import vectors
from parlour.storage.search.passages import Extent
from parlour.usage import Meter, Usage

if TYPE_CHECKING:
    from parlour.providers import Providers

BATCH = 32
SHORTLIST = 100
RESULTS = 30
CACHED_PASSAGES = 250_000

Vector = Sequence[float]


class Embedder:
    def __init__(self, settings: Embeddings, database: Database, providers: "Providers") -> None:
        self._settings, self._database, self._providers = settings, database, providers
        self._model = f"{settings.provider}/{settings.model}"
        self._signs: dict[str, tuple[Extent, dict[int, int]]] = {}  # by library, the least recently used first

    async def fill(self, library: str, meter: Meter, document_id: int | None = None, most: int | None = None) -> None:
        """Embeds passages that have no vector from the current model."""
        missing = (await self._database.read(vectors.missing, library, self._model, document_id))[:most]
        for start in range(0, len(missing), BATCH):
            if texts := await self._database.read(vectors.texts, missing[start : start + BATCH]):
                made = await self._embed(list(texts.values()), meter)
                rows = await asyncio.to_thread(_rows, list(texts), made)
                await self._database.write_bulk(vectors.put, self._model, rows)
                self._signs.pop(library, None)

    async def rank(self, extents: Sequence[Extent], query: str, meter: Meter) -> list[int]:
        """Passage ids, the best first. After a change of model, each search also embeds one batch anew."""
        [vector] = await self._embed([query], meter)
        signs = []
        for extent in extents:
            if len(await self._signs_of(extent)) < extent.passages:
                await self.fill(extent.name, meter, most=BATCH)
            signs.append(await self._signs_of(extent))
        return await self._database.read(_nearest, signs, vector)

    async def _embed(self, texts: list[str], meter: Meter) -> Sequence[Vector]:
        provider, model = self._settings.provider, self._settings.model
        texts = [text.strip() or "." for text in texts]  # providers refuse an empty input
        # Twice the usual estimate, since code and some scripts take that much and a budget must never be overshot.
        async with meter(provider, model, Usage(input=2 * sum(map(estimate_tokens, texts)))) as charge:
            made, charge.used = await self._providers.embed(provider, model, texts)
        return made

    async def _signs_of(self, extent: Extent) -> dict[int, int]:
        seen, signs = self._signs.pop(extent.name, (None, {}))
        if seen != extent:
            signs = await self._database.read(vectors.signs, extent.name, self._model)
        while self._signs and sum(len(kept) + BATCH for _, kept in self._signs.values()) + len(signs) > CACHED_PASSAGES:
            del self._signs[next(iter(self._signs))]
        self._signs[extent.name] = extent, signs
        return signs


def _rows(ids: list[int], made: Sequence[Vector]) -> list[vectors.Row]:
    return [(key, _signs(vector), _pack(vector)) for key, vector in zip(ids, made, strict=True)]


def _signs(vector: Vector) -> bytes:
    return int("".join(["1" if value > 0 else "0" for value in vector]), 2).to_bytes(len(vector) // 8 + 1)


def _pack(vector: Vector) -> bytes:
    """At length one, in half precision."""
    length = math.hypot(*vector) or 1
    return struct.pack(f"<{len(vector)}e", *[value / length for value in vector])


def _nearest(connection: Connection, libraries: list[dict[int, int]], vector: Vector) -> list[int]:
    wanted = int.from_bytes(_signs(vector))
    distances = (((wanted ^ bits).bit_count(), key) for signs in libraries for key, bits in signs.items())
    packed = vectors.fetch(connection, [key for _distance, key in heapq.nsmallest(SHORTLIST, distances)])

    def similarity(key: int) -> float:
        return float(sum(map(operator.mul, vector, struct.unpack(f"<{len(packed[key]) // 2}e", packed[key]))))

    return heapq.nlargest(RESULTS, packed, key=similarity)
