"""Drops the entries of deleted passages from SQLite's full-text index.

FTS5 keeps a deleted entry until it merges the segment that holds it. The entry is a hash, and nobody can read it once
its library's secret is deleted. So only a library that loses a document and stays needs a merge.
"""

import asyncio

from sqlalchemy import Connection, func, select, text

from parlour.storage import markers
from parlour.storage.db.database import Database
from parlour.storage.search.tables import libraries

MERGE_DUE = "index-merge-due"
STEP_PAGES = 200
PAUSE_SECONDS = 0.02  # lets another process take SQLite's write lock

_MERGE = text("INSERT INTO passage_index (passage_index, rank) VALUES ('merge', :pages)")


async def merge_if_due(database: Database) -> None:
    if not await database.write(_is_due):
        return
    pages = -STEP_PAGES  # a negative number starts a merge of all segments, and a positive one continues it
    while await database.write_bulk(_merge, pages):
        pages = STEP_PAGES
        await asyncio.sleep(PAUSE_SECONDS)
    await database.write(markers.remove, MERGE_DUE)


def _is_due(connection: Connection) -> bool:
    if connection.execute(libraries.update().where(libraries.c.has_removals).values(has_removals=False)).rowcount:
        markers.put(connection, MERGE_DUE)
    return markers.get(connection, MERGE_DUE) is not None


def _merge(connection: Connection, pages: int) -> bool:
    """Whether there was anything to merge. The command itself counts as one change."""
    changes = select(func.total_changes())
    before: int = connection.execute(changes).scalar_one()
    connection.execute(_MERGE, {"pages": pages})
    return bool(connection.execute(changes).scalar_one() - before > 1)
