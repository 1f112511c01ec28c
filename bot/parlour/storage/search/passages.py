"""Libraries, their documents, and the passages that those are cut into."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, func, literal, select

from parlour.i18n import _
from parlour.storage.db.sql import upsert
from parlour.storage.search import fulltext
from parlour.storage.search.tables import documents, filed_passages, libraries, passage_vectors, passages

ABANDONED_SECONDS = 3600
REMOVAL_BATCH = 32

visible = documents.c.hidden_at.is_(None)
_READ = (
    select(*passages.c["id", "page", "text"], documents.c.name, documents.c.library)
    .select_from(filed_passages)
    .where(visible)
)


@dataclass(frozen=True, slots=True)
class Document:
    id: int
    name: str
    pages: int
    passages: int
    stamp: str


@dataclass(frozen=True, slots=True)
class Passage:
    file: str
    page: int | None
    text: str

    @property
    def source(self) -> str:
        return self.file if self.page is None else _("{file}, page {page}", file=self.file, page=self.page)


class Draft(NamedTuple):
    """A passage that is ready to be stored."""

    page: int | None
    text: str
    sealed: str


class Extent(NamedTuple):
    name: str
    secret: bytes
    documents: int
    passages: int
    newest: int


def open_library(connection: Connection, library: str) -> bytes:
    """Its secret. A library that is missing is made."""
    row = {"name": library, "secret": fulltext.new_secret(), "has_removals": False}
    connection.execute(upsert(connection, libraries), row)
    return bytes(connection.execute(select(libraries.c.secret).where(libraries.c.name == library)).scalar_one())


def extents(connection: Connection, names: Sequence[str], *, without: str | None = None) -> list[Extent]:
    """The size of each library that has documents."""
    sizes = func.count(), func.sum(documents.c.passages), func.max(documents.c.id)
    query = select(libraries.c.name, libraries.c.secret, *sizes).join_from(libraries, documents)
    query = query.where(libraries.c.name.in_(names), visible, documents.c.name != without).group_by(libraries.c.name)
    return [Extent(*row) for row in connection.execute(query)]


def listing(connection: Connection, library: str) -> list[Document]:
    query = select(*documents.c["id", "name", "pages", "passages", "stamp"]).where(
        documents.c.library == library, visible
    )
    return [Document(*row) for row in connection.execute(query.order_by(documents.c.name))]


def contents(connection: Connection, library: str) -> list[Passage]:
    rows = connection.execute(_READ.where(documents.c.library == library).order_by(documents.c.name, passages.c.id))
    return [Passage(row.name, row.page, row.text) for row in rows]


def fetch(connection: Connection, names: Sequence[str], ids: Sequence[int]) -> dict[int, Passage]:
    # With the libraries as a condition, a planner may walk all of their passages in search of these few.
    rows = connection.execute(_READ.where(passages.c.id.in_(ids)))
    return {row.id: Passage(row.name, row.page, row.text) for row in rows if row.library in names}


def begin(connection: Connection, library: str, name: str, pages: int, count: int, stamp: str) -> int:
    """The id of a new document, which stays hidden until `publish`."""
    row = {"name": name, "pages": pages, "passages": count, "stamp": stamp, "hidden_at": time.time()}
    insert = documents.insert().values(library=library, **row).returning(documents.c.id)
    return int(connection.execute(insert).scalar_one())


def append(connection: Connection, document_id: int, drafts: Sequence[Draft], secret: bytes) -> None:
    rows = [{"document_id": document_id, "page": draft.page, "text": draft.text} for draft in drafts]
    ids = connection.scalars(passages.insert().returning(passages.c.id, sort_by_parameter_order=True), rows).all()
    current = select(libraries.c.secret).join(documents).where(documents.c.id == document_id)
    if connection.scalar(current) == secret:
        fulltext.add(connection, zip(ids, (draft.sealed for draft in drafts), strict=True))
    else:  # it was renewed since the drafts were made
        fulltext.rebuild(connection, passages.c.id.in_(ids))


def publish(connection: Connection, library: str, name: str, document_id: int) -> list[int]:
    """Shows a document in place of any other of its name. Returns the documents to `shred`."""
    replaced = hide(connection, library, name)
    connection.execute(documents.update().where(documents.c.id == document_id).values(hidden_at=None))
    return replaced


def hide(connection: Connection, library: str, name: str) -> list[int]:
    """Returns the documents to `shred`."""
    # Updating the library first makes processes that share a PostgreSQL take turns.
    connection.execute(libraries.update().where(libraries.c.name == library).values(secret=libraries.c.secret))
    named = documents.update().where(documents.c.library == library, documents.c.name == name, visible)
    return list(connection.scalars(named.values(hidden_at=time.time()).returning(documents.c.id)))


def abandoned(connection: Connection, library: str) -> list[int]:
    """Documents that a kill left half written or half removed."""
    old = documents.c.hidden_at < time.time() - ABANDONED_SECONDS
    return list(connection.scalars(select(documents.c.id).where(documents.c.library == library, old)))


def shred(connection: Connection, document_id: int) -> bool:
    """Deletes a part of a hidden document. Whether any is left."""
    some = select(passages.c.id).where(passages.c.document_id == document_id).order_by(passages.c.id)
    if connection.execute(passages.delete().where(passages.c.id.in_(some.limit(REMOVAL_BATCH)))).rowcount:
        return True
    gone = documents.delete().where(documents.c.id == document_id).returning(documents.c.library)
    connection.execute(libraries.update().where(libraries.c.name == connection.scalar(gone)).values(has_removals=True))
    return False


def clear(connection: Connection, names: Sequence[str]) -> None:
    connection.execute(libraries.delete().where(libraries.c.name.in_(names)))


def clear_prefix(connection: Connection, prefix: str) -> None:
    connection.execute(libraries.delete().where(func.substr(libraries.c.name, 1, len(prefix)) == prefix))


def copy(connection: Connection, source: str, target: str) -> None:
    """Makes `target` hold what `source` holds, and nothing else."""
    clear(connection, [target])
    originals = listing(connection, source)
    if not originals:
        return
    open_library(connection, target)
    for original in originals:
        document_id = begin(connection, target, original.name, original.pages, original.passages, original.stamp)
        _copy_passages(connection, original.id, document_id)
        publish(connection, target, original.name, document_id)
    fulltext.rebuild(connection, libraries.c.name == target)


def _copy_passages(connection: Connection, source_id: int, target_id: int) -> None:
    rows = select(passages.c.id, passages.c.page, passages.c.text).where(passages.c.document_id == source_id)
    for old_id, page, text in connection.execute(rows.order_by(passages.c.id)).all():
        row = {"document_id": target_id, "page": page, "text": text}
        new_id = connection.scalar(passages.insert().returning(passages.c.id), row)
        vector = select(literal(new_id), *passage_vectors.c["model", "signs", "vector"]).where(
            passage_vectors.c.passage_id == old_id
        )
        connection.execute(passage_vectors.insert().from_select(passage_vectors.c.keys(), vector))
