"""Adds, deletes and searches documents.

A library is one collection of documents, under a name such as "config:<agent>". A search never reaches a library
that it does not name.
"""

import asyncio
import heapq
import logging
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from parlour.documents import Page, read_file
from parlour.errors import NotFoundError, ProviderError, RefusedError, SetupError, outline
from parlour.i18n import _
from parlour.messages import File
from parlour.retrieval import folders, indexing
from parlour.retrieval.citing import Address
from parlour.retrieval.embeddings import Embedder
from parlour.retrieval.indexing import Indexed, NewDocument
from parlour.retrieval.keywords import KeywordRanker
from parlour.retrieval.meaning import MeaningRanker
from parlour.retrieval.query import Query
from parlour.retrieval.ranking import NOTHING, Ranking, fuse
from parlour.retrieval.search_tool import search_tool
from parlour.storage import Connection, Database
from parlour.storage.db.sql import storable
from parlour.storage.helpdesk import saved_posts
from parlour.storage.privacy.deletion import delete_documents
from parlour.storage.search import passages
from parlour.storage.search.passages import Document, Extent, Passage
from parlour.tools import Tool
from parlour.usage import Meter, unmetered

if TYPE_CHECKING:
    from parlour.config import Config
    from parlour.providers import Providers

RESULTS = 5
EMBEDDING_SECONDS = 10
EMBEDDING_ERRORS = (ProviderError, RefusedError, SetupError)

log = logging.getLogger(__name__)


