"""What is active where: each owner's conversation and chosen agent in a channel."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, select

from parlour.storage import conversations as conversation_store
from parlour.storage.conversations import COLUMNS, Conversation
from parlour.storage.db import direct
from parlour.storage.db.sql import upsert
from parlour.storage.tables import conversations, places


@dataclass(frozen=True, slots=True)
class Place:
    """What is active for one member in one channel."""

    owner: str
    """Whose conversation a member takes part in here: their own, or a shared thread's."""
    conversation: Conversation | None = None
    choice: str | None = None
    """The agent that the member picked here."""
    is_shared: bool = False
    shared_agent: str | None = None


_PLACES = (
    select(places.c.owner, places.c.agent, *COLUMNS)
    .select_from(places.outerjoin(conversations, conversations.c.id == places.c.conversation_id))
    .where(places.c.owner.in_([bindparam("member"), bindparam("thread")]), places.c.channel_id == bindparam("channel"))
)


def get(connection: Connection, member: str, channel_id: int) -> Place:
    thread = conversation_store.thread(channel_id)
    rows = direct.execute(connection, _PLACES, {"member": member, "thread": thread, "channel": channel_id})
    found = {owner: (agent, Conversation(*rest) if rest[0] else None) for owner, agent, *rest in rows}
    choice, conversation = found.get(member, (None, None))
    if thread in found:
        return Place(thread, found[thread][1], choice, is_shared=True, shared_agent=found[thread][0])
    return Place(member, conversation, choice)


def put(connection: Connection, /, owner: str, channel_id: int, **values: Any) -> None:
    """Sets `conversation_id`, `agent` or both."""
    statement = upsert(connection, places, replace=tuple(values))
    direct.execute(connection, statement, {"owner": owner, "channel_id": channel_id, **values})
