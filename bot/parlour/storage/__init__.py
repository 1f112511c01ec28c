"""The one store. Each module is a set of functions over a connection, which `Database.read` or `.write` runs."""

from sqlalchemy import Connection

from parlour.storage.db.database import Database

__all__ = ["Connection", "Database"]
