"""Adds the tables, columns and indexes that the first format lacks."""

from alembic import op
from sqlalchemy import inspect
from sqlalchemy.schema import CreateColumn

from parlour.storage.search.old_results import delete_copied_passages
from parlour.storage.tables import metadata

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    connection = op.get_bind()
    metadata.create_all(connection)
    for table in metadata.sorted_tables:
        present = {column["name"] for column in inspect(connection).get_columns(table.name)}
        for column in table.columns:
            if column.name not in present:
                definition = CreateColumn(column).compile(connection)
                op.execute(f"ALTER TABLE {table.name} ADD COLUMN {definition}")
        for index in table.indexes:
            index.create(connection, checkfirst=True)
    delete_copied_passages(connection)
