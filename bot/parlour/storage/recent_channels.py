"""Where members have lately talked to the bot, and which Discord messages asked their questions."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from parlour.storage.messages import Status
from parlour.storage.tables import conversations, messages

SHARD_BITS = 22  # Discord leaves these out of a server's id when it picks the shard
MAX_CONVERSATIONS = 5000


@dataclass(frozen=True, slots=True)
class RecentChannel:
    """A channel, a thread or a DM, with its recent conversations."""

    id: int
    guild_id: int | None
    conversation_ids: list[int] = field(default_factory=list)


def of_shard(connection: Connection, shard_id: int, shard_count: int, since: float) -> list[RecentChannel]:
    """The channel with the latest turn comes first."""
    rows = conversations.c
    is_on_shard = func.coalesce(rows.guild_id, 0) // (1 << SHARD_BITS) % shard_count == shard_id
    query = select(rows.id, rows.home, rows.guild_id).where(
        rows.updated_at > since, rows.home.is_not(None), is_on_shard
    )
    found: dict[int, RecentChannel] = {}
    for row in connection.execute(query.order_by(rows.updated_at.desc()).limit(MAX_CONVERSATIONS)):
        found.setdefault(row.home, RecentChannel(row.home, row.guild_id)).conversation_ids.append(row.id)
    return list(found.values())


def latest_turn_at(connection: Connection) -> float | None:
    rows = conversations.c
    latest: float | None = connection.scalar(select(func.max(rows.updated_at)).where(rows.home.is_not(None)))
    return latest


def standing_questions(connection: Connection, channel: RecentChannel, first_event_id: int) -> set[int]:
    """The Discord messages, from that one on, whose questions are stored and not marked as deleted."""
    rows = messages.c
    query = select(rows.event_id).where(rows.conversation_id.in_(channel.conversation_ids))
    query = query.where(rows.event_id >= first_event_id, rows.status.is_distinct_from(Status.DELETED))
    return set(connection.scalars(query))


def asked_among(connection: Connection, event_ids: Collection[int]) -> set[int]:
    return set(connection.scalars(select(messages.c.event_id).where(messages.c.event_id.in_(event_ids))))
