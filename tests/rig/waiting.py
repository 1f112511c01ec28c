"""Waiting for something to come true."""

import asyncio
import time
from collections.abc import Callable

POLL_SECONDS = 0.02  # Stage.in_process() shortens it


async def until(condition: Callable[[], object], seconds: float = 10.0) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
    return bool(condition())
