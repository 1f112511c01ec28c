"""The database in memory, where conversations that are not saved keep their attached files."""

import asyncio
import atexit
import functools
import uuid
import weakref
from collections import deque
from collections.abc import Sequence

from parlour.messages import Message
from parlour.storage import Database, whole_conversations
from parlour.storage.conversations import Conversation
from parlour.storage.db.location import InMemory
from parlour.storage.privacy import deletion
from parlour.storage.whole_conversations import Addition

_abandoned: deque[int] = deque()
"""The ids of conversations that the program no longer holds."""


@functools.cache
def _open() -> Database:
    """It outlives any event loop, as a conversation may."""
    location = InMemory()
    database = Database(location)
    atexit.register(location.close)
    atexit.register(database.close)
    return database


async def memory_database() -> Database:
    return await asyncio.to_thread(_open)


async def hold(database: Database, history: Sequence[Message], holder: object) -> Conversation:
    """Makes a conversation of `history`, which is deleted some time after `holder` is gone."""
    while _abandoned:
        await deletion.delete_conversations(database, [_abandoned.pop()])
    addition = Addition(asked=[], new=history, columns={"title": "", "agent": ""})
    owner = f"unsaved:{uuid.uuid4().hex}"
    conversation, _ids, _has_moved = await database.write(whole_conversations.extend, owner, None, addition)
    weakref.finalize(holder, _abandoned.append, conversation.id)
    return conversation
