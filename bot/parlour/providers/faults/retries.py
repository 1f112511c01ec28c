"""Repeats an attempt whose failure may pass."""

import asyncio
import random

from parlour.providers.faults.failures import Cause, Failure

RETRY_SECONDS = (0.2, 1.0)
MAX_RETRY_AFTER = 10
PASSING = (Cause.UNREACHABLE, Cause.CUT, Cause.BUSY, Cause.GARBLED, Cause.EMPTY)


class Retries:
    """The retries of one call. The SDK's own would also repeat calls that cannot succeed, as with no credit."""

    def __init__(self) -> None:
        self._delays = iter(RETRY_SECONDS)

    async def wait(self, failure: Failure) -> bool:
        """Whether to try again, after the pause that is due."""
        if failure.cause not in PASSING or failure.retry_after > MAX_RETRY_AFTER:
            return False
        if (delay := next(self._delays, None)) is None:
            return False
        await asyncio.sleep(max(failure.retry_after, delay * random.uniform(0.5, 1)))
        return True
