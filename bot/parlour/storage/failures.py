"""What providers said when an answer failed, kept for a week so that the operator can find out why."""

import logging
import secrets
import time
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from sqlalchemy import BigInteger, Column, Connection, Double, ForeignKey, Integer, Select, Table, Text, select

from parlour.errors import FailedCall, StorageError
from parlour.storage.db.sql import storable
from parlour.storage.privacy.ownership import Condition, belongs_to
from parlour.storage.tables import RowId, conversations, metadata

if TYPE_CHECKING:
    from parlour.storage.db.database import Database

KEPT_DAYS = 7
MAX_KEPT = 10_000
MAX_WORDS = 4000  # characters
REFERENCE_LENGTH = 8
REFERENCE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # leaves out those that are easy to mix up, such as 0 and O

log = logging.getLogger(__name__)


def _is_expired(table: Table) -> Condition:
    """Those that are too old, and the oldest of too many."""
    surplus = select(table.c.reference).order_by(table.c.failed_at.desc()).offset(MAX_KEPT)
    return (table.c.failed_at < _oldest_kept()) | table.c.reference.in_(surplus)


failures = Table(
    "failures",
    metadata,
    Column("reference", Text, primary_key=True),
    Column("failed_at", Double, nullable=False, index=True),
    Column("user_id", BigInteger, index=True),
    Column("guild_id", BigInteger),
    # The provider's words may quote the conversation, so they are deleted with it.
    Column("conversation_id", RowId, ForeignKey("conversations.id", ondelete="CASCADE"), index=True),
    Column("agent", Text, nullable=False),
    Column("provider", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("status", Integer),
    Column("words", Text, nullable=False),
    info=belongs_to(
        member="user_id",
        server="guild_id",
        parent="conversation_id",
        expires=_is_expired,
        secret=("words",),  # they may also quote the agent's prompt, or describe the operator's account
        quotes_conversation=True,
    ),
)


@dataclass(frozen=True)
class StoredFailure:
    """One failed answer."""

    reference: str
    failed_at: float
    user_id: int | None
    agent: str
    provider: str
    model: str
    status: int | None
    words: str = field(repr=False)


async def record(
    database: "Database",
    call: FailedCall,
    *,
    agent: str,
    user_id: int | None = None,
    guild_id: int | None = None,
    conversation_id: int | None = None,
) -> str | None:
    """Stores the failure and returns its reference. None if it could not be stored: the answer's error matters more."""
    reference = "".join(secrets.choice(REFERENCE_ALPHABET) for _ in range(REFERENCE_LENGTH))
    row: dict[str, object] = {
        "reference": reference,
        "failed_at": time.time(),
        "user_id": user_id,
        "guild_id": guild_id,
        "conversation_id": conversation_id,
        "agent": storable(agent),
        "provider": storable(call.provider),
        "model": storable(call.model),
        "status": call.status if call.status in range(100, 600) else None,
        "words": storable(call.words[:MAX_WORDS]),
    }
    try:
        is_stored = await database.write(_insert, row)
    except StorageError as error:
        log.warning("A failed answer could not be stored for `parlour explain`: %s", error)
        return None
    return reference if is_stored else None


def _insert(connection: Connection, row: dict[str, object]) -> bool:
    """False if the conversation was deleted while the call was running."""
    conversation = select(conversations.c.id).where(conversations.c.id == row["conversation_id"])
    if row["conversation_id"] is not None and not connection.execute(conversation).first():
        return False
    connection.execute(failures.insert(), row)
    return True


def latest(connection: Connection, count: int) -> list[StoredFailure]:
    """The newest first."""
    query = _unexpired().order_by(failures.c.failed_at.desc()).limit(count)
    return [StoredFailure(*row) for row in connection.execute(query)]


def find(connection: Connection, reference: str) -> StoredFailure | None:
    """Takes the reference as people pass it on: in either case, and with the marks that stood around it."""
    wanted = "".join(character for character in reference.upper() if character.isalnum())
    row = connection.execute(_unexpired().where(failures.c.reference == wanted)).first()
    return StoredFailure(*row) if row else None


def _unexpired() -> "Select[*tuple[Any, ...]]":
    """Only a running bot deletes expired rows, so readers leave them out too."""
    columns = [failures.c[each.name] for each in fields(StoredFailure)]
    return select(*columns).where(failures.c.failed_at >= _oldest_kept())


def _oldest_kept() -> float:
    return time.time() - KEPT_DAYS * 24 * 3600
