"""Ranks a member's newest messages by meaning, and keeps their vectors."""

from parlour.background import Tasks, log_failure
from parlour.errors import ParlourError
from parlour.retrieval import similarity
from parlour.retrieval.embeddings import Embedder
from parlour.retrieval.ranking import NOTHING, Ranking
from parlour.retrieval.similarity import Vector
from parlour.storage import Connection, Database, conversations
from parlour.storage.memory import memory_settings, message_vectors

EMBEDDED_MESSAGES = 2000
EMBEDDED_CHARACTERS = 1000
BATCH = 16
SHORTLIST = 150


class MessageMeanings:
    """Meant for a local model only. A provider would bill every message, and be sent the member's whole history."""

    def __init__(self, embedder: Embedder, database: Database) -> None:
        self._embedder = embedder
        self._database = database
        self._tasks = Tasks()
        self._waiting: dict[str, None] = {}  # members, in the order in which they are served
        self._is_working = False

    def catch_up(self, user_id: str) -> None:
        """Embeds what is missing, in the background."""
        self._waiting[user_id] = None
        if not self._is_working:
            self._is_working = True
            self._tasks.start(self._serve_waiting())

    async def _serve_waiting(self) -> None:
        """Members take turns, so that a long history holds up nobody else's."""
        try:
            while self._waiting:
                user_id = next(iter(self._waiting))
                del self._waiting[user_id]
                settings = await self._database.read(memory_settings.get, user_id)
                if not settings.is_off and await self.embed_batch(conversations.user(user_id)):
                    self._waiting[user_id] = None
        finally:
            self._is_working = False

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

    async def rank(self, owner: str, question: str) -> Ranking:
        """If the model fails, the search goes on with keywords alone."""
        signs = await self._database.read(message_vectors.signs, owner, self._embedder.name, EMBEDDED_MESSAGES)
        if not signs:  # the model may still be downloading
            return NOTHING
        try:
            [vector] = await self._embedder.embed([question], are_queries=True)
        except ParlourError as error:
            log_failure("Recall by meaning", error)
            return NOTHING
        scores = await self._database.read(_nearest, signs, similarity.unit(vector))
        return Ranking(scores, fits=max(scores.values(), default=0) >= self._embedder.related)

    async def close(self) -> None:
        await self._tasks.cancel()


def _nearest(connection: Connection, signs: dict[int, int], vector: Vector) -> dict[int, float]:
    packed = message_vectors.fetch(connection, similarity.shortlist(vector, signs.items(), SHORTLIST))
    return {message_id: similarity.cosine(vector, stored) for message_id, stored in packed.items()}
