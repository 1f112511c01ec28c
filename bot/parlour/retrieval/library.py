"""Collections of documents, each under a key such as "config:<agent>". One never reaches another."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from parlour.documents import Page, read_document
from parlour.errors import NotFoundError, ProviderError, RefusedError, SetupError, ToolError, outline
from parlour.i18n import _
from parlour.messages import File, Json, ToolSpec
from parlour.retrieval import folders, indexing
from parlour.retrieval.embeddings import Embedder
from parlour.retrieval.indexing import Indexed
from parlour.retrieval.keywords import Ranker
from parlour.storage import Database
from parlour.storage.db.sql import storable
from parlour.storage.search import passages
from parlour.storage.search.passages import Extent, Passage
from parlour.tools import Tool, ToolContext
from parlour.usage import Meter, unmetered

if TYPE_CHECKING:
    from parlour.config import Config
    from parlour.providers import Providers

RESULTS = 5
MAX_QUERY_CHARACTERS = 1000
EMBEDDING_SECONDS = 10
FUSION_OFFSET = 60  # the usual constant of reciprocal rank fusion

SEARCH_DOCUMENTS = ToolSpec(
    "search_documents",
    "Search the documents that you have been given, and get the five best passages. Use the words and the language "
    "that the documents are likely to use. If the passages do not answer the question, try other words.",
    {
        "type": "object",
        "properties": {"query": {"type": "string", "description": "A question, or a few keywords."}},
        "required": ["query"],
        "additionalProperties": False,
    },
)

log = logging.getLogger(__name__)


class Library:
    def __init__(self, config: "Config", database: Database, providers: "Providers") -> None:
        self._database = database
        self._ranker = Ranker()
        settings = config.file.embeddings
        self._embedder = Embedder(settings, database, providers) if settings else None

    async def sync_folder(
        self, library: str, folder: Path, meter: Meter = unmetered, progress: folders.Progress | None = None
    ) -> folders.Report:
        """Indexes new and changed files and forgets removed ones. `progress` hears (done, to do) after each."""
        await indexing.sweep(self._database, library)
        report = await folders.sync(self._database, library, folder, progress)
        try:
            if self._embedder:
                await self._embedder.fill(library, meter)
        except (ProviderError, RefusedError, SetupError) as error:
            report.embeddings_failure = str(error)
        return report

    async def add(self, library: str, file: File, meter: Meter = unmetered) -> Indexed:
        return await self.add_pages(library, file.name, await read_document(file), meter)

    async def add_pages(
        self, library: str, name: str, pages: Sequence[Page], meter: Meter = unmetered, *, stamp: str = ""
    ) -> Indexed:
        """Replaces any document of that name. On an error, the library stays as it was."""
        await indexing.sweep(self._database, library)
        embed = partial(self._embedder.fill, library, meter) if self._embedder else None
        try:
            return await indexing.index(self._database, library, storable(name), pages, stamp=stamp, embed=embed)
        except ProviderError as error:
            raise ProviderError(_("The embeddings model failed. {cause}", cause=error), error.fault) from None

    async def remove(self, library: str, name: str) -> None:
        if not await indexing.remove(self._database, library, storable(name)):
            raise NotFoundError(_("There is no document of that name."))

    async def documents(self, library: str) -> list[Indexed]:
        listing = await self._database.read(passages.listing, library)
        return [Indexed(document.name, document.pages, document.passages) for document in listing]

    async def texts(self, library: str) -> dict[str, list[Page]]:
        """What `add_pages` needs to make the library again."""
        texts: dict[str, list[Page]] = {}
        contents = await self._database.read(passages.contents, library)
        for (name, number), parts in groupby(contents, lambda passage: (passage.file, passage.page)):
            texts.setdefault(name, []).append(Page(number, "".join(part.text for part in parts)))
        return texts

    async def search(self, libraries: Sequence[str], query: str, meter: Meter = unmetered) -> list[Passage]:
        """The best passages of these libraries, the best first."""
        query = storable(query[:MAX_QUERY_CHARACTERS]).strip()
        extents = await self._database.read(passages.extents, libraries)
        if not extents or not query:
            return []
        by_keyword = self._database.read(self._ranker.rank, extents, query)
        best = _fuse(await asyncio.gather(by_keyword, self._by_meaning(extents, query, meter)))
        found = await self._database.read(passages.fetch, libraries, best)
        return [found[key] for key in best if key in found]

    def tool(self, libraries: Sequence[str], meter: Meter = unmetered) -> Tool:
        async def invoke(arguments: Json, ctx: ToolContext) -> str:
            if not isinstance(query := arguments.get("query"), str):
                raise ToolError('Give "query", as a string.')
            found = await self.search(libraries, query, meter)
            for passage in found:
                ctx.cite(passage.source)
            return "\n\n".join(f"[{passage.source}]\n{passage.text.strip()}" for passage in found) or "Nothing matches."

        return Tool(SEARCH_DOCUMENTS, invoke, repeatable=True)

    async def _by_meaning(self, extents: Sequence[Extent], query: str, meter: Meter) -> list[int]:
        try:
            async with asyncio.timeout(EMBEDDING_SECONDS):
                return await self._embedder.rank(extents, query, meter) if self._embedder else []
        except (ProviderError, RefusedError, SetupError, TimeoutError) as error:
            log.warning("Embedding failed, so a search used keywords alone: %s", outline(error))
            return []


def _fuse(rankings: Sequence[list[int]]) -> list[int]:
    scores: dict[int, float] = {}
    for ranking in rankings:
        for place, key in enumerate(ranking):
            scores[key] = scores.get(key, 0) + 1 / (FUSION_OFFSET + place)
    return sorted(scores, key=scores.__getitem__, reverse=True)[:RESULTS]
