"""Repeats an attempt whose failure may pass."""

import asyncio
import random

from parlour.providers.faults.failures import Cause, Failure

RETRY_SECONDS = (0.2, 1.0)
MAX_RETRY_AFTER = 10
PASSING = (Cause.UNREACHABLE, Cause.CUT, Cause.BUSY, Cause.GARBLED, Cause.EMPTY)


async def wait_to_retry(failure: Failure, earlier_retries: int) -> bool:
    """Whether to try again, after the pause that is due. The SDK would also repeat calls that cannot succeed."""
    if failure.cause not in PASSING or failure.retry_after > MAX_RETRY_AFTER or earlier_retries >= len(RETRY_SECONDS):
        return False
    await asyncio.sleep(max(failure.retry_after, RETRY_SECONDS[earlier_retries] * random.uniform(0.5, 1)))
    return True
