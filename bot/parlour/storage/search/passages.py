"""Libraries, their documents, and the passages that those are cut into."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, select

from parlour.i18n import _
from parlour.storage.db.sql import upsert
from parlour.storage.search import fulltext
from parlour.storage.search.tables import documents, filed_passages, libraries, passages

LAYOUT = 2
"""The number of the present way of splitting. A document with another number is split again."""
ABANDONED_SECONDS = 3600
ANCHOR = re.compile(r" \{#([^\s{}]+)\}(?=[ \t]*$)", re.MULTILINE)
"""How a heading names its anchor in Markdown: `## Fees {#fees}`."""

visible = documents.c.hidden_at.is_(None)
_PASSAGES = select(passages, documents.c.name, documents.c.library).select_from(filed_passages)
_DOCUMENTS = select(*documents.c["id", "library", "name", "pages", "passages", "stamp", "layout"]).where(visible)


@dataclass(frozen=True, slots=True)
class Document:
    """A stored document, without its text."""

    id: int
    library: str
    name: str
    pages: int
    passages: int
    origin: str
    """Where it came from: one version of a file in a folder, or the member who sent it."""
    layout: int | None


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of a document, with the place that it has there."""

    file: str
    page: int | None
    text: str
    inner_path: str = ""
    """The file inside an archive that it is from."""
    headings: tuple[str, ...] = ()
    anchor: str = ""
    table_header: str = ""
    """The column names, if it starts in the middle of a table."""
    library: str = ""

    @property
    def path(self) -> str:
        return "/".join(filter(None, (self.file, self.inner_path)))

    @property
    def location(self) -> str:
        """Its file, and its page if the file has pages."""
        if self.page is None:
            return self.path
        return _("{file}, page {page}", file=self.path, page=self.page)

    @property
    def source(self) -> str:
        """Its location and its nearest heading."""
        return " › ".join([self.location, *self.headings[-1:]])

    @property
    def place(self) -> str:
        """Its location and all of its headings."""
        return " › ".join([self.location, *self.headings])

    @property
    def excerpt(self) -> str:
        """Its text, with the column names that its rows need."""
        return ANCHOR.sub("", self.table_header + self.text.lstrip("\n")).rstrip()


class Draft(NamedTuple):
    """A document that is ready to be stored."""

    name: str
    pages: int
    origin: str
    passages: list[Passage]
    entries: list[str]
    """What the index will hold for each passage."""
    secret: bytes


class Extent(NamedTuple):
    """The size of a library."""

    name: str
    secret: bytes
    documents: int
    passages: int
    newest: int


def open_library(connection: Connection, library: str) -> bytes:
    """Returns its secret. A library that is missing is created."""
    row = {"name": library, "secret": fulltext.new_secret(), "has_removals": False}
    connection.execute(upsert(connection, libraries), row)
    return bytes(connection.execute(select(libraries.c.secret).where(libraries.c.name == library)).scalar_one())


def extents(connection: Connection, names: Sequence[str]) -> list[Extent]:
    """The size of each library that has documents."""
    sizes = func.count(), func.sum(documents.c.passages), func.max(documents.c.id)
    query = select(libraries.c.name, libraries.c.secret, *sizes).join_from(libraries, documents)
    query = query.where(libraries.c.name.in_(names), visible).group_by(libraries.c.name)
    return [Extent(*row) for row in connection.execute(query)]


def listing(connection: Connection, library: str) -> list[Document]:
    query = _DOCUMENTS.where(documents.c.library == library).order_by(documents.c.name)
    return [Document(*row) for row in connection.execute(query)]


def outdated(connection: Connection) -> list[Document]:
    """The documents of all libraries that were split in an earlier way."""
    query = _DOCUMENTS.where(documents.c.layout.is_distinct_from(LAYOUT)).order_by(documents.c.id.desc())
    return [Document(*row) for row in connection.execute(query)]


def contents(connection: Connection, document_id: int) -> list[Passage]:
    rows = connection.execute(_PASSAGES.where(documents.c.id == document_id, visible).order_by(passages.c.id))
    return [_passage(row) for row in rows]


