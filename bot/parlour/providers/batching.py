"""Reads many streams together, a few tokens of each at a time.

Waking up for every token of every answer is most of what a busy bot spends its CPU on. No answer is shown that often.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2

CROWD = 16  # open streams; with fewer, each token is read at once
TICK_SECONDS = 0.04


class Batching:
    """Counts the open streams of one connection, and holds them back between ticks while there are many."""

    def __init__(self) -> None:
        self._streams = 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        self._streams += 1
        try:
            yield
        finally:
            self._streams -= 1

    @property
    def is_on(self) -> bool:
        return self._streams >= CROWD

    async def until_tick(self, response: httpx2.Response) -> None:
        """Meanwhile the tokens gather in the operating system, where they cost nothing."""
        transport = socket_of(response)
        if transport is None:
            return
        transport.pause_reading()
        try:
            await asyncio.sleep(TICK_SECONDS - asyncio.get_running_loop().time() % TICK_SECONDS)
        finally:
            transport.resume_reading()


def socket_of(response: httpx2.Response) -> asyncio.Transport | None:
    """None once the response has arrived whole. The SDK keeps this private, so None also if a version moves it."""
    found: Any = response.stream
    for name in ("_stream", "_aiohttp_response", "connection", "transport"):
        found = getattr(found, name, None)
    return found if isinstance(found, asyncio.Transport) else None
