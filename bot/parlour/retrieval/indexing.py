"""Writes and removes documents a few passages at a time, so that turns never wait long for the writer."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from parlour.documents import Page
from parlour.documents.limits import in_process
from parlour.documents.pages import tidy
from parlour.errors import InputError
from parlour.i18n import _
from parlour.retrieval.splitting import split
from parlour.storage import Database
from parlour.storage.search import passages
from parlour.storage.search.passages import Draft

BATCH = 16
SMALL_CHARACTERS = 100_000  # more would keep the interpreter lock from the event loop for too long
MAX_NAME_CHARACTERS = 500


class Capacity(NamedTuple):
    documents: int
    passages: int


OPERATORS_CAPACITY = Capacity(10_000, 200_000)
MEMBERS_CAPACITY = Capacity(200, 20_000)


@dataclass(frozen=True, slots=True)
class Indexed:
    name: str
    pages: int
    passages: int


async def index(
    database: Database,
    library: str,
    name: str,
    pages: Sequence[Page],
    *,
    stamp: str = "",
    embed: Callable[[int], Awaitable[None]] | None = None,
) -> Indexed:
    """Searches see the old document of that name or the whole new one, and a failure keeps the old."""
    if len(name) > MAX_NAME_CHARACTERS:
        raise InputError(_("Its name is longer than {limit} characters.", limit=MAX_NAME_CHARACTERS))
    await _check_room(database, library, name, 1)
    secret = await database.write(passages.open_library, library)
    is_small = sum(len(page.text) for page in pages) <= SMALL_CHARACTERS
    count, drafts = await (asyncio.to_thread if is_small else in_process)(_draft, pages, secret)
    await _check_room(database, library, name, len(drafts))
    document_id = await database.write(passages.begin, library, name, count, len(drafts), stamp)
    try:
        for start in range(0, len(drafts), BATCH):
            await database.write_bulk(passages.append, document_id, drafts[start : start + BATCH], secret)
        if embed:
            await embed(document_id)
    except BaseException:
        await shred(database, [document_id])
        raise
    await shred(database, await database.write(passages.publish, library, name, document_id))
    return Indexed(name, count, len(drafts))


async def remove(database: Database, library: str, name: str) -> bool:
    hidden = await database.write(passages.hide, library, name)
    await shred(database, hidden)
    return bool(hidden)


async def sweep(database: Database, library: str) -> None:
    await shred(database, await database.read(passages.abandoned, library))


async def shred(database: Database, document_ids: Iterable[int]) -> None:
    for document_id in document_ids:
        while await database.write_bulk(passages.shred, document_id):
            pass


def _draft(pages: Sequence[Page], secret: bytes) -> tuple[int, list[Draft]]:
    kept = tidy(pages)
    if not kept:
        raise InputError(_("It has no text."))
    return len(kept), split(kept, secret)


async def _check_room(database: Database, library: str, name: str, wanted: int) -> None:
    capacity = OPERATORS_CAPACITY if library.startswith(("config:", "assistant:")) else MEMBERS_CAPACITY
    others = await database.read(passages.extents, [library], without=name)
    if sum(extent.documents for extent in others) >= capacity.documents:
        raise InputError(_("There is room for only {limit:,} documents.", limit=capacity.documents))
    if sum(extent.passages for extent in others) + wanted > capacity.passages:
        raise InputError(_("There is room for only {limit:,} passages of text.", limit=capacity.passages))
