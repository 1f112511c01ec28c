"""Finds rows by what their tables declare in `ownership`."""

from collections.abc import Iterator

from sqlalchemy import Table, select

from parlour.storage.db.schema import all_tables
from parlour.storage.privacy import ownership
from parlour.storage.privacy.ownership import Condition


def children(table: Table) -> Iterator[Table]:
    for candidate in all_tables():
        key = ownership.parent_key(candidate)
        if key is not None and key.table is table:
            yield candidate


def lineage(table: Table) -> Iterator[Table]:
    """The table, its parent, that one's parent, and so on."""
    yield table
    if (key := ownership.parent_key(table)) is not None:
        yield from lineage(key.table)


def under(table: Table, ancestor: Table, condition: Condition) -> Condition:
    """The rows of `table` that descend from the chosen rows of `ancestor`."""
    if table is ancestor:
        return condition
    key = ownership.parent_key(table)
    link = ownership.of(table).parent
    assert key is not None and link is not None
    return table.c[link].in_(select(key).where(under(key.table, ancestor, condition)))
