"""The first format. A new database is created from the table definitions, so there is nothing to do."""

revision = "0001"
down_revision = None


def upgrade() -> None:
    pass
