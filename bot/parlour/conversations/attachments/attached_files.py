"""Reads and searches the documents that were attached to one conversation."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import zip_longest

from parlour.documents import read_excerpt, read_file, skim_file
from parlour.documents.excerpts import Excerpt
from parlour.documents.kinds import suffix_of
from parlour.documents.limits import room_in_memory
from parlour.errors import InputError, NotFoundError, ProviderError, RefusedError, SetupError, outline
from parlour.messages import File
from parlour.retrieval import Libraries
from parlour.retrieval.query import Query
from parlour.storage import Database, conversations, files
from parlour.storage.files import AttachedDocument
from parlour.storage.search.passages import Passage
from parlour.usage import Meter

QUICK_TOKENS = 100_000  # are indexed in a fraction of a second
SLOW_TOKENS = 1_000_000  # take many seconds and much memory to index, and a fraction of a second to skim
MAX_INDEXED_TOKENS = 4_000_000  # about what a conversation's library holds
MAX_UNINDEXED = 10  # the newest ones are skimmed, and read_attachment reaches the others
MAX_NEWLY_INDEXED = 25  # in one turn: those that waited, and one question's files and links
PASSAGES = 5

log = logging.getLogger(__name__)


class AttachedFiles:
    """Serves one turn.

    A file is indexed from its stored bytes, and only inside a turn. Deleting a conversation waits for its turns, so no
    indexing can write a file's text again after that.
    """

    def __init__(self, database: Database, libraries: Libraries, conversation_id: int, meter: Meter) -> None:
        self._database = database
        self._libraries = libraries
        self._conversation_id = conversation_id
        self._library_name = conversations.library(conversation_id)
        self._meter = meter
        self.documents: list[AttachedDocument] = []
        self.unindexed: list[AttachedDocument] = []
        self._pending: list[AttachedDocument] = []

    async def load(self, question_id: int) -> None:
        """Finds the files that are in use, and takes the others out of the index."""
        stored = await self._database.read(files.attached_documents, self._conversation_id, question_id)
        indexed = {document.name for document in await self._libraries.documents(self._library_name)}
        self.documents = [document for document in stored if document.is_in_use]
        unused = {document.name for document in stored} - {document.name for document in self.documents}
        for name in unused & indexed:
            with suppress(NotFoundError):
                await self._libraries.remove(self._library_name, name)
        self._pending = [each for each in self.documents if each.name not in indexed]
        self.unindexed = self._pending[-MAX_UNINDEXED:]

    @property
    def can_skim_all(self) -> bool:
        return len(self._pending) <= MAX_UNINDEXED

    async def update_index(self, question_id: int) -> None:
        room = MAX_INDEXED_TOKENS - sum(each.text_tokens for each in self.documents if each not in self._pending)
        left_out = []
        for document in self._pending[-MAX_NEWLY_INDEXED:]:
            if (
                _is_worth_indexing(document, question_id)
                and document.text_tokens <= room
                and await self._index(document)
            ):
                room -= document.text_tokens
            else:
                left_out.append(document)
        self.unindexed = left_out[-MAX_UNINDEXED:]

    async def search(self, query: Query, other_libraries: Sequence[str] = ()) -> list[Passage]:
        """The index and each file outside it take turns to give their best passage."""
        if query.is_empty:
            return []
        rankings = [await self._libraries.search([self._library_name, *other_libraries], query, self._meter)]
        for document in self.unindexed:
            with suppress(InputError):
                async with self._loaded(document) as file:
                    pages = await skim_file(file, query.question, PASSAGES)
                rankings.append([Passage(document.name, page.number, page.text, page.member) for page in pages])
        merged = [passage for places in zip_longest(*rankings) for passage in places if passage]
        return merged[: max(PASSAGES, len(rankings))]

    async def starts(self, documents: Sequence[AttachedDocument], sizes: Sequence[int]) -> list[str]:
        """The first tokens of each, as the model reads them."""
        starts = []
        for document, tokens in zip(documents, sizes, strict=True):
            context = await self._database.read(files.context_of, document)
            start = Excerpt.unframed(context, document.name, document.text_tokens)
            starts.append(start.shortened(tokens).framed(document.name))
        return starts

    async def excerpt(self, document: AttachedDocument, tokens: int, start: int = 0) -> Excerpt:
        async with self._loaded(document) as file:
            excerpt, _reading = await read_excerpt(file, tokens, start=start)
        return excerpt

    @asynccontextmanager
    async def _loaded(self, document: AttachedDocument) -> AsyncIterator[File]:
        async with room_in_memory(document.size):
            yield File(document.name, document.media_type, await self._database.read(files.read, document.id))

    async def _index(self, document: AttachedDocument) -> bool:
        sender = conversations.user(document.author)
        try:
            async with self._loaded(document) as file:
                reading = await read_file(file)
            await self._libraries.add_pages(
                self._library_name, document.name, reading.pages, self._meter, origin=sender
            )
        except (InputError, ProviderError, RefusedError, SetupError) as error:
            log.warning("File %d could not be indexed, so it is skimmed: %s", document.id, outline(error))
            return False
        return True


def _is_worth_indexing(document: AttachedDocument, question_id: int) -> bool:
    """A large file waits for a second question, which may never come. Skimming a PDF means parsing it each time."""
    if document.question_id == question_id:
        return document.text_tokens <= QUICK_TOKENS
    return document.text_tokens <= SLOW_TOKENS or suffix_of(document.name) == ".pdf"
