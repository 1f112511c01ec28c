"""Ranks a member's newest messages by meaning, and keeps their vectors."""

from typing import NamedTuple

from parlour.background import log_failure
from parlour.errors import ParlourError
from parlour.retrieval import similarity
from parlour.retrieval.embeddings import Embedder
from parlour.retrieval.similarity import Vector
from parlour.storage import Connection, Database
from parlour.storage.memory import message_vectors

EMBEDDED_MESSAGES = 2000
EMBEDDED_CHARACTERS = 1000
BATCH = 16
SHORTLIST = 60


class Nearest(NamedTuple):
    """The messages that are nearest in meaning to a question."""

    scores: dict[int, float]
    fits: bool
    """Whether any of them is about the same thing."""
    oldest_id: int
    """Of the messages that were compared."""


class MessageMeanings:
    """Meant for a local model only. A provider would bill every message, and be sent the member's whole history."""

    def __init__(self, embedder: Embedder, database: Database) -> None:
        self._embedder = embedder
        self._database = database

    async def embed_batch(self, owner: str) -> bool:
        """Embeds a few messages that have no vector, and returns whether more are left."""
        model = self._embedder.name
        missing = await self._database.read(message_vectors.missing, owner, model, EMBEDDED_MESSAGES)
        if not missing:
            return False
        texts = await self._database.read(message_vectors.texts, missing[:BATCH])
        made = await self._embedder.embed([text[:EMBEDDED_CHARACTERS] for text in texts.values()])
        rows = [(key, similarity.signs(each), similarity.pack(each)) for key, each in zip(texts, made, strict=True)]
        await self._database.write_bulk(message_vectors.put, owner, model, rows)
        return len(missing) > BATCH

    async def signs(self, owner: str) -> dict[int, int]:
        """By message id, the signs of its vector."""
        return await self._database.read(message_vectors.signs, owner, self._embedder.name, EMBEDDED_MESSAGES)

    async def nearest(self, signs: dict[int, int], question: str) -> Nearest | None:
        """None if nothing is embedded or the model fails. The search then goes on with keywords alone."""
        if not signs:  # the model may still be downloading
            return None
        try:
            [vector] = await self._embedder.embed([question], are_queries=True)
        except ParlourError as error:
            log_failure("Recall by meaning", error)
            return None
        scores = await self._database.read(_nearest, signs, similarity.unit(vector))
        if not scores:
            return None
        return Nearest(scores, fits=max(scores.values()) >= self._embedder.related, oldest_id=min(signs))


def _nearest(connection: Connection, signs: dict[int, int], vector: Vector) -> dict[int, float]:
    packed = message_vectors.fetch(connection, similarity.shortlist(vector, signs.items(), SHORTLIST))
    return {message_id: similarity.cosine(vector, stored) for message_id, stored in packed.items()}
