"""Which webhook serves which agent in which channel. Tokens are never stored: Discord gives them out again."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, Connection, Table, Text, select

from parlour.storage.db.sql import upsert
from parlour.storage.privacy.ownership import belongs_to
from parlour.storage.tables import metadata

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("guild_id", BigInteger, nullable=False, index=True),
    Column("channel_id", BigInteger, nullable=False, index=True),
    Column("library", Text, nullable=False),  # stands for the agent, since a rename does not change it
    Column("picture", Text, nullable=False),  # the digest of the one that it holds
    info=belongs_to(server="guild_id", exported=False),
)


class WebhookRow(NamedTuple):
    """A webhook that the bot has made."""

    id: int
    guild_id: int
    channel_id: int
    library: str
    picture: str


def in_channel(connection: Connection, channel_id: int) -> list[WebhookRow]:
    rows = connection.execute(select(webhooks).where(webhooks.c.channel_id == channel_id))
    return [WebhookRow(*row) for row in rows]


def put(connection: Connection, row: WebhookRow) -> None:
    connection.execute(upsert(connection, webhooks, replace=("channel_id", "library", "picture")), row._asdict())


def delete(connection: Connection, webhook_ids: Collection[int]) -> None:
    connection.execute(webhooks.delete().where(webhooks.c.id.in_(webhook_ids)))
