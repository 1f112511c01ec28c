"""Runs the operations of one conversation in order, and keeps track of its streams."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar
from weakref import WeakSet, WeakValueDictionary

from parlour.errors import InputError

T = TypeVar("T")


class TurnLock:
    """A lock that works under one event loop after another, and refuses a wait that could never end."""

    def __init__(self) -> None:
        self._locks = WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()
        self._holder: asyncio.Task[object] | None = None
        self._streams = WeakSet[object]()

    def watch(self, stream: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        """Notes a stream that holds the lock while it is being read."""
        self._streams.add(stream)
        return stream

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        # A stream that was dropped closes by itself. One that this task still holds would be waited for forever.
        if self._holder is asyncio.current_task() and any(_is_paused(stream) for stream in self._streams):
            raise InputError("An answer is still streaming. Read it to its end, or close it with aclose().")
        async with self._locks.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            self._holder = asyncio.current_task()
            try:
                yield
            finally:
                self._holder = None


def _is_paused(stream: object) -> bool:
    return inspect.isasyncgen(stream) and stream.ag_frame is not None and not stream.ag_running
