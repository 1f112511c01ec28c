"""Turns the drivers' errors into ones that say what happened, and who can fix it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DataError, DBAPIError, IntegrityError

from parlour.errors import StorageError
from parlour.i18n import _


class UnavailableError(StorageError):
    """The fault lies with the database or its host, so other work will meet it too."""


class DamagedError(UnavailableError):
    """What was read is not what was written."""


class DeadlockError(StorageError):
    """PostgreSQL undid this transaction to let another one through."""


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (IntegrityError, sqlite3.IntegrityError):
        raise StorageError(_("That was changed or deleted in the meantime. Try again.")) from None
    except (DataError, sqlite3.DataError):
        raise StorageError(_("That holds a value which the database cannot store.")) from None
    except DBAPIError as error:
        raise explain(error.orig) from error
    except sqlite3.Error as error:
        raise explain(error) from error


@contextmanager
def about(name: object) -> Iterator[None]:
    """Names the database in any error, for an operator who may have several."""
    try:
        yield
    except StorageError as error:
        raise type(error)(f"{name}: {error}") from None


def explain(cause: BaseException | None) -> StorageError:
    code = str(getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or "")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX001", "XX002")):
        return DamagedError(_("The database is damaged. The operator must restore a backup."))
    if code == "40P01":
        return DeadlockError(_("The database is busy. Try again."))
    if reason := _why_unavailable(code):
        return UnavailableError(reason)
    return StorageError(_("The database failed with the error {code}.", code=code))


def _why_unavailable(code: str) -> str | None:
    if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "53100", "58030")):
        return _("The database cannot be written: its disk is full or failing. The operator must free some space.")
    if code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "55P03")):
        return _("The database is locked by another program. The operator must close that program.")
    if code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM", "25006", "42501")):
        return _("The database cannot be opened for writing. The operator must check its permissions.")
    if not code or code.startswith(("08", "28", "3D", "53300", "57")):
        return _("The database server cannot be reached, or refuses Parlour. The operator must check DATABASE_URL.")
    return None
