"""Writes and deletes documents a few passages at a time, so that turns never wait long for the database."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from parlour.documents import Page
from parlour.documents.limits import in_process
from parlour.documents.pages import tidy
from parlour.errors import InputError
from parlour.i18n import _
from parlour.links import is_link
from parlour.retrieval.structure.splitting import split
from parlour.storage import Connection, Database
from parlour.storage.privacy.deletion import delete_documents
from parlour.storage.search import passages
from parlour.storage.search.fulltext import Sealer
from parlour.storage.search.passages import Document, Draft, Passage

BATCH = 64  # passages in one transaction
SMALL_CHARACTERS = 100_000  # more would keep the interpreter lock from the event loop for too long
MAX_NAME_CHARACTERS = 500
EVERY_PASSAGE = slice(None)
HALVES = (slice(0, None, 2), slice(1, None, 2))

Embed = Callable[[int], Awaitable[None]]
"""Embeds the passages of the document that has this id."""


class Capacity(NamedTuple):
    """How much a library may hold."""

    documents: int
    passages: int


OPERATORS_CAPACITY = Capacity(10_000, 200_000)
MEMBERS_CAPACITY = Capacity(200, 20_000)


@dataclass(frozen=True, slots=True)
class Indexed:
    """A document that can be searched."""

    name: str
    pages: int
    passages: int
    left_out: tuple[str, ...] = ()
    """What could not be read, if the file was read just now."""


class NewDocument(NamedTuple):
    """A document's text, before it is split."""

    name: str
    pages: Sequence[Page]
    origin: str = ""


class NoRoomError(InputError):
    """A library is full."""


class Room:
    """Counts what a library holds, and refuses a document that does not fit. Web pages count only by their size."""

    def __init__(self, library: str, held: Sequence[Document]) -> None:
        self._capacity = MEMBERS_CAPACITY
        if library.startswith(("config:", "assistant:")):
            self._capacity = OPERATORS_CAPACITY
        self._sizes = {document.name: document.passages for document in held}
        self._passages = sum(self._sizes.values())

    def _is_full_of_files(self) -> bool:
        most = self._capacity.documents
        return len(self._sizes) >= most and sum(not is_link(name) for name in self._sizes) >= most

    def free(self, name: str) -> None:
        self._passages -= self._sizes.pop(name, 0)

    def check(self, name: str, size: int = 1) -> None:
        if len(name) > MAX_NAME_CHARACTERS:
            raise InputError(_("Its name is longer than {limit} characters.", limit=MAX_NAME_CHARACTERS))
        if not is_link(name) and self._is_full_of_files():
            raise NoRoomError(_("There is room for only {limit:,} documents.", limit=self._capacity.documents))
        if self._passages + size > self._capacity.passages:
            raise NoRoomError(_("There is room for only {limit:,} passages of text.", limit=self._capacity.passages))

    def take(self, draft: Draft) -> None:
        self.check(draft.name, len(draft.passages))
        self._sizes[draft.name] = len(draft.passages)
        self._passages += len(draft.passages)


async def prepare(new: Sequence[NewDocument], secret: bytes) -> list[Draft]:
    """Splits documents and works out their index entries, off the event loop."""
    if sum(len(page.text) for document in new for page in document.pages) <= SMALL_CHARACTERS:
        return await asyncio.to_thread(_drafts, new, secret)
    # The entries are nearly all of the work, so two processes make half of them each.
    drafts, others = await asyncio.gather(*(in_process(_drafts, new, secret, half) for half in HALVES))
    for draft, other in zip(drafts, others, strict=True):
        draft.entries[HALVES[1]] = other.entries[HALVES[1]]
    return drafts


def _drafts(new: Sequence[NewDocument], secret: bytes, share: slice = EVERY_PASSAGE) -> list[Draft]:
    """The entries of passages outside `share` stay empty."""
    sealer = Sealer(secret)
    drafts = []
    for document in new:
        pages = tidy(document.pages)
        if not pages:
            raise InputError(_("It has no text."))
        parts = split(document.name, pages)
        entries = [""] * len(parts)
        entries[share] = [
            sealer.entry(part.path, *part.headings, part.table_header, part.text) for part in parts[share]
        ]
        drafts.append(Draft(document.name, len(pages), document.origin, parts, entries, secret))
    return drafts


async def write_hidden(database: Database, library: str, draft: Draft, embed: Embed | None = None) -> int:
    """Returns the id of a whole document that no search sees yet. A failure leaves nothing of it."""
    document_id = await database.write(passages.begin, library, draft)
    try:
        for start in range(0, len(draft.passages), BATCH):
            await database.write_bulk(passages.append, library, [(document_id, draft, slice(start, start + BATCH))])
        if embed:
            await embed(document_id)
    except BaseException:
        await delete_documents(database, [document_id])
        raise
    return document_id


async def write_many(database: Database, library: str, drafts: Sequence[Draft]) -> None:
    """Each replaces the document of its name. Small documents share a transaction."""
    small: list[Draft] = []
    for draft in drafts:
        if len(draft.passages) > BATCH:
            document_id = await write_hidden(database, library, draft)
            await delete_documents(
                database, await database.write(passages.publish, library, [document_id], [draft.name])
            )
            continue
        if sum(len(each.passages) for each in (*small, draft)) > BATCH:
            await delete_documents(database, await database.write_bulk(_write_whole, library, small))
            small = []
        small.append(draft)
    if small:
        await delete_documents(database, await database.write_bulk(_write_whole, library, small))


def _write_whole(connection: Connection, library: str, drafts: Sequence[Draft]) -> list[int]:
    ids = [passages.begin(connection, library, draft) for draft in drafts]
    passages.append(connection, library, [(key, draft, EVERY_PASSAGE) for key, draft in zip(ids, drafts, strict=True)])
    return passages.publish(connection, library, ids, [draft.name for draft in drafts])


async def upgrade(database: Database, old: Document, embed: Embed | None) -> None:
    """Splits a stored document again, in the present way. It can be searched all the while."""
    pages = pages_of(await database.read(passages.contents, old.id))
    extents = await database.read(passages.extents, [old.library])
    if pages and extents:
        [draft] = await prepare([NewDocument(old.name, pages, old.origin)], extents[0].secret)
        new_id = await write_hidden(database, old.library, draft, embed)
        await delete_documents(database, await database.write(passages.publish_upgrade, old, new_id))


def pages_of(parts: Sequence[Passage]) -> list[Page]:
    """The text that a document's passages were cut from."""
    by_page = groupby(parts, lambda passage: (passage.page, passage.inner_path))
    return [Page(number, "".join(part.text for part in group), path) for (number, path), group in by_page]


async def delete(database: Database, library: str, names: Sequence[str]) -> int:
    """Returns how many of the documents there were."""
    count = 0
    for start in range(0, len(names), BATCH):
        hidden = await database.write(passages.hide, library, names[start : start + BATCH])
        await delete_documents(database, hidden)
        count += len(hidden)
    return count


async def sweep(database: Database, library: str) -> None:
    """Deletes what a kill left unfinished."""
    await delete_documents(database, await database.read(passages.abandoned, library))
