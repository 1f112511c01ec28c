"""Turns text into vectors, with a provider's model or a local one."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from parlour.config.schema import Embeddings
from parlour.messages import estimate_tokens
from parlour.retrieval.local.model import DEFAULT_MODEL, local_model
from parlour.retrieval.similarity import Vector
from parlour.storage.db.sql import storable
from parlour.usage import Meter, Usage, flat_rate, unmetered

if TYPE_CHECKING:
    from parlour.providers import Providers

SMALL_BYTES = 20_000
RELATED = 0.25
"""Texts that are less similar than this have nothing to do with each other, for most models."""
RELATED_BY_MODEL = {"granite": 0.77}
"""This family gives a high similarity to any two texts."""


class Embedder:
    """The embedding model that the config names. Nothing is loaded until it is first used."""

    def __init__(self, settings: Embeddings, folder: Path, providers: "Providers") -> None:
        self._provider = settings.provider
        self._model = settings.model or DEFAULT_MODEL
        self._folder = folder
        self._providers = providers
        self.name = f"{self._provider}/{self._model}"
        """Store it with each vector, since vectors of different models cannot be compared."""
        self.is_local = self._provider == "local" and "gguf" not in self._model.lower()  # GGUF is for llama.cpp
        """Whether it runs on this machine's CPU, where it is free but slow."""
        self.related = next((level for part, level in RELATED_BY_MODEL.items() if part in self.name.lower()), RELATED)
        """The least similarity at which two texts are about the same thing."""

    async def embed(
        self, texts: Sequence[str], meter: Meter = unmetered, *, are_queries: bool = False
    ) -> Sequence[Vector]:
        """One vector for each text. Raises ProviderError, RefusedError or SetupError."""
        texts = [storable(text).strip() or "." for text in texts]  # providers refuse an empty input
        if self.is_local:
            return await local_model(self._source()).embed(texts, are_queries=are_queries)
        async with flat_rate(meter, self._provider, self._model, Usage(input=_most_tokens(texts))) as charge:
            vectors, charge.used = await self._providers.embed(self._provider, self._model, texts)
        return vectors

    def _source(self) -> str:
        path = self._folder / Path(self._model).expanduser()
        if path.is_dir():
            return str(path.resolve())
        return self._model


def _most_tokens(texts: Sequence[str]) -> int:
    """Dense text can take a token for each byte. A large batch averages out, and twice the estimate covers it."""
    size = sum(len(text.encode()) for text in texts)
    return max(min(size, SMALL_BYTES), 2 * sum(map(estimate_tokens, texts)))
