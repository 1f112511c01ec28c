"""Waiting for something to come true."""

import asyncio
import time
from collections.abc import Callable

POLL_SECONDS = 0.02  # Stage.in_process() shortens it


async def until(condition: Callable[[], object], seconds: float = 20.0) -> None:
    """Fails if the condition has not come true in time."""
    if not await comes_true(condition, seconds):
        raise AssertionError(f"The condition was still false after {seconds:g} seconds.")


async def comes_true(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
    return bool(condition())