class Libraries:
    """The way to every library in the database."""

    def __init__(self, config: "Config", database: Database, providers: "Providers") -> None:
        self._database = database
        self._keywords = KeywordRanker()
        self._meaning: MeaningRanker | None = None
        self.embedder: Embedder | None = None
        if config.file.embeddings:
            self.embedder = Embedder(config.file.embeddings, config.folder, providers)
            self._meaning = MeaningRanker(self.embedder, database)

    async def close(self) -> None:
        if self._meaning:
            await self._meaning.close()

    async def sync_folder(
        self,
        library: str,
        folder: Path,
        meter: Meter = unmetered,
        progress: folders.Progress | None = None,
        *,
        exclude: Sequence[str] = (),
        question_waits: bool = False,
    ) -> folders.FolderReport:
        """Indexes new and changed files, and forgets removed ones. `progress` gets the counts (done, in all).

        With `question_waits`, a local model embeds most of the passages afterwards, in the background.
        """
        await indexing.sweep(self._database, library)
        found = await asyncio.to_thread(folders.scan, folder, exclude)
        report = await folders.sync(self._database, library, found, progress)
        try:
            if self._meaning and question_waits:
                await self._meaning.fill_new(library, meter)
                self._meaning.catch_up(library)
            elif self._meaning:
                await self._meaning.fill(library, meter)
        except EMBEDDING_ERRORS as error:
            report.embeddings_failure = str(error)
        return report

    async def add(self, library: str, file: File, meter: Meter = unmetered) -> Indexed:
        reading = await read_file(file)
        indexed = await self.add_pages(library, file.name, reading.pages, meter)
        return replace(indexed, left_out=tuple(reading.left_out))

    async def add_pages(
        self, library: str, name: str, pages: Sequence[Page], meter: Meter = unmetered, *, origin: str = ""
    ) -> Indexed:
        """Replaces any document of that name. Searches see the old one until the new one is whole.

        `origin` says where the document came from. When a member deletes their data, those with their name go too.
        """
        name = storable(name)
        await indexing.sweep(self._database, library)
        held = await self._database.read(passages.listing, library)
        namesakes = [document.name for document in held if _is_same_name(library, document.name, name)]
        room = indexing.Room(library, [document for document in held if document.name not in namesakes])
        room.check(name)
        secret = await self._database.write(passages.open_library, library)
        [draft] = await indexing.prepare([NewDocument(name, pages, origin)], secret)
        room.take(draft)
        try:
            document_id = await indexing.write_hidden(self._database, library, draft, self._embedding(library, meter))
        except ProviderError as error:
            raise ProviderError(_("The embeddings model failed. {cause}", cause=error), error.fault) from None
        replaced = await self._database.write(passages.publish, library, [document_id], [name, *namesakes])
        await delete_documents(self._database, replaced)
        if self._meaning:
            self._meaning.catch_up(library)
        return Indexed(name, draft.pages, len(draft.passages))

    async def outdated(self) -> list[Document]:
        """The documents, of all libraries, that an earlier release split."""
        return await self._database.read(passages.outdated)

    async def upgrade(self, document: Document, meter: Meter = unmetered) -> None:
        await indexing.upgrade(self._database, document, self._embedding(document.library, meter))

    async def remove(self, library: str, name: str) -> None:
        if not await indexing.delete(self._database, library, [storable(name)]):
            raise NotFoundError(_("There is no document of that name."))

    async def documents(self, library: str) -> list[Indexed]:
        listing = await self._database.read(passages.listing, library)
        return [Indexed(document.name, document.pages, document.passages) for document in listing]

    async def texts(self, library: str) -> dict[str, list[Page]]:
        """What `add_pages` needs to make the library again."""
        texts = {}
        for document in await self._database.read(passages.listing, library):
            if pages := indexing.pages_of(await self._database.read(passages.contents, document.id)):
                texts[document.name] = pages
        return texts

    async def search(self, libraries: Sequence[str], query: str | Query, meter: Meter = unmetered) -> list[Passage]:
        """The best passages of these libraries, the best first. A query that nothing fits gets none."""
        if isinstance(query, str):
            query = Query(query)
        if query.is_empty:
            return []
        extents = await self._database.read(passages.extents, libraries)
        if not extents:
            return []
        best = await self._best(extents, query, meter)
        if len(best) < RESULTS:  # a document may have been replaced between two steps of the search
            current = await self._database.read(passages.extents, libraries)
            if current and current != extents:
                return await self._best(current, query, meter)
        return best

    async def _best(self, extents: Sequence[Extent], query: Query, meter: Meter) -> list[Passage]:
        by_keywords = self._database.read(self._keywords.rank, extents, query)
        scores = fuse(await asyncio.gather(by_keywords, self._by_meaning(extents, query, meter)))
        best = heapq.nlargest(RESULTS, scores, key=scores.__getitem__)
        return await self._database.read(_results, [extent.name for extent in extents], best)

    def tool(
        self, libraries: Sequence[str], meter: Meter = unmetered, addresses: Mapping[str, Address] | None = None
    ) -> Tool:
        """`addresses` gives, by library, the address under which its files are published."""
        return search_tool(partial(self.search, libraries, meter=meter), addresses)

    def _embedding(self, library: str, meter: Meter) -> indexing.Embed | None:
        if not self._meaning:
            return None
        return partial(self._meaning.fill_new, library, meter)

    async def _by_meaning(self, extents: Sequence[Extent], query: Query, meter: Meter) -> Ranking:
        if not self._meaning:
            return NOTHING
        try:
            async with asyncio.timeout(EMBEDDING_SECONDS):
                return await self._meaning.rank(extents, query, meter)
        except (*EMBEDDING_ERRORS, TimeoutError) as error:
            log.warning("Embedding failed, so a search used keywords alone: %s", outline(error))
            return NOTHING


def _results(connection: Connection, libraries: Sequence[str], ids: Sequence[int]) -> list[Passage]:
    found = passages.fetch(connection, libraries, ids)
    return list(dict.fromkeys(saved_posts.completed(connection, found[key]) for key in ids if key in found))


def _is_same_name(library: str, one: str, other: str) -> bool:
    """To an admin, Handbook.md is a new version of handbook.md. Programs and folders tell the two apart."""
    if library.startswith("guild:"):
        return unicodedata.normalize("NFC", one.casefold()) == unicodedata.normalize("NFC", other.casefold())
    return one == other
