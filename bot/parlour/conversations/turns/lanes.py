"""Keeps turns in order: a member's in each channel, and everyone's in a shared thread."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import takewhile
from weakref import WeakValueDictionary

from parlour.conversations.question import Question
from parlour.conversations.turns.turn import OpenScreen
from parlour.messages import Origin
from parlour.policy.caller import Caller


@dataclass(eq=False)
class Waiting:
    """A question that has been accepted, and is not yet part of a conversation."""

    question: Question
    open_screen: OpenScreen
    row_id: "asyncio.Task[int | None] | None" = None
    """Where it is stored in the meantime, if it may have to wait long."""
    is_deleted: bool = False
    is_taken: bool = False
    """Whether its batch is being prepared, which needs its stored row."""
    has_left: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when its turn begins, or when it is clear that there will be none."""


class Lane:
    """Lets one turn through at a time."""

    def __init__(self) -> None:
        self.waiting: list[Waiting] = []
        self.queued = 0
        """How many turns wait to be let through."""
        self._lock = asyncio.Lock()
        self._holder: object = None

    @property
    def is_busy(self) -> bool:
        return self._lock.locked()

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        self.queued += 1
        try:
            await self._lock.acquire()
        finally:
            self.queued -= 1
        self._holder = holder = object()
        try:
            yield
        finally:
            if self._holder is holder:
                self.release()

    def release(self) -> None:
        """Lets the next turn through, even if the one before it is still running."""
        if self._holder:
            self._holder = None
            self._lock.release()

    def take_batch(self) -> list[Waiting]:
        """Messages are answered together. A command is answered alone, since each needs a response of its own."""
        messages = takewhile(lambda waiting: waiting.question.origin is Origin.MESSAGE, self.waiting)
        batch = list(messages) or self.waiting[:1]
        del self.waiting[: len(batch)]
        for entry in batch:
            entry.is_taken = True
        return batch


class Lanes:
    """A lane exists only while a turn uses it."""

    def __init__(self) -> None:
        self._lanes: WeakValueDictionary[tuple[int | None, int], Lane] = WeakValueDictionary()
        self.by_event: WeakValueDictionary[int, Waiting] = WeakValueDictionary()

    def of_member(self, caller: Caller) -> Lane:
        return self._lane(caller.id, caller.channel_id)

    def of_thread(self, thread_id: int) -> Lane:
        return self._lane(None, thread_id)

    def _lane(self, user_id: int | None, channel_id: int) -> Lane:
        lane = self._lanes.get((user_id, channel_id))
        if not lane:
            lane = self._lanes[user_id, channel_id] = Lane()
        return lane

    def clear(self, user_id: int) -> None:
        for (owner_id, _channel_id), lane in self._lanes.items():
            if owner_id == user_id:
                for entry in lane.waiting:
                    entry.has_left.set()
                lane.waiting.clear()

    def __len__(self) -> int:
        return len(self._lanes)
