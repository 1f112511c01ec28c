"""Each table says whose data it holds. Export, deletion and expiry follow from that.

reminders = Table("reminders", metadata, *columns, info=belongs_to(member="user_id", server="guild_id"))
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Column, ColumnElement, Table, Text

DAY_SECONDS = 24 * 3600

Condition = ColumnElement[bool]
RowTest = Callable[[Table], Condition]


@dataclass(frozen=True)
class By:
    """The column that names a member or a server."""

    column: str
    pattern: str = "{}"
    """How a text column writes the id, such as "user:{}". A `*` at the end stands for any rest."""
    blank: Mapping[str, object] = field(default_factory=dict)
    """If given, the row stays and gets these values. Its child rows are still deleted."""
    delete_if: RowTest | None = None
    """With `blank`: the rows that are deleted all the same."""

    def matches(self, table: Table, owner_id: int) -> Condition:
        column = table.c[self.column]
        if not isinstance(column.type, Text):
            return column == owner_id
        value = self.pattern.format(owner_id)
        if value.endswith("*"):
            return column.startswith(value.removesuffix("*"), autoescape=True)
        return column == value


@dataclass(frozen=True)
class Ownership:
    """What a table has declared with `belongs_to`."""

    member: By | None
    server: By | None
    parent: str | None
    expires: RowTest | None
    exported: bool
    secret: tuple[str, ...]
    quotes_conversation: bool
    batch: int


def belongs_to(
    *,
    member: str | By | None = None,
    server: str | By | None = None,
    parent: str | None = None,
    expires: RowTest | None = None,
    exported: bool = True,
    secret: tuple[str, ...] = (),
    quotes_conversation: bool = False,
    batch: int = 100,
) -> dict[str, Ownership]:
    """The `info` of a table. A row may have several owners, and is deleted with any of them.

    member: The column with a member's id. The rows are in their export, and are deleted with their data.
    server: The column with a server's id. The rows are deleted 30 days after the bot has left it.
    parent: A foreign key with ON DELETE CASCADE. The rows belong to whoever owns the parent row.
    expires: Which rows are too old. They are deleted every hour. See `older_than`.
    exported: False if the export has these rows in another form, or if they only serve the program.
    secret: Columns that are never exported.
    quotes_conversation: A row may repeat anything said in its conversation, as a summary does. In a shared
        conversation it is exported to nobody, and is deleted when anyone who spoke there deletes their data.
    batch: How many rows one transaction deletes. Lower it for rows of more than about 50 KB.
    """
    ownership = Ownership(_by(member), _by(server), parent, expires, exported, secret, quotes_conversation, batch)
    return {"ownership": ownership}


def belongs_to_nobody(*, expires: RowTest | None = None) -> dict[str, Ownership]:
    """The `info` of a table that holds no member's and no server's data."""
    return belongs_to(expires=expires)


def older_than(column: str, *, days: float) -> RowTest:
    """For `expires`. The column holds seconds since 1970."""
    return lambda table: table.c[column] < time.time() - days * DAY_SECONDS


def of(table: Table) -> Ownership:
    ownership: Ownership = table.info["ownership"]
    return ownership


def parent_key(table: Table) -> Column[Any] | None:
    """The column of the parent table that this table's rows refer to."""
    name = of(table).parent
    if name is None:
        return None
    [foreign_key] = table.c[name].foreign_keys
    return foreign_key.column


def _by(column: str | By | None) -> By | None:
    if isinstance(column, str):
        return By(column)
    return column