def fetch(connection: Connection, names: Sequence[str], ids: Sequence[int]) -> dict[int, Passage]:
    """Those of the passages that are visible in these libraries."""
    # With the libraries as a condition, a planner may walk all of their passages in search of these few.
    rows = connection.execute(_PASSAGES.where(passages.c.id.in_(ids), visible))
    return {row.id: _passage(row) for row in rows if row.library in names}


def fetch_any(connection: Connection, ids: Sequence[int]) -> dict[int, Passage]:
    """Also those of documents that are still being written."""
    return {row.id: _passage(row) for row in connection.execute(_PASSAGES.where(passages.c.id.in_(ids)))}


def _passage(row: Row[Any]) -> Passage:
    headings = tuple((row.headings or "").splitlines())
    place = (row.inner_path or "", headings, row.anchor or "", row.table_header or "")
    return Passage(row.name, row.page, row.text, *place, row.library)


def begin(connection: Connection, library: str, draft: Draft) -> int:
    """Returns the id of a new, empty document, which stays hidden until `publish`."""
    row = {"library": library, "name": draft.name, "pages": draft.pages, "passages": len(draft.passages)}
    row |= {"stamp": draft.origin, "layout": LAYOUT, "hidden_at": time.time()}
    return int(connection.execute(_NEW_DOCUMENT, row).scalar_one())


def append(connection: Connection, library: str, parts: Sequence[tuple[int, Draft, slice]]) -> None:
    """Stores some of the passages of each draft, under the id that `begin` gave it."""
    rows = [_row(document_id, passage) for document_id, draft, part in parts for passage in draft.passages[part]]
    ids = connection.scalars(_NEW_PASSAGES, rows).all()
    secret = connection.scalar(select(libraries.c.secret).where(libraries.c.name == library))
    if all(draft.secret == secret for _id, draft, _part in parts):
        entries = [entry for _id, draft, part in parts for entry in draft.entries[part]]
        fulltext.add(connection, zip(ids, entries, strict=True))
    else:  # the library was deleted and made again after the drafts were made
        fulltext.rebuild(connection, passages.c.id.in_(ids))


_NEW_DOCUMENT = documents.insert().returning(documents.c.id)
_NEW_PASSAGES = passages.insert().returning(passages.c.id, sort_by_parameter_order=True)


def _row(document_id: int, passage: Passage) -> dict[str, Any]:
    return {
        "document_id": document_id,
        "page": passage.page,
        "text": passage.text,
        "inner_path": passage.inner_path,
        "headings": "\n".join(passage.headings),
        "anchor": passage.anchor,
        "table_header": passage.table_header,
    }


def publish(connection: Connection, library: str, document_ids: Sequence[int], replaces: Sequence[str]) -> list[int]:
    """Shows documents in place of those with the names in `replaces`. Returns the documents to delete."""
    replaced = hide(connection, library, replaces)
    connection.execute(documents.update().where(documents.c.id.in_(document_ids)).values(hidden_at=None))
    return replaced


def publish_upgrade(connection: Connection, old: Document, new_id: int) -> list[int]:
    """Like `publish`, unless the old document was deleted meanwhile. Then the new one must go too."""
    _lock(connection, old.library)
    left = select(func.count()).select_from(filed_passages).where(documents.c.id == old.id, visible)
    if connection.scalar(left) != old.passages:
        return [new_id]
    return publish(connection, old.library, [new_id], [old.name])


def hide(connection: Connection, library: str, names: Sequence[str]) -> list[int]:
    """Returns the documents to delete."""
    _lock(connection, library)
    named = documents.update().where(documents.c.library == library, documents.c.name.in_(names), visible)
    return list(connection.scalars(named.values(hidden_at=time.time()).returning(documents.c.id)))


def _lock(connection: Connection, library: str) -> None:
    """Makes processes that share a PostgreSQL take turns."""
    connection.execute(libraries.update().where(libraries.c.name == library).values(secret=libraries.c.secret))


def abandoned(connection: Connection, library: str) -> list[int]:
    """Documents that a kill left half written or half deleted."""
    old = documents.c.hidden_at < time.time() - ABANDONED_SECONDS
    return list(connection.scalars(select(documents.c.id).where(documents.c.library == library, old)))


def clear(connection: Connection, names: Sequence[str]) -> None:
    connection.execute(libraries.delete().where(libraries.c.name.in_(names)))
