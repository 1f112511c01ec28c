"""Work that nobody waits for."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any, TypeVar

from parlour.errors import ParlourError, ProviderError, outline
from parlour.i18n import in_english

log = logging.getLogger(__name__)

T = TypeVar("T")


def log_failure(what: str, error: BaseException) -> None:
    """Parlour's own errors are safe to log whole. Any other may quote a member."""
    if not isinstance(error, ParlourError):
        log.error("%s failed: %s", what, outline(error))
    elif isinstance(error, ProviderError) and error.reference:
        log.error("%s failed: %s Reference: %s", what, in_english(error), error.reference)
    else:
        log.error("%s failed: %s", what, in_english(error))


class Tasks:
    """Keeps background work alive, and logs its failures."""

    def __init__(self) -> None:
        self._running: set[asyncio.Future[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self.watch(task := asyncio.create_task(work))
        return task

    def watch(self, future: asyncio.Future[Any]) -> None:
        self._running.add(future)
        future.add_done_callback(self._done)

    def _done(self, future: asyncio.Future[Any]) -> None:
        self._running.discard(future)
        if not future.cancelled() and (error := future.exception()):
            log_failure("Background work", error)

    async def cancel(self) -> None:
        for future in self._running:
            future.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)
