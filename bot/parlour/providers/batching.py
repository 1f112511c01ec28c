"""Reads an answer's tokens when they are needed, and not one by one.

Waking up for every token is most of what a busy bot would spend its CPU on, and Discord shows about one edit a second.
So in a crowd a stream is held, and its tokens gather in the operating system. It is read when its screen is about to
show them, and as soon as no more arrive, since that may be the end of the answer.
"""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic

CROWD = 8  # open streams; with fewer, each token is read at once
TICK_SECONDS = 0.02
MAX_HELD_SECONDS = 2.5  # while a screen waits for its edit
SHORTEST_TIMEOUT_SECONDS = 5  # a stream with a shorter one is not held, since a hold would look like a stall
MAX_HELD_BYTES = 48_000  # well within a socket's buffer, so that the server never has to wait
CATCH_UP_SECONDS = 0.02
CAN_HOLD = sys.platform != "win32"  # there, asyncio has a read waiting at all times

if sys.platform != "win32":
    from fcntl import ioctl
    from termios import FIONREAD


@dataclass(eq=False, slots=True)
class _Hold:
    descriptor: int
    ends_at: float
    unread: int = 0
    """The bytes that were waiting at the latest tick."""
    has_ticked: bool = False
    ended: asyncio.Future[None] = field(default_factory=lambda: asyncio.get_running_loop().create_future())

    def tick(self, now: float) -> bool:
        """Looks at how much is waiting. Returns whether the stream is to be read now."""
        try:
            waiting = int.from_bytes(ioctl(self.descriptor, FIONREAD, bytes(4)), sys.byteorder)
        except OSError:  # it was closed meanwhile
            return True
        is_quiet = waiting == self.unread and self.has_ticked  # the first tick may come at once
        self.has_ticked = True
        self.unread = waiting
        return is_quiet or now >= self.ends_at or waiting >= MAX_HELD_BYTES

    def end(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)


class Demand:
    """How a screen asks for the newest words. Only a request that has one is ever held."""

    def __init__(self) -> None:
        self._hold: _Hold | None = None
        self._caught_up: asyncio.Future[None] | None = None

    @property
    def unread_bytes(self) -> int:
        return self._hold.unread if self._hold else 0

    @property
    def is_held(self) -> bool:
        """Whether words are gathering that only `catch_up` will bring."""
        return self._hold is not None and not self._hold.ended.done()

    async def catch_up(self) -> None:
        """Returns when the words that were held back have been passed on."""
        if not (self._hold and self.is_held):
            return
        self._hold.end()
        if self._hold.unread:
            self._caught_up = asyncio.get_running_loop().create_future()
            await asyncio.wait([self._caught_up], timeout=CATCH_UP_SECONDS)

    def note(self, hold: _Hold | None) -> None:
        """All that had arrived is read. Now the stream is held again, or it has ended."""
        self._hold = hold
        if self._caught_up:
            self._caught_up.set_result(None)
            self._caught_up = None


class Batching:
    """Counts the open streams of one connection, and holds them while there are many."""

    def __init__(self) -> None:
        self._streams = 0
        self._holds: set[_Hold] = set()
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def counting(self, demand: Demand | None) -> Iterator[None]:
        self._streams += 1
        try:
            yield
        finally:
            self._streams -= 1
            if demand:
                demand.note(None)

    def is_on(self, timeout: float) -> bool:
        return CAN_HOLD and self._streams >= CROWD and timeout >= SHORTEST_TIMEOUT_SECONDS

    async def hold(self, transport: asyncio.Transport | None, demand: Demand) -> None:
        """Returns when the stream is to be read again."""
        if transport is None or not transport.is_reading():
            return
        hold = _Hold(transport.get_extra_info("socket").fileno(), monotonic() + MAX_HELD_SECONDS)
        demand.note(hold)
        self._holds.add(hold)
        self._keep_ticking()
        transport.pause_reading()
        try:
            await hold.ended
        finally:
            self._holds.remove(hold)
            transport.resume_reading()

    def _keep_ticking(self) -> None:
        if self._holds and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)

    def _tick(self) -> None:
        self._timer = None
        self._keep_ticking()
        now = monotonic()
        for hold in self._holds:
            if hold.tick(now):
                hold.end()
